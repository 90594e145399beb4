#pragma once

#include <cstdint>

#include "gpu/backend.h"
#include "gpu/cuda/runtime.h"

namespace rushlight::gpu::cuda {

/// The shared kernels, and what only CUDA has: vendor libraries and other libraries' streams.
class CudaBackend final : public GpuBackend {
 public:
  explicit CudaBackend(int index);

  CudaRuntime& cuda() const { return static_cast<CudaRuntime&>(runtime()); }

  void order_before(std::intptr_t foreign_stream) override;
};

}  // namespace rushlight::gpu::cuda
