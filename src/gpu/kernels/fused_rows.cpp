// The fused kernel with reductions. A team of threads has a row, or as many side by side as a run
// along the kept dimensions has.

#include <algorithm>

#include "gpu/kernels/fused_values.h"
#include "gpu/kernels/reducer.h"
#include "gpu/kernels/team_tree.h"
#include "gpu/kernels/word_variables.h"

namespace rushlight::gpu {
namespace {

using Kind = FusedGraph::Kind;
using State = Reducer::State;
using Stores = std::vector<FusedGraph::Store>;

class RowTracer {
 public:
  RowTracer(const FusedProgram& program, const FusedArguments& arguments)
      : program_(program),
        graph_(program.graph),
        layout_(program.layout),
        arguments_(arguments),
        sizes_(arguments.sizes()),
        member_(thread_index() / layout_.spacing % layout_.team),
        unit_(global_index_of_team()),
        has_row_(unit_ < sizes_.kept.units()),
        place_(kept_place()),
        row_(program, arguments, row_site()),
        tree_(layout_.threads, layout_.team, layout_.spacing, make_reducers()) {}

  void trace() {
    // This also reads what a store will replace before the team's threads first meet.
    for (std::size_t id = 0; id < graph_.nodes.size(); ++id) {
      if (graph_.nodes[id].is_per_row && graph_.nodes[id].stage == 0) row_.evaluate(id);
    }
    layout_.form == FusedLayout::Form::HeldRows ? hold() : stream();
    if (layout_.writes_states) return;
    Stores stores = graph_.stores;
    std::erase_if(stores, [](const FusedGraph::Store& store) { return !store.is_per_row; });
    store_all({&row_, 1}, stores);
  }

 private:
  U32 global_index_of_team() const {
    const int span = layout_.team * layout_.spacing;
    return group_index() * (layout_.threads / layout_.team) +
           thread_index() / span * layout_.spacing + thread_index() % layout_.spacing;
  }

  Coordinates kept_place() const {
    Coordinates place =
        sizes_.kept.extents.coordinates(smaller(unit_, sizes_.kept.units() - 1), layout_.kept_rank);
    place[0] = place[0] * layout_.kept_run();
    return place;
  }

  FusedSite row_site() const {
    Coordinates place = place_;
    place.resize(layout_.kept_rank + layout_.reduced_rank);
    return {layout_, place, has_row_ & (member_ == 0)};
  }

  /// Returns the words in the longest state.
  int make_reducers() {
    int most = 0;
    for (const FusedGraph::Reduce& reduce : graph_.reductions) {
      reducers_.push_back(Reducer::make(reduce.reduction, reduce.compute,
                                        arguments_.constant(reduce.parameter, 2)));
      const int words = traits_of(reduce.reduction, reduce.compute).state_words;
      first_words_.push_back(state_words_);
      state_words_ += words;
      most = std::max(most, words);
    }
    return most;
  }

  void hold() {
    std::vector<Condition> present;
    std::vector<FusedValues> slots;
    const bool is_straight = !layout_.runs_along_kept && layout_.reduced_rank == 1;
    const FusedSite first = site_at(member_, has_row_);
    for (int i = 0; i < layout_.slots; ++i) {
      const U32 run = member_ + i * layout_.team;
      const bool is_full = i < layout_.full_slots;
      present.push_back(is_full ? true : run < sizes_.reduced.units());
      slots.emplace_back(program_, arguments_,
                         is_full && is_straight
                             ? first.moved(layout_, i * layout_.team * layout_.run)
                             : site_at(is_full ? run : smaller(run, sizes_.reduced.units() - 1),
                                       has_row_ & present.back()),
                         &row_);
    }
    load_early(slots);
    for (std::size_t i = 0; i < reducers_.size(); ++i) {
      store_all(slots, point_stores(i));
      finish(i, join(i, fold(i, slots, present)));
    }
    store_all(slots, point_stores(reducers_.size()));
  }

  void stream() {
    std::vector<std::vector<WordVariables>> totals;
    totals.reserve(reducers_.size());
    for (const auto& reducer : reducers_) {
      totals.emplace_back(layout_.kept_run(), WordVariables(reducer->identity()));
    }
    const U32 begin = group_index(1) * sizes_.runs_per_part();
    const U32 end =
        select(has_row_, smaller(begin + sizes_.runs_per_part(), sizes_.reduced.units()), 0);
    loop(begin + member_, end, layout_.team * layout_.slots, [&](U32 first) {
      const std::vector<std::vector<State>> step =
          layout_.reads_states ? fold_parts(first, end) : fold_points(first, end);
      for (std::size_t i = 0; i < reducers_.size(); ++i) {
        for (std::size_t row = 0; row < step[i].size(); ++row) {
          totals[i][row].set(reducers_[i]->combine(totals[i][row].get(), step[i][row]));
        }
      }
    });
    for (std::size_t i = 0; i < reducers_.size(); ++i) {
      std::vector<State> states;
      for (const WordVariables& total : totals[i]) states.push_back(total.get());
      layout_.writes_states ? store_states(i, join(i, states)) : finish(i, join(i, states));
    }
  }

  /// One step: for each reduction, a state for each of the thread's rows.
  std::vector<std::vector<State>> fold_points(U32 first, U32 end) {
    std::vector<Condition> present;
    std::vector<FusedValues> slots;
    for (int i = 0; i < layout_.slots; ++i) {
      const U32 run = first + i * layout_.team;
      present.push_back(i == 0 ? true : run < end);
      slots.emplace_back(program_, arguments_,
                         site_at(i == 0 ? run : smaller(run, end - 1), present.back()), &row_);
    }
    load_early(slots);
    std::vector<std::vector<State>> states(reducers_.size());
    for (std::size_t i = 0; i < reducers_.size(); ++i) states[i] = fold(i, slots, present);
    store_all(slots, point_stores(0));
    return states;
  }

  std::vector<std::vector<State>> fold_parts(U32 first, U32 end) const {
    std::vector<std::vector<State>> states;
    for (std::size_t i = 0; i < reducers_.size(); ++i) {
      const State identity = reducers_[i]->identity();
      std::vector<State> parts;
      for (int slot = 0; slot < layout_.slots; ++slot) {
        const U32 part = first + slot * layout_.team;
        const Pointer<std::uint32_t> words = state_at(i, unit_, smaller(part, end - 1));
        State state(identity.size());
        for (std::size_t j = 0; j < state.size(); ++j) state[j] = words.load(j);
        parts.push_back(select_words(part < end, state, identity));
      }
      states.push_back({reducers_[i]->combine_pairwise(parts)});
    }
    return states;
  }

  FusedSite site_at(U32 run, Condition wanted) const {
    Coordinates place = place_;
    for (const U32& at : sizes_.reduced.extents.coordinates(run, layout_.reduced_rank)) {
      place.push_back(at);
    }
    U32& along = place[layout_.kept_rank];
    along = along * layout_.reduced_run();
    FusedSite site(layout_, place, wanted);
    if (layout_.is_ragged) {
      site.room = sizes_.reduced.points() - along;
      for (Coordinates& element : site.elements) {
        element.back() = smaller(element.back(), sizes_.reduced.points() - 1);
      }
    }
    return site;
  }

  /// What all rows share is in cache, and would only take registers until it is needed.
  void load_early(std::span<FusedValues> slots) const {
    const std::uint32_t kept = (1U << layout_.kept_rank) - 1;
    const auto differs = [&](const FusedOperand& operand) { return (operand.strided & kept) != 0; };
    const bool is_one_row = std::ranges::none_of(program_.operands, differs);
    for (FusedValues& slot : slots) {
      for (std::size_t id = 0; id < graph_.nodes.size(); ++id) {
        const FusedGraph::Node& node = graph_.nodes[id];
        if (node.kind != Kind::Load) continue;
        if (is_one_row || differs(program_.operands[node.source])) slot.evaluate(id);
      }
    }
  }

  Stores point_stores(std::size_t stage) const {
    Stores stores = graph_.stores;
    std::erase_if(stores, [&](const FusedGraph::Store& store) {
      return store.is_per_row || graph_.nodes[store.node].stage != stage;
    });
    return stores;
  }

  /// The state of the thread's own terms, for each of its rows.
  std::vector<State> fold(std::size_t reduction, std::span<FusedValues> slots,
                          std::span<const Condition> present) const {
    const FusedGraph::Reduce& reduce = graph_.reductions[reduction];
    std::vector<std::vector<Reducer::Candidate>> terms(layout_.kept_run());
    for (std::size_t i = 0; i < slots.size(); ++i) {
      slots[i].evaluate(reduce.input);
      for (int j = 0; j < layout_.run; ++j) {
        terms[j % terms.size()].push_back(
            {convert(slots[i].number(reduce.input, j), reduce.compute),
             present[i] & (j < slots[i].site().room)});
      }
    }
    std::vector<State> states;
    states.reserve(terms.size());
    for (const auto& row : terms) states.push_back(reducers_[reduction]->fold(row));
    return states;
  }

  std::vector<State> join(std::size_t reduction, std::vector<State> states) const {
    for (State& state : states) state = reducers_[reduction]->join(tree_, state);
    return states;
  }

  void finish(std::size_t reduction, std::span<const State> states) {
    std::vector<std::vector<Number>> rows;
    for (const State& state : states) rows.push_back(reducers_[reduction]->finish(state));
    for (std::size_t id = 0; id < graph_.nodes.size(); ++id) {
      const FusedGraph::Node& node = graph_.nodes[id];
      if (node.kind != Kind::Reduce || node.source != reduction) continue;
      std::vector<Number> results;
      results.reserve(rows.size());
      for (const std::vector<Number>& row : rows) results.push_back(row[node.result]);
      row_.set(id, results);
    }
  }

  Pointer<std::uint32_t> state_at(std::size_t reduction, U32 row, U32 part) const {
    const U64 entry = cast<std::uint64_t>(row * sizes_.parts() + part);
    return sizes_.states() + entry * state_words_ + first_words_[reduction];
  }

  void store_states(std::size_t reduction, std::span<const State> states) const {
    when(row_.site().wanted, [&] {
      for (int row = 0; row < layout_.kept_run(); ++row) {
        const Pointer<std::uint32_t> words =
            state_at(reduction, unit_ * layout_.kept_run() + row, group_index(1));
        for (std::size_t j = 0; j < states[row].size(); ++j) words.store(j, states[row][j]);
      }
    });
  }

  const FusedProgram& program_;
  const FusedGraph& graph_;
  const FusedLayout& layout_;
  const FusedArguments& arguments_;
  const FusedArguments::Sizes& sizes_;
  std::vector<std::unique_ptr<Reducer>> reducers_;
  /// Where each reduction's state starts among those of a part, and the words in all of them.
  std::vector<int> first_words_;
  int state_words_ = 0;
  U32 member_;
  /// The number of the team's row, or run of rows.
  U32 unit_;
  Condition has_row_;
  Coordinates place_;
  FusedValues row_;
  TeamTree tree_;
};

}  // namespace

void trace_fused_rows(const FusedProgram& program, const FusedArguments& arguments) {
  RowTracer(program, arguments).trace();
}

}  // namespace rushlight::gpu
