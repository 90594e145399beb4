#include "core/matrices.h"
#include "core/qr_parts.h"
#include "core/queued_work.h"
#include "gpu/cuda/backend.h"
#include "gpu/cuda/cusolver.h"
#include "gpu/cuda/data_type.h"
#include "gpu/kernels/spectral.h"

namespace rushlight::gpu::cuda {
namespace {

struct Eigensolver {
  VendorLibrary library = open_cusolver();
  RUSHLIGHT_IMPORT(cusolverDnXsyevd_bufferSize);
  RUSHLIGHT_IMPORT(cusolverDnXsyevd);
};

/// cuSOLVER is the faster on one large matrix. But it takes them one at a time, while the shared
/// kernels work on the whole batch at once.
bool suits_cusolver(const EighPlan& plan) {
  const std::int64_t n = plan.a.size(kRowDim);
  return n > 2500 || (n > 200 && plan.a.size(kBatchDim) == 1);
}

/// Replaces the matrices by their vectors, if the plan wants those. Returns false if cuSOLVER
/// refuses their order, as it does from about 23,000 on, where its workspace outgrows 32 bits.
bool run_syevd(cusolverDnHandle_t handle, const EighPlan& plan, const Tensor& matrices,
               const Tensor& info) {
  const auto& cusolver = imported<Eigensolver>();
  const std::int64_t n = matrices.size(kRowDim);
  const auto job = plan.vectors.defined() ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
  const cudaDataType type = data_type_of(matrices.dtype());
  const cudaDataType real_type = data_type_of(plan.values.dtype());
  WorkspaceBytes bytes;
  const cusolverStatus_t status = cusolver.cusolverDnXsyevd_bufferSize(
      handle, nullptr, job, CUBLAS_FILL_MODE_LOWER, n, type, matrices.data_ptr(), n, real_type,
      plan.values.data_ptr(), type, &bytes.device, &bytes.host);
  if (status == CUSOLVER_STATUS_INVALID_VALUE) return false;
  check("cusolverDnXsyevd_bufferSize", status);
  SolverWorkspace workspace(bytes, matrices.device());
  for (std::int64_t member = 0; member < matrices.size(kBatchDim); ++member) {
    const auto own = [&](const Tensor& batch) {
      return section(batch, kBatchDim, member, member + 1).data_ptr();
    };
    check("cusolverDnXsyevd",
          cusolver.cusolverDnXsyevd(handle, nullptr, job, CUBLAS_FILL_MODE_LOWER, n, type,
                                    own(matrices), n, real_type, own(plan.values), type,
                                    workspace.device(), bytes.device, workspace.host(), bytes.host,
                                    info.data_ptr<int>() + member));
  }
  return true;
}

bool eigh_with_cusolver(CudaBackend& backend, const EighPlan& plan) {
  const std::int64_t batch = plan.a.size(kBatchDim);
  const std::int64_t n = plan.a.size(kRowDim);
  const Tensor matrices =
      plan.vectors.defined() ? plan.vectors : allocate_by_columns(plan.a, batch, n, n);
  const Tensor roots = allocate_tensor(batch, plan.values.dtype(), backend.device());
  const Tensor info = allocate_tensor(batch, kInt32, backend.device());
  // cuSOLVER then meets no NaN, and nothing near the ends of the range.
  copy_rescaled(backend, {true, plan.values, {}, plan.a}, 0, matrices, roots);
  const auto handle = backend.lease_solver();
  const QueuedWork queued(backend.device(), "library");
  if (!run_syevd(handle.get(), plan, matrices, info)) return false;
  undo_rescaling(backend, plan, roots, info);
  return true;
}

}  // namespace

void CudaBackend::eigh(const EighPlan& plan) {
  if (!suits_cusolver(plan) || !eigh_with_cusolver(*this, plan)) GpuBackend::eigh(plan);
}

}  // namespace rushlight::gpu::cuda
