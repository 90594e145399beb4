#pragma once

#include "core/plans/map.h"
#include "cpu/map_kernel.h"

namespace rushlight::cpu {

/// From this length on, a loop is called for each row of a box. Shorter rows are packed together.
inline constexpr std::int64_t kLongRow = 128;

/// Room for one element of any dtype.
struct AnyElement {
  alignas(16) std::byte bytes[16];
};

/// Whether the operand's memory holds its values as they are, in this dtype.
inline bool is_plain(const MapOperand& operand, ScalarType dtype) {
  return operand.source == MapOperand::Source::Memory && operand.dtype == dtype && !operand.conj &&
         !operand.neg;
}

/// The fewest elements that are worth giving to another thread.
constexpr std::int64_t map_grain(ScalarType compute) {
  if (element_size(compute) < 4) return (1 << 17) / element_size(compute);
  return is_complex(compute) ? 1 << 13 : 1 << 15;
}

/// Writes `first + i * stride`, in groups of a fixed size that compile to vectors.
template <class T>
void count_up(T* to, std::int64_t count, std::int64_t first, std::int64_t stride) {
  constexpr int kGroup = 8;
  T offsets[kGroup];
  for (int i = 0; i < kGroup; ++i) offsets[i] = static_cast<T>(i * stride);
  for (; count >= kGroup; count -= kGroup, to += kGroup, first += kGroup * stride) {
#pragma GCC unroll 8
    for (int i = 0; i < kGroup; ++i) to[i] = static_cast<T>(first) + offsets[i];
  }
  for (int i = 0; i < count; ++i) to[i] = static_cast<T>(first) + offsets[i];
}

/// Runs any plan. A null kernel copies.
void map_in_blocks(const MapKernel* kernel, const MapPlan& plan);

}  // namespace rushlight::cpu
