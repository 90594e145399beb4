#pragma once

// These exist in a build without CUDA too, where the census says so.

#include <memory>

#include "core/backend.h"
#include "gpu/runtime.h"

namespace rushlight::gpu::cuda {

/// Opens the driver at the first call. Never throws.
const Census& census();

/// `index` is below the census's count.
std::unique_ptr<Backend> make_backend(int index);

}  // namespace rushlight::gpu::cuda
