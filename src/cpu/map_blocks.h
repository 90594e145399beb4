#pragma once

#include "core/plans/map.h"
#include "cpu/map_kernel.h"

namespace rushlight::cpu {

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

/// Runs any plan. A null kernel copies.
void map_in_blocks(const MapKernel* kernel, const MapPlan& plan);

}  // namespace rushlight::cpu
