#pragma once

// How CUDA C and GLSL spell types and operations. CUDA borrows GLSL's names for types.

#include <string_view>

#include "gpu/builder/ir.h"
#include "gpu/runtime.h"

namespace rushlight::gpu::ir {

/// Defines the types and functions that patterns use and the dialect lacks.
std::string_view prelude(Dialect dialect);
/// The same for gpu/builder/warp_matrix.h.
std::string_view warp_matrix_prelude();

/// On CUDA, a kernel that has this statement before all its accesses may be started while earlier
/// ones run. It waits for them there, and lets the next kernel start likewise.
inline constexpr std::string_view kFollowEarlierKernels = "follow_earlier_kernels();";

std::string_view type_name(Type type, const Limits& limits);

/// The expression or statement for a node that is no constant, argument or access to shared memory.
/// In it `$0` to `$3` stand for the operands, `$I` for the immediate and `$T` for the node's type.
std::string_view pattern(const Node& node, Type first_operand, const Limits& limits);

}  // namespace rushlight::gpu::ir
