#pragma once

#include <string_view>

#include "rushlight/export.h"

namespace rushlight {

/// Sets, for every thread, how exact products of float32 and complex64 matrices must be. With
/// "high" or "medium", CUDA may round their operands to TF32, which has 11 significant bits.
/// Factorisations and solvers never do. It is "highest" at first.
RUSHLIGHT_API void set_float32_matmul_precision(std::string_view precision);
RUSHLIGHT_API std::string_view get_float32_matmul_precision();

}  // namespace rushlight
