#pragma once

// What the random operators share.

#include <cstdint>

#include "core/dtypes.h"
#include "core/plans/random.h"
#include "ops/spec.h"

namespace rushlight::ops {

/// Throws if the dtype is neither floating-point nor complex, or the deviation is negative.
Law normal_law(ScalarType dtype, double mean, double deviation);
/// The integers from `first` to `last`. Throws unless the dtype holds both.
Law integer_law(ScalarType dtype, std::int64_t first, std::int64_t last);
/// As far as the dtype, and an int64, hold every integer.
std::int64_t last_exact_integer(ScalarType dtype);

/// Throws unless the generator suits the result.
TensorSpec random_spec(IntArrayRef size, ScalarType dtype, Device device,
                       OptionalRef<Generator> generator);

/// Fills a dense tensor without lazy flags in the order of its memory, a complex one as pairs of
/// real numbers.
void draw(const Tensor& out, const Law& law, OptionalRef<Generator> generator);
/// A new, contiguous tensor.
Tensor drawn(IntArrayRef size, ScalarType dtype, Device device, const Law& law,
             OptionalRef<Generator> generator);
/// Fills any tensor, as an in-place operator does.
void draw_in_place(const Tensor& self, const Law& law, OptionalRef<Generator> generator);

}  // namespace rushlight::ops
