#include "gpu/cuda/cublas.h"

#include "core/fail.h"
#include "gpu/cuda/backend.h"

namespace rushlight::gpu::cuda {
namespace {

struct Cublas {
  VendorLibrary library = open_cublas();
  RUSHLIGHT_IMPORT(cublasCreate);
  RUSHLIGHT_IMPORT(cublasDestroy);
  RUSHLIGHT_IMPORT(cublasSetStream);
  RUSHLIGHT_IMPORT(cublasSetWorkspace);
  RUSHLIGHT_IMPORT(cublasSetMathMode);
  RUSHLIGHT_IMPORT(cublasGetStatusString);
};

VendorHandle<cublasContext> make_handle() {
  const auto& cublas = imported<Cublas>();
  cublasHandle_t raw = nullptr;
  check("cublasCreate", cublas.cublasCreate(&raw));
  VendorHandle<cublasContext> handle(
      raw, [](cublasHandle_t made) noexcept { imported<Cublas>().cublasDestroy(made); });
  // Otherwise it may add the parts of a long inner dimension in a half type.
  check("cublasSetMathMode",
        cublas.cublasSetMathMode(raw, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
  return handle;
}

}  // namespace

VendorLibrary open_cublas() { return {"cublas", {.cuda12 = 12, .cuda13 = 13}}; }

void check(const char* call, cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  if (status == CUBLAS_STATUS_ALLOC_FAILED) fail<OutOfMemoryError>("{} ran out of memory", call);
  fail<DeviceError>("{} failed: {}", call, imported<Cublas>().cublasGetStatusString(status));
}

BlasLease CudaBackend::lease_blas() {
  BlasLease::Workspace workspace(nullptr, {&allocator()});
  std::span<std::byte> memory;
  if (GraphRecorder* recorder = GraphRecorder::of(cuda())) {
    const ContextScope scope = cuda().enter();
    memory = recorder->workspace();
  } else if (stream() != 0) {
    // Sharing its own among streams, cuBLAS picks algorithms by what is free, and rounds otherwise.
    const std::size_t bytes = cuda().blas_workspace_bytes();
    const auto [address, block] = allocator().allocate(bytes, stream());
    workspace.reset(block);
    if (address != nullptr) memory = {address, bytes};
  }
  const auto prepare = [&](cublasHandle_t handle) {
    const auto& cublas = imported<Cublas>();
    // This also gives the handle its own workspace back.
    check("cublasSetStream", cublas.cublasSetStream(handle, library_stream()));
    if (!memory.empty())
      check("cublasSetWorkspace", cublas.cublasSetWorkspace(handle, memory.data(), memory.size()));
  };
  return {std::move(workspace), {cuda(), allocator(), blas_handles_, make_handle, prepare}};
}

}  // namespace rushlight::gpu::cuda
