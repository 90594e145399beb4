#pragma once

#include <cstdint>

#include "gpu/backend.h"
#include "gpu/cuda/linear_algebra.h"
#include "gpu/cuda/runtime.h"

namespace rushlight::gpu::cuda {

/// The shared kernels, and what only CUDA has: vendor libraries and other libraries' streams.
class CudaBackend final : public GpuBackend {
 public:
  explicit CudaBackend(int index);

  CudaRuntime& cuda() const { return static_cast<CudaRuntime&>(runtime()); }

  void order_before(std::intptr_t foreign_stream) override;
  void matrix_product(const MatrixProduct& product) override { algebra_.matrix_product(product); }
  bool solve(const LinearSystems& systems) override { return algebra_.solve(systems); }

 private:
  LinearAlgebra algebra_{*this, cuda()};
};

}  // namespace rushlight::gpu::cuda
