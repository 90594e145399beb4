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

/// Replaces the matrices by their vectors, if the plan wants those.
void run_syevd(cusolverDnHandle_t handle, const EighPlan& plan, const Tensor& matrices,
               const Tensor& info) {
  const auto& cusolver = imported<Eigensolver>();
  const std::int64_t n = matrices.size(kRowDim);
  const auto job = plan.vectors.defined() ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
  const cudaDataType type = data_type_of(matrices.dtype());
  const cudaDataType real_type = data_type_of(plan.values.dtype());
  WorkspaceBytes bytes;
  check("cusolverDnXsyevd_bufferSize",
        cusolver.cusolverDnXsyevd_bufferSize(
            handle, nullptr, job, CUBLAS_FILL_MODE_LOWER, n, type, matrices.data_ptr(), n,
            real_type, plan.values.data_ptr(), type, &bytes.device, &bytes.host));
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
}

}  // namespace

void CudaBackend::eigh(const EighPlan& plan) {
  if (!suits_cusolver(plan)) return GpuBackend::eigh(plan);
  const std::int64_t batch = plan.a.size(kBatchDim);
  const std::int64_t n = plan.a.size(kRowDim);
  const Tensor matrices =
      plan.vectors.defined() ? plan.vectors : allocate_by_columns(plan.a, batch, n, n);
  const Tensor roots = allocate_tensor(batch, plan.values.dtype(), device());
  const Tensor info = allocate_tensor(batch, kInt32, device());
  // cuSOLVER then meets no NaN, and nothing near the ends of the range.
  copy_rescaled(*this, {true, plan.values, {}, plan.a}, 0, matrices, roots);
  const auto handle = lease_solver();
  const QueuedWork queued(device(), "library");
  run_syevd(handle.get(), plan, matrices, info);
  undo_rescaling(*this, plan, roots, info);
}

}  // namespace rushlight::gpu::cuda
