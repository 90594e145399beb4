#pragma once

// Moving regions of a correlation's operands to and from buffers that stay in the cache.

#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/correlation.h"
#include "core/small_vector.h"
#include "cpu/cache_lines.h"

namespace rushlight::cpu {

using Indices = Correlation::Indices;

/// A range of indices along each dimension of a correlation.
struct Region {
  /// Only the first index of a box, as for an operand that does not depend on it.
  Region without(Correlation::Box box) const;

  Indices begin;
  Indices sizes;
};

/// Where the elements of a region lie in a buffer.
struct BufferLayout {
  /// The dimension that comes innermost, and whose length is padded to a multiple of the count.
  struct Lanes {
    int dim;
    int count;
  };

  /// The other dimensions keep the order that they have in the operand. With `line`, a cache line
  /// in elements, strides that would crowd few sets of the cache get one more line.
  BufferLayout(const Indices& sizes, const Correlation::Operand& operand,
               std::optional<Lanes> lanes, std::int64_t line = 0);

  Indices strides = {};
  /// The dimensions that are longer than 1, innermost first.
  SmallVector<int, Correlation::kDims> order;
  std::int64_t size = 1;
  bool has_gaps = false;
};

/// Copies regions, converting between the operands' dtypes and that of the buffers.
class RegionCopier {
 public:
  RegionCopier(ScalarType compute, Scratch& unconverted)
      : compute_(compute), unconverted_(unconverted) {}

  /// Whatever else is in the layout, or outside the operand's windows, becomes zero.
  void read(std::byte* buffer, const BufferLayout& layout, const Correlation::Operand& operand,
            const Region& region);
  void write(const Correlation::Operand& out, const Region& region, std::byte* buffer,
             const BufferLayout& layout);

 private:
  ScalarType compute_;
  Scratch& unconverted_;
};

}  // namespace rushlight::cpu
