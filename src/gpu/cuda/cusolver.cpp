#include "gpu/cuda/cusolver.h"

#include "core/fail.h"
#include "core/tensors.h"
#include "gpu/cuda/backend.h"

namespace rushlight::gpu::cuda {
namespace {

struct Cusolver {
  VendorLibrary library = open_cusolver();
  RUSHLIGHT_IMPORT(cusolverDnCreate);
  RUSHLIGHT_IMPORT(cusolverDnDestroy);
  RUSHLIGHT_IMPORT(cusolverDnSetStream);
};

VendorHandle<cusolverDnContext> make_handle() {
  cusolverDnHandle_t raw = nullptr;
  check("cusolverDnCreate", imported<Cusolver>().cusolverDnCreate(&raw));
  return {raw,
          [](cusolverDnHandle_t made) noexcept { imported<Cusolver>().cusolverDnDestroy(made); }};
}

}  // namespace

VendorLibrary open_cusolver() { return {"cusolver", {.cuda12 = 11, .cuda13 = 12}}; }

void check(const char* call, cusolverStatus_t status) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  if (status == CUSOLVER_STATUS_ALLOC_FAILED) fail<OutOfMemoryError>("{} ran out of memory", call);
  fail<DeviceError>("{} failed with status {}", call, static_cast<int>(status));
}

SolverWorkspace::SolverWorkspace(WorkspaceBytes bytes, Device device)
    : device_(allocate_tensor(static_cast<std::int64_t>(bytes.device), kUInt8, device)),
      host_(bytes.host) {}

VendorLease<cusolverDnContext> CudaBackend::lease_solver() {
  return {cuda(), allocator(), solver_handles_, make_handle, [&](cusolverDnHandle_t handle) {
            check("cusolverDnSetStream",
                  imported<Cusolver>().cusolverDnSetStream(handle, cuda().stream(stream())));
          }};
}

}  // namespace rushlight::gpu::cuda
