#pragma once

#include <cstddef>
#include <cstdint>

#include "core/grid_rule.h"
#include "core/tap_span.h"
#include "cpu/instruction_set.h"
#include "rushlight/dtype.h"

namespace rushlight::cpu {

/// Slabs of rows, in the compute dtype, and their indices in integers of the same width.
struct Slabs {
  std::byte* values = nullptr;
  std::byte* indices = nullptr;
  /// From one slab to the next, in elements.
  std::int64_t pitch = 0;
};

/// Applies part of a `TapTable` to slabs that have a row of `lanes` elements for each position.
/// Rows shorter than `kLaneUnit` are read and written beyond their ends, in rising order.
struct TapPass {
  enum class Operation : std::uint8_t { Sum, SumOfBytes, Max, MaxWithIndices };

  Operation operation;
  std::int64_t slabs;
  std::int64_t lanes;
  /// If it has no indices, they count as zero.
  Slabs source;
  Slabs destination;
  /// The position of the source's first row, and the destination's count of rows.
  std::int64_t origin;
  std::int64_t rows;
  /// What an index gains for each position.
  std::int64_t index_step;

  /// Null where the table's are empty. Spans and divisors begin at the destination's first row.
  const TapSpan* spans;
  const double* divisors;
  const std::int32_t* sources;
  const double* weights;
  std::int64_t step;
};

RUSHLIGHT_FOR_EACH_SET(void apply_taps(const TapPass& pass, ScalarType compute));

/// The taps of some points of a grid, in float or double.
template <class T, class Integer>
struct GridBlock {
  static constexpr std::int64_t kPoints = 128;

  T coordinates[GridRule::kMostAxes][kPoints];
  /// Negative for a pixel outside.
  Integer offsets[GridRule::kMostCorners][kPoints];
  T weights[GridRule::kMostCorners][kPoints];
  T samples[kPoints];
};

template <class T, class Integer>
struct GridKernel {
  /// From all the coordinates. Sizes and strides are in the order of the rule's axes.
  void (*find_taps)(GridBlock<T, Integer>& block, const GridRule& rule, const std::int64_t* sizes,
                    const std::int64_t* strides);
  /// Gives at least the first `points` samples.
  void (*sample)(GridBlock<T, Integer>& block, std::int64_t points, int corners, const T* plane);
};

RUSHLIGHT_FOR_EACH_SET(template <class T, class Integer> GridKernel<T, Integer> grid_kernel());

}  // namespace rushlight::cpu
