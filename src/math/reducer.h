#pragma once

// What a reducer is, and the tools that reducers and their kernels share. A reducer says how one
// reduction is computed in a lane; the kernels choose the tree. It has:
//
//   Term                   a lanes type or a `Complex` of one
//   State                  an array of terms that sums up some of the input
//   kCost                  see `Cost`
//   a constructor          from the plan's parameter, if it needs that
//   identity()             the state for no terms
//   start(term)            the state for one; `start(term, position)` if it counts them
//   combine(a, b)          associative and commutative, but for rounding
//   finish(state)          a tuple of results, in the order that `Reduction` gives
//   shortcut(terms)        if it has one: the state for a `Batch`, by plain arithmetic;
//                          `shortcut(terms, positions)` if it counts them

#include <array>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <type_traits>

#include "math/parts.h"

namespace rushlight::math {

/// Whether `start` and `combine` are short enough to be unrolled.
enum class Cost : bool { Cheap, Dear };

inline constexpr std::size_t kBatch = 8;
/// Terms at rising positions.
template <class T>
using Batch = std::array<T, kBatch>;

/// Lanes where it is not `valid`, as after an overflow, must go through `start` and `combine`.
template <class State, class Valid>
struct Shortcut {
  State state;
  Valid valid;
};

template <class Valid, class Term, std::size_t kCount>
RUSHLIGHT_INLINE std::array<Term, kCount> select_state(const Valid& mask,
                                                       const std::array<Term, kCount>& if_true,
                                                       std::array<Term, kCount> if_false) {
#pragma GCC unroll 8
  for (std::size_t i = 0; i < kCount; ++i) if_false[i] = select(mask, if_true[i], if_false[i]);
  return if_false;
}

/// Joins `get(i)` over a batch in a balanced tree.
template <std::size_t kCount = kBatch, class Get, class Join>
RUSHLIGHT_INLINE auto pairwise(Get get, Join join, std::size_t first = 0) {
  if constexpr (kCount == 1) {
    return get(first);
  } else {
    const auto earlier = pairwise<kCount / 2>(get, join, first);
    return join(earlier, pairwise<kCount / 2>(get, join, first + kCount / 2));
  }
}

template <class Get>
RUSHLIGHT_INLINE auto pairwise_sum(Get get) {
  return pairwise(get, [](const auto& a, const auto& b) { return a + b; });
}

template <class R>
using ReducerPart = Part<typename R::Term>;
/// A term's place among those of its result.
template <class R>
using Position = Unsigned<ReducerPart<R>>;

template <class R>
concept CountsPositions =
    requires(const R reducer, typename R::Term term) { reducer.start(term, Position<R>()); };

template <class R>
concept HasShortcut = requires { &R::shortcut; };

// The calls below give a reducer just the arguments that it takes.

template <class R>
RUSHLIGHT_INLINE R make_reducer(const ReducerPart<R>& parameter) {
  if constexpr (std::is_empty_v<R>) {
    return {};
  } else {
    return R(parameter);
  }
}

template <class R>
RUSHLIGHT_INLINE typename R::State start_at(const R& reducer, const typename R::Term& term,
                                            const Position<R>& position) {
  if constexpr (CountsPositions<R>) {
    return reducer.start(term, position);
  } else {
    return reducer.start(term);
  }
}

template <HasShortcut R>
RUSHLIGHT_INLINE auto shortcut_at(const R& reducer, const Batch<typename R::Term>& terms,
                                  const Batch<Position<R>>& positions) {
  if constexpr (CountsPositions<R>) {
    return reducer.shortcut(terms, positions);
  } else {
    return reducer.shortcut(terms);
  }
}

}  // namespace rushlight::math
