#pragma once

#include <memory>

#include "core/backend.h"
#include "gpu/runtime.h"

namespace rushlight::gpu::vulkan {

/// Opens the loader at the first call. Never throws. Real GPUs come before drivers for the CPU.
const Census& census();

/// `index` is below the census's count.
std::unique_ptr<Runtime> make_runtime(int index);
std::unique_ptr<Backend> make_backend(int index);

}  // namespace rushlight::gpu::vulkan
