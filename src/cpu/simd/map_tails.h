#pragma once

#include <cstdint>

#include "cpu/map_kernel.h"

namespace rushlight::cpu::RUSHLIGHT_SET {

/// A `MapKernel::Driver` for inputs whose elements are laid out as `Unit`: an unsigned integer or
/// a complex number. One serves all functions, so it is compiled only once.
template <class Unit>
void run_with_tail(const MapKernel& kernel, std::byte* output, const MapInput* inputs,
                   std::int64_t count);

}  // namespace rushlight::cpu::RUSHLIGHT_SET
