#include "gpu/kernels/reducer.h"

#include "gpu/kernels/quick_moments.h"
#include "math/reducers.h"

namespace rushlight::gpu {
namespace {

static_assert(Reducer::kBatch == math::kBatch);

template <class V>
Number as_number(const V& result) {
  return result;
}
Number as_number(const U32& count) { return cast<std::int64_t>(count); }

template <class R>
class TypedReducer final : public Reducer {
  using V = typename R::Term;
  using Typed = typename R::State;
  using Position = math::Position<R>;
  static constexpr bool kIsMoments =
      std::is_same_v<R, math::Moments<F32>> || std::is_same_v<R, math::Moments<F64>>;
  static constexpr bool kOnlyAdds =
      std::is_same_v<R, math::Sum<V>> || std::is_same_v<R, math::Mean<V>>;

 public:
  explicit TypedReducer(std::span<const U32> parameter)
      : reducer_(math::make_reducer<R>(from_words<math::Part<V>>(parameter))) {}

  State identity() const override { return untyped(reducer_.identity()); }
  State start(const Term& term) const override {
    return untyped(math::start_at(reducer_, std::get<V>(term.value), position_of(term)));
  }
  State combine(const State& a, const State& b) const override {
    return untyped(reducer_.combine(typed(a), typed(b)));
  }

  Shortcut shortcut(std::span<const Term, kBatch> terms) const override {
    if constexpr (math::HasShortcut<R>) {
      math::Batch<V> values;
      math::Batch<Position> positions;
      for (int i = 0; i < kBatch; ++i) {
        values[i] = std::get<V>(terms[i].value);
        positions[i] = position_of(terms[i]);
      }
      const auto [state, valid] = math::shortcut_at(reducer_, values, positions);
      return {untyped(state), valid};
    } else {
      return {identity(), false};
    }
  }

  std::vector<Number> finish(const State& state) const override {
    return std::apply([](const auto&... result) { return std::vector{as_number(result)...}; },
                      reducer_.finish(typed(state)));
  }

  State fold(std::span<const Candidate> terms) const override {
    if constexpr (kIsMoments) {
      return QuickMoments<V>::fold(*this, terms);
    } else {
      return Reducer::fold(terms);
    }
  }

  State join(const TeamTree& team, const State& own) const override {
    if constexpr (kIsMoments) {
      return QuickMoments<V>::join(*this, team, own);
    } else {
      return join_in_tree(team, own, kOnlyAdds);
    }
  }

 private:
  static Position position_of(const Term& term) { return Position::from_value(term.position); }
  static State untyped(const Typed& state) { return to_words<V>(state); }
  static Typed typed(std::span<const U32> words) {
    Typed state;
    for (std::size_t i = 0; i < state.size(); ++i) {
      state[i] = from_words<V>(words.subspan(i * kWordsIn<V>));
    }
    return state;
  }

  R reducer_;
};

}  // namespace

Reducer::State Reducer::combine_pairwise(std::span<const State> states) const {
  if (states.size() == 1) return states[0];
  const std::size_t half = states.size() / 2;
  const State first = combine_pairwise(states.first(half));
  return combine(first, combine_pairwise(states.subspan(half)));
}

// Neighbours that are present or absent together, as those of a run are, share one choice.
Reducer::State Reducer::fold(std::span<const Candidate> terms) const {
  std::vector<State> stretches;
  for (auto term = terms.begin(); term != terms.end();) {
    const Condition is_present = term->is_present;
    std::vector<State> states;
    for (; term != terms.end() && term->is_present.id() == is_present.id(); ++term) {
      states.push_back(start({term->value, 0}));
    }
    stretches.push_back(select_words(is_present, combine_pairwise(states), identity()));
  }
  return combine_pairwise(stretches);
}

Reducer::State Reducer::join_in_tree(const TeamTree& team, const State& own, bool commutes) const {
  return team.join(own, [&](const State& a, const State& b) { return combine(a, b); }, commutes);
}

ReducerTraits traits_of(Reduction reduction, ScalarType compute) {
  return math::visit_reducer<F32>(reduction, compute, []<class R>(std::type_identity<R>) {
    return ReducerTraits{std::tuple_size_v<typename R::State> * kWordsIn<typename R::Term>,
                         math::HasShortcut<R>, R::kCost == math::Cost::Dear};
  });
}

std::unique_ptr<Reducer> Reducer::make(Reduction reduction, ScalarType compute,
                                       std::span<const U32> parameter) {
  // A plain pointer, since a smart one for each type is slow to compile.
  return std::unique_ptr<Reducer>(math::visit_reducer<F32>(
      reduction, compute,
      [&]<class R>(std::type_identity<R>) -> Reducer* { return new TypedReducer<R>(parameter); }));
}

}  // namespace rushlight::gpu
