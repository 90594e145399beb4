#pragma once

// Compiles kernels side by side where the thread may use the backlog of core/backlog.h.

#include <cstddef>
#include <memory>
#include <span>

#include "gpu/runtime.h"

namespace rushlight::gpu {

/// As `Runtime::load`, but it may return before the kernel is compiled.
std::unique_ptr<Kernel> start_loading(Runtime& runtime, DeviceType type, KernelSource source);

/// As `Runtime::launch`, for what `start_loading` gave.
void launch_in_turn(Runtime& runtime, const Kernel& kernel, Grid grid,
                    std::span<const std::byte> arguments, StreamId stream);

}  // namespace rushlight::gpu
