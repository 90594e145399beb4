#pragma once

#include <span>

#include "core/plans/reduce.h"
#include "gpu/kernels/elements.h"

namespace rushlight::gpu {

/// All that differs between reductions. The kernel knows a partial result only as some words, so it
/// may be more than a number. `combine` must be associative and commutative up to rounding.
struct Reducer {
  using State = Words;

  Reduction reduction;
  ScalarType compute;

  /// The result for no elements.
  State identity() const;
  /// The result for one.
  State start(const Number& element) const { return encode(compute, element); }
  State combine(const State& a, const State& b) const;
  Number finish(const State& state) const { return decode(compute, state); }
};

}  // namespace rushlight::gpu
