#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/plans/elements.h"
#include "core/shapes.h"
#include "core/small_vector.h"
#include "rushlight/tensor.h"

namespace rushlight {

/// Each has up to three results. math/reducers.h has their compute dtypes.
enum class Reduction : std::uint8_t {
  Sum,
  /// The sum over the parameter, which is at least 1.
  Mean,
  NanSum,
  /// The parameter is the count of terms.
  NanMean,
  Product,
  /// How many terms are not zero, and whether all are not.
  Nonzero,
  /// The least and the greatest term.
  Extremes,
  /// The greatest term, or the least if the parameter is 1, and its first position along the sole
  /// reduced dimension.
  FirstExtreme,
  /// The least magnitude, the greatest, and their sum.
  Magnitudes,
  Norm2,
  /// The parameter is p, which is finite and not zero.
  NormP,
  /// The variance, its root, and the mean. The parameter is the degrees of freedom.
  Moments,
  LogSumExp,
};

/// Converts the input to `compute`, reduces it, and converts the results to the outputs' dtypes.
/// The terms are combined in a tree that depends on the plan alone: not on threads, addresses or
/// timing. Counts and positions are unsigned and as wide as `compute`.
struct ReducePlan {
  static constexpr std::size_t kMostResults = 3;

  /// Strides are in elements.
  struct Dim {
    std::int64_t size;
    std::int64_t input_stride;
    /// Zero for a reduced dimension.
    std::int64_t output_stride;
    std::int64_t subtrahend_stride = 0;
  };

  /// For those results that are wanted. They share their strides.
  std::array<std::optional<Elements>, kMostResults> outputs;
  Elements input;
  /// If there is one, the terms are differences, and `compute` is float32 or float64.
  std::optional<Elements> subtrahend = std::nullopt;
  ScalarType compute = kFloat;
  double parameter = 0;
  /// The only output is the first, has the compute dtype, and holds its results already, except
  /// where it is NaN. A back end may skip the others.
  bool mends = false;
  /// Each list is ordered by input stride, smallest first but zero last, and merged where the
  /// strides allow. Every size is at least 2, so either list may be empty.
  SmallVector<Dim, kInlineRank> kept = {};
  SmallVector<Dim, kInlineRank> reduced = {};
};

/// How many terms each result of a reduction has.
inline std::int64_t count_terms(IntArrayRef sizes, DimSet reduced) {
  std::int64_t count = 1;
  for (std::size_t dim = 0; dim < sizes.size(); ++dim) count *= reduced[dim] ? sizes[dim] : 1;
  return count;
}

/// What a variance divides by: the count less the correction, which is 1 unless given.
inline double degrees_of_freedom(std::int64_t count, const std::optional<Scalar>& correction) {
  const double freedom = static_cast<double>(count) - (correction ? correction->toDouble() : 1);
  return freedom < 0 ? 0 : freedom;
}

/// An output is null if its result is not wanted. The others have the sizes of `input` without
/// those in `reduced`, or with ones in their place. A subtrahend has the sizes of `input`. Nothing
/// is empty.
ReducePlan plan_reduction(ArrayRef<const Tensor*> outputs, const Tensor& input, DimSet reduced,
                          ScalarType compute, const Tensor* subtrahend = nullptr);

}  // namespace rushlight
