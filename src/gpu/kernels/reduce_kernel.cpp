#include "gpu/kernels/reduce_kernel.h"

#include <algorithm>

#include "gpu/kernels/word_variables.h"

namespace rushlight::gpu {
namespace {

using State = Reducer::State;
using Term = Reducer::Term;

/// A run of the reduced dimensions. One beyond the end is replaced by the last, so that no branch
/// separates loads.
struct Run {
  Coordinates place;
  /// How many of its elements lie in the tensor; it may be more than the run has.
  U32 room;
  Condition exists;
};

Number difference(const Number& a, const Number& b) {
  if (const F32* single = std::get_if<F32>(&a)) return *single - std::get<F32>(b);
  return std::get<F64>(a) - std::get<F64>(b);
}

class ReduceTracer {
 public:
  ReduceTracer(const ReduceKernel& kernel, const ReduceKernel::Arguments& arguments)
      : kernel_(kernel),
        arguments_(arguments),
        reducer_(Reducer::make(kernel.reduction, kernel.compute,
                               Words{arguments.parameter[0](), arguments.parameter[1]()})),
        state_words_(static_cast<int>(reducer_->identity().size())),
        run_length_(kernel.kept_run * kernel.reduced_run),
        may_end_early_(kernel.reduced_run > 1 && kernel.reduced_rank == 1),
        crew_size_(1 << arguments.member_bits()),
        member_((thread_index() >> arguments.member_shift()) & (crew_size_ - 1)),
        totals_(kernel.kept_run, WordVariables(reducer_->identity())) {}

  void trace() {
    const U32 crews = kernel_.threads >> arguments_.member_bits();
    const U32 crew =
        select(arguments_.member_shift() == 0, thread_index() >> arguments_.member_bits(),
               thread_index() & (crews - 1));
    const U32 run = group_index(0) * crews + crew;
    Coordinates place = arguments_.kept.extents.coordinates(
        smaller(run, arguments_.kept.runs() - 1), kernel_.kept_rank);
    place[0] = place[0] * kernel_.kept_run;
    const Condition has_output = (run < arguments_.kept.runs()) & is_wanted(place);

    when(has_output, [&] { accumulate(place); });
    combine_crew();
    when(has_output & (member_ == 0), [&] { store(place); });
  }

 private:
  Condition is_wanted(const Coordinates& place) const {
    if (!kernel_.mends) return true;
    const Number present = decode(kernel_.compute, output_at(0, place).load());
    // NOLINTNEXTLINE(misc-redundant-expression)
    const auto is_nan = [](const auto& x) { return x != x; };
    return kernel_.compute == kFloat ? is_nan(std::get<F32>(present))
                                     : is_nan(std::get<F64>(present));
  }

  void accumulate(const Coordinates& place) {
    for (std::size_t i = 0; i < kernel_.source_count; ++i) {
      origins_.push_back(arguments_.kept.strides[i].offset(place));
    }
    const U32 begin = group_index(1) * arguments_.runs_per_part();
    const U32 end = smaller(begin + arguments_.runs_per_part(), arguments_.reduced.runs());
    loop(begin + member_, end, crew_size_ * kernel_.loads_per_step, [&](U32 first) {
      if (!kernel_.takes_shortcut) return add_runs(first, kernel_.loads_per_step, end);
      when(!try_shortcut(first, end), [&] {
        const U32 step_end = smaller(first + crew_size_ * kernel_.loads_per_step, end);
        loop(first, step_end, crew_size_, [&](U32 run) { add_runs(run, 1, end); });
      });
    });
  }

  void add_runs(U32 first, int count, U32 end) {
    std::vector<std::vector<State>> states(kernel_.kept_run);
    for (int i = 0; i < count; ++i) {
      const Run run = run_at(first + crew_size_ * i, end);
      const std::vector<State> loaded = load_states(run);
      for (int j = 0; j < run_length_; ++j) {
        states[j % kernel_.kept_run].push_back(
            select_words(counts(run, j), loaded[j], reducer_->identity()));
      }
    }
    for (int i = 0; i < kernel_.kept_run; ++i)
      add(totals_[i], reducer_->combine_pairwise(states[i]));
  }

  /// Adds one step and gives true, or else adds nothing.
  Condition try_shortcut(U32 first, U32 end) {
    std::vector<std::vector<Term>> terms(kernel_.kept_run);
    Condition valid;
    for (int i = 0; i < kernel_.loads_per_step; ++i) {
      const Run run = run_at(first + crew_size_ * i, end);
      const std::vector<Term> loaded = load_terms(run);
      for (int j = 0; j < run_length_; ++j) terms[j % kernel_.kept_run].push_back(loaded[j]);
      // The step is whole if its last element is there.
      valid = counts(run, run_length_ - 1);
    }
    std::vector<std::vector<State>> states(kernel_.kept_run);
    for (int i = 0; i < kernel_.kept_run; ++i) {
      for (std::span rest(terms[i]); !rest.empty(); rest = rest.subspan(Reducer::kBatch)) {
        const Reducer::Shortcut shortcut = reducer_->shortcut(rest.first<Reducer::kBatch>());
        states[i].push_back(shortcut.state);
        valid = valid & shortcut.valid;
      }
    }
    when(valid, [&] {
      for (int i = 0; i < kernel_.kept_run; ++i)
        add(totals_[i], reducer_->combine_pairwise(states[i]));
    });
    return valid;
  }

  Run run_at(U32 index, U32 end) const {
    const ReduceKernel::Space& space = arguments_.reduced;
    Coordinates place = space.extents.coordinates(smaller(index, end - 1), kernel_.reduced_rank);
    place[0] = place[0] * kernel_.reduced_run;
    const U32 room = may_end_early_ ? space.length() - place[0] : U32(run_length_);
    return {place, room, index < end};
  }

  Condition counts(const Run& run, int element) const {
    return may_end_early_ ? element < select(run.exists, run.room, 0) : run.exists;
  }

  U64 offset_of(std::size_t source, const Run& run) const {
    return origins_[source] + arguments_.reduced.strides[source].offset(run.place);
  }

  std::vector<State> load_states(const Run& run) const {
    std::vector<State> states;
    if (kernel_.reads_states) {
      const Pointer<const std::uint32_t> words(arguments_.sources[0]().address());
      State& state = states.emplace_back();
      for (int i = 0; i < state_words_; ++i) {
        state.push_back((words + offset_of(0, run) * state_words_).load(i));
      }
    } else {
      for (const Term& term : load_terms(run)) states.push_back(reducer_->start(term));
    }
    return states;
  }

  std::vector<Term> load_terms(const Run& run) const {
    std::vector<Number> values = load_numbers(0, run);
    if (kernel_.source_count > 1) {
      std::ranges::transform(values, load_numbers(1, run), values.begin(), difference);
    }
    const U64 position = arguments_.first_position() + cast<std::uint64_t>(run.place[0]);
    std::vector<Term> terms;
    terms.reserve(run_length_);
    for (int i = 0; i < run_length_; ++i) {
      terms.push_back({values[i], position + i % kernel_.reduced_run});
    }
    return terms;
  }

  std::vector<Number> load_numbers(std::size_t source, const Run& run) const {
    const auto [encoding, loads_runs] = kernel_.sources[source];
    const ElementPointer first =
        ElementPointer(arguments_.sources[source](), encoding) + offset_of(source, run);
    std::vector<Words> elements;
    if (loads_runs) {
      elements = first.load_run(run_length_);
    } else {
      // Runs are chosen to be dense in the input, but may not be so in the subtrahend.
      const ReduceKernel::Space& space =
          kernel_.kept_run > 1 ? arguments_.kept : arguments_.reduced;
      const U64 stride = source == 0 ? U64(1) : space.strides[source].steps[0]();
      for (int i = 0; i < run_length_; ++i) {
        elements.push_back((first + cast<std::uint64_t>(smaller(run.room - 1, i)) * stride).load());
      }
    }
    std::vector<Number> numbers;
    numbers.reserve(elements.size());
    for (const Words& element : elements) {
      numbers.push_back(convert(decode(encoding.dtype, element), kernel_.compute));
    }
    return numbers;
  }

  void add(WordVariables& total, const State& state) const {
    total.set(reducer_->combine(total.get(), state));
  }

  /// Leaves the crew's totals in its first member. Each round, the upper half of those that remain
  /// hand theirs to the lower half; no thread writes twice, so one barrier a round is enough.
  void combine_crew() {
    const Shared<U32> handed(kernel_.threads * kernel_.kept_run * state_words_);
    const auto slot = [&](U32 thread, int output, int word) {
      return thread + (output * state_words_ + word) * kernel_.threads;
    };
    loop(arguments_.member_bits(), [&](U32 round) {
      const U32 half = crew_size_ >> (round + 1);
      when((member_ >= half) & (member_ < 2 * half), [&] {
        for (int i = 0; i < kernel_.kept_run; ++i) {
          const State state = totals_[i].get();
          for (int j = 0; j < state_words_; ++j) handed.store(slot(thread_index(), i, j), state[j]);
        }
      });
      barrier();
      when(member_ < half, [&] {
        const U32 partner = thread_index() + (half << arguments_.member_shift());
        for (int i = 0; i < kernel_.kept_run; ++i) {
          State state;
          for (int j = 0; j < state_words_; ++j) state.push_back(handed.load(slot(partner, i, j)));
          add(totals_[i], state);
        }
      });
    });
  }

  ElementPointer output_at(std::size_t result, const Coordinates& place) const {
    return ElementPointer(arguments_.outputs[result](), {kernel_.results[result].dtype}) +
           arguments_.output_strides.offset(place);
  }

  void store(Coordinates place) const {
    for (const WordVariables& total : totals_) {
      kernel_.writes_states ? store_state(place, total.get()) : store_results(place, total.get());
      place[0] = place[0] + 1;
    }
  }

  void store_state(const Coordinates& place, const State& state) const {
    const U64 part = cast<std::uint64_t>(group_index(1)) * arguments_.part_stride();
    const Pointer<std::uint32_t> words =
        Pointer<std::uint32_t>(arguments_.outputs[0]().address()) +
        (part + arguments_.output_strides.offset(place)) * state_words_;
    for (int i = 0; i < state_words_; ++i) words.store(i, state[i]);
  }

  void store_results(const Coordinates& place, const State& state) const {
    const std::vector<Number> results = reducer_->finish(state);
    for (std::size_t i = 0; i < results.size(); ++i) {
      const auto [wanted, dtype] = kernel_.results[i];
      if (wanted) output_at(i, place).store(encode(dtype, results[i]));
    }
  }

  const ReduceKernel& kernel_;
  const ReduceKernel::Arguments& arguments_;
  std::unique_ptr<Reducer> reducer_;
  int state_words_;
  int run_length_;
  bool may_end_early_;
  U32 crew_size_;
  U32 member_;
  std::vector<WordVariables> totals_;
  /// For each source, the offset of the first term of this crew's first output.
  std::vector<U64> origins_;
};

}  // namespace

void ReduceKernel::trace(const Arguments& arguments) const {
  ReduceTracer(*this, arguments).trace();
}

}  // namespace rushlight::gpu
