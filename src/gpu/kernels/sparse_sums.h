#pragma once

// What the sparse kernels share. They hold runs of numbers as words, so that one piece of code
// traces every dtype.

#include <algorithm>
#include <bit>
#include <cstdint>

#include "gpu/builder.h"
#include "gpu/kernels/word_variables.h"
#include "rushlight/tensor.h"

namespace rushlight::gpu {

inline constexpr int kWidestSparseTeam = 32;

/// The bits of the smallest team that has this many threads, or of the widest.
inline std::uint32_t team_bits_for(std::int64_t threads) {
  const auto wanted = std::clamp<std::int64_t>(threads, 1, kWidestSparseTeam);
  return static_cast<std::uint32_t>(std::bit_width(static_cast<std::uint32_t>(wanted - 1)));
}

/// The most elements that one access can move in all rows of the matrices.
std::uint8_t run_for(const Tensor& first, const Tensor& second);

/// Arithmetic on float32, float64, complex or int64 numbers.
Words sum_of(ScalarType dtype, const Words& x, const Words& y);
Words product_of(ScalarType dtype, const Words& x, const Words& y);

/// Sums of such numbers, side by side.
class RunOfSums {
 public:
  RunOfSums(ScalarType dtype, int run);

  Words get() const { return sums_.get(); }
  /// The sum of the sums.
  Words total() const;

  void add(const Words& terms);
  /// `factors` is a run too, or one number for all.
  void add_products(Condition counts, const Words& factors, const Words& terms);
  /// Adds up those threads of each `width` whose numbers differ in the bits `low` to `high - 1`.
  void join(U32 low, U32 high, int width);

 private:
  ScalarType dtype_;
  WordVariables sums_;
};

/// An int32 or int64 of an array. A negative one comes out too large for any use.
U64 load_index(U64 address, U32 position, ScalarType dtype);
/// The run of that number in an array of them.
Words load_run(U64 address, U64 number, ScalarType dtype, int run);
void store_run(U64 address, U64 number, ScalarType dtype, const Words& words);

}  // namespace rushlight::gpu
