#include "gpu/kernels/cholesky.h"

#include "core/matrices.h"
#include "core/queued_work.h"
#include "gpu/cuda/backend.h"
#include "gpu/cuda/cusolver.h"
#include "gpu/cuda/data_type.h"
#include "gpu/kernels/failures.h"

namespace rushlight::gpu::cuda {
namespace {

struct CholeskyRoutines {
  VendorLibrary library = open_cusolver();
  RUSHLIGHT_IMPORT(cusolverDnXpotrf_bufferSize);
  RUSHLIGHT_IMPORT(cusolverDnXpotrf);
};

void factor_in_place(cusolverDnHandle_t handle, const Tensor& matrix, int* info) {
  const auto& cusolver = imported<CholeskyRoutines>();
  const std::int64_t n = matrix.size(kRowDim);
  const cudaDataType type = data_type_of(matrix.dtype());
  WorkspaceBytes bytes;
  check("cusolverDnXpotrf_bufferSize", cusolver.cusolverDnXpotrf_bufferSize(
                                           handle, nullptr, CUBLAS_FILL_MODE_LOWER, n, type,
                                           matrix.data_ptr(), n, type, &bytes.device, &bytes.host));
  SolverWorkspace workspace(bytes, matrix.device());
  check("cusolverDnXpotrf",
        cusolver.cusolverDnXpotrf(handle, nullptr, CUBLAS_FILL_MODE_LOWER, n, type,
                                  matrix.data_ptr(), n, type, workspace.device(), bytes.device,
                                  workspace.host(), bytes.host, info));
}

/// cuSOLVER takes matrices one at a time, while the shared kernels work on the whole batch at once.
bool suits_cusolver(const Tensor& a) {
  const std::int64_t n = a.size(kRowDim);
  return (n > 192 || n * a.element_size() > 1024) && a.size(kBatchDim) <= 1 + n / 1024;
}

}  // namespace

bool CudaBackend::factor_cholesky(const CholeskyPlan& plan) {
  if (!suits_cusolver(plan.a)) return gpu::factor_cholesky(*this, plan);
  return watch_for_failures(*this, plan.checked, [&](std::byte* signal) {
    copy_elements(plan.factor, plan.a);
    const auto handle = lease_solver();
    const QueuedWork queued(device(), "library");
    for (std::int64_t member = 0; member < plan.a.size(kBatchDim); ++member) {
      factor_in_place(handle.get(), section(plan.factor, kBatchDim, member, member + 1),
                      plan.info.data_ptr<int>() + member);
    }
    finish_cholesky(*this, plan, signal);
  });
}

}  // namespace rushlight::gpu::cuda
