#pragma once

#include <cstdint>

#include "gpu/backend.h"
#include "gpu/cuda/graph.h"
#include "gpu/cuda/hopper_engine.h"
#include "gpu/cuda/runtime.h"
#include "gpu/cuda/streams.h"
#include "gpu/cuda/vendor_lease.h"

struct cublasContext;
struct cudnnContext;
struct cusolverDnContext;
struct cusparseContext;

namespace rushlight::gpu::cuda {

/// cuBLAS's handle, and in a side stream the memory that its routines work in.
struct BlasLease {
  struct Free {
    void operator()(const MemoryBlock* block) const noexcept { allocator->free(block); }
    CachingAllocator* allocator;
  };
  using Workspace = std::unique_ptr<const MemoryBlock, Free>;

  cublasContext* get() const { return handle.get(); }

  Workspace workspace;
  VendorLease<cublasContext> handle;
};

/// The shared kernels, and what only CUDA has: vendor libraries, where they are the faster, and
/// other libraries' streams.
class CudaBackend final : public GpuBackend {
 public:
  explicit CudaBackend(int index);

  CudaRuntime& cuda() const { return static_cast<CudaRuntime&>(runtime()); }

  /// Handles that are set to the calling thread's stream. A thread may lease cuBLAS's while it
  /// holds cuSOLVER's; any other two at once can deadlock.
  BlasLease lease_blas();
  VendorLease<cusolverDnContext> lease_solver();

  /// The stream for the handle of a library whose routines may be recorded. Call it inside `enter`.
  CUstream library_stream();
  /// Runs or records `routine`, which is one call of such a library and nothing else.
  void call_library(FunctionRef<void()> routine);

  std::unique_ptr<RecordedWork> record(FunctionRef<void()> work) override;
  StreamControl* streams() override { return &streams_; }
  void order_before(std::intptr_t foreign_stream) override;
  bool factor_cholesky(const CholeskyPlan& plan) override;
  void solve_triangular(const TriangularSystems& systems) override;
  void matrix_product(const MatrixProduct& product) override;
  void eigh(const EighPlan& plan) override;
  void factor_qr(const QrPlan& plan) override;
  void fft(const FftPlan& plan) override;
  void sparse_product(const SparseProduct& product) override;
  bool factor_lu(const LuPlan& plan) override;
  void convolve(const ConvolutionPlan& plan) override;

 private:
  /// Returns false, having written nothing, unless cuDNN is there and the faster.
  bool convolve_with_cudnn(const ConvolutionPlan& plan);

  CudaStreams streams_{cuda()};
  GraphResources graph_resources_;
  HopperEngine hopper_{*this, cuda()};
  HandlePool<VendorHandle<cublasContext>> blas_handles_{cuda().handle_count(), kHandlesPerPool};
  HandlePool<VendorHandle<cusolverDnContext>> solver_handles_{cuda().handle_count(),
                                                              kHandlesPerPool};
  HandlePool<VendorHandle<cusparseContext>> sparse_handles_{cuda().handle_count(), kHandlesPerPool};
  HandlePool<VendorHandle<cudnnContext>> dnn_handles_{cuda().handle_count(), kHandlesPerPool};
};

}  // namespace rushlight::gpu::cuda
