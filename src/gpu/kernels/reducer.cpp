#include "gpu/kernels/reducer.h"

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
