#include "gpu/kernels/qr.h"

#include "core/matrices.h"
#include "core/qr_parts.h"
#include "core/queued_work.h"
#include "gpu/cuda/backend.h"
#include "gpu/cuda/cusolver.h"
#include "gpu/cuda/data_type.h"

namespace rushlight::gpu::cuda {
namespace {

struct QrRoutines {
  VendorLibrary library = open_cusolver();
  RUSHLIGHT_IMPORT(cusolverDnXgeqrf_bufferSize);
  RUSHLIGHT_IMPORT(cusolverDnXgeqrf);
};

void factor_member(cusolverDnHandle_t handle, const Tensor& a, const Tensor& tau) {
  const auto& cusolver = imported<QrRoutines>();
  const std::int64_t m = a.size(kRowDim);
  const std::int64_t n = a.size(kColumnDim);
  const cudaDataType type = data_type_of(a.dtype());
  WorkspaceBytes bytes;
  check("cusolverDnXgeqrf_bufferSize",
        cusolver.cusolverDnXgeqrf_bufferSize(handle, nullptr, m, n, type, a.data_ptr(), m, type,
                                             tau.data_ptr(), type, &bytes.device, &bytes.host));
  SolverWorkspace workspace(bytes, a.device());
  const Tensor bad_argument = allocate_tensor(1, kInt32, a.device());
  check("cusolverDnXgeqrf",
        cusolver.cusolverDnXgeqrf(handle, nullptr, m, n, type, a.data_ptr(), m, type,
                                  tau.data_ptr(), type, workspace.device(), bytes.device,
                                  workspace.host(), bytes.host, bad_argument.data_ptr<int>()));
}

/// The shared kernels are the faster while a tile holds wide panels, and they work on a whole batch
/// at once.
bool suits_cusolver(const Tensor& a, const Limits& limits) {
  return a.size(kBatchDim) <= reflectors_in(a) / (tile_height(limits, a.dtype()) * 3 / 4);
}

}  // namespace

void CudaBackend::factor_qr(const QrPlan& plan) {
  if (!suits_cusolver(plan.a, limits())) return gpu::factor_qr(*this, plan);
  factor_qr_by(*this, plan, [&](const Tensor& factors, const Tensor& tau) {
    const auto handle = lease_solver();
    const QueuedWork queued(device(), "library");
    for (std::int64_t i = 0; i < factors.size(kBatchDim); ++i) {
      factor_member(handle.get(), section(factors, kBatchDim, i, i + 1),
                    section(tau, kBatchDim, i, i + 1));
    }
  });
}

}  // namespace rushlight::gpu::cuda
