#pragma once

// Matrix products and linear systems on CUDA: cuBLAS and cuSOLVER where they are faster than the
// shared kernels.

#include <memory>

#include "core/plans/linear_algebra.h"
#include "gpu/backend.h"
#include "gpu/cuda/runtime.h"
#include "gpu/handle_pool.h"

struct cublasContext;
struct cusolverDnContext;

namespace rushlight::gpu::cuda {

class LinearAlgebra {
 public:
  LinearAlgebra(GpuBackend& backend, CudaRuntime& runtime)
      : backend_(backend),
        runtime_(runtime),
        blas_handles_(runtime.handle_count(), kHandlesPerPool),
        solver_handles_(runtime.handle_count(), kHandlesPerPool) {}

  void matrix_product(const MatrixProduct& product);
  /// See `Backend::solve`.
  bool solve(const LinearSystems& systems);

 private:
  struct Destroy {
    void operator()(cublasContext* handle) const noexcept;
    void operator()(cusolverDnContext* handle) const noexcept;
  };
  using BlasHandle = std::unique_ptr<cublasContext, Destroy>;
  using SolverHandle = std::unique_ptr<cusolverDnContext, Destroy>;

  GpuBackend& backend_;
  CudaRuntime& runtime_;
  HandlePool<BlasHandle> blas_handles_;
  HandlePool<SolverHandle> solver_handles_;
};

}  // namespace rushlight::gpu::cuda
