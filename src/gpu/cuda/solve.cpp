#include "gpu/kernels/solve.h"

#include "core/matrices.h"
#include "gpu/cuda/backend.h"
#include "gpu/cuda/cusolver.h"
#include "gpu/cuda/data_type.h"
#include "gpu/kernels/matrix_product.h"

namespace rushlight::gpu::cuda {
namespace {

struct LuRoutines {
  VendorLibrary library = open_cusolver();
  RUSHLIGHT_IMPORT(cusolverDnXgetrf_bufferSize);
  RUSHLIGHT_IMPORT(cusolverDnXgetrf);
  RUSHLIGHT_IMPORT(cusolverDnXgetrs);
};

/// cuSOLVER's LU can drop a NaN and give a plausible solution. Adding a @ 0 to b changes nothing if
/// `a` is finite, and otherwise carries NaN into the solution. Both are column-major.
void spread_nan(GpuBackend& backend, const Tensor& a, const Tensor& b) {
  const std::int64_t n = b.size(kRowDim);
  const Tensor zero = allocate_tensor(1, a.dtype(), a.device());
  fill_elements(zero, 0);
  const auto zeros = [&](std::int64_t rows, std::int64_t columns) {
    return restride(zero, {1, rows, columns}, {0, 0, 0}, 0);
  };
  const Tensor marks = allocate_tensor({1, 1, n}, a.dtype(), a.device());
  gpu::matrix_product(backend, {.out = marks, .a = zeros(1, n), .b = transposed(a), .bias = {}});
  const Tensor sides = transposed(b);
  gpu::matrix_product(
      backend,
      {.out = sides, .a = zeros(b.size(kColumnDim), 1), .b = marks, .bias = sides, .beta = 1});
}

void solve_member(GpuBackend& backend, cusolverDnHandle_t handle, const LinearSystems& systems,
                  std::int64_t member) {
  const auto& cusolver = imported<LuRoutines>();
  const auto own = [&](const Tensor& batch) {
    return section(batch, kBatchDim, member, member + 1);
  };
  const Tensor a = column_major_copy(own(systems.a));
  const Tensor b = column_major_copy(own(systems.b));
  const std::int64_t n = b.size(kRowDim);
  const cudaDataType type = data_type_of(a.dtype());
  spread_nan(backend, a, b);

  WorkspaceBytes bytes;
  check("cusolverDnXgetrf_bufferSize",
        cusolver.cusolverDnXgetrf_bufferSize(handle, nullptr, n, n, type, a.data_ptr(), n, type,
                                             &bytes.device, &bytes.host));
  SolverWorkspace workspace(bytes, a.device());
  const Tensor pivots = allocate_tensor(n, kInt64, a.device());
  const Tensor bad_argument = allocate_tensor(1, kInt32, a.device());

  check("cusolverDnXgetrf",
        cusolver.cusolverDnXgetrf(handle, nullptr, n, n, type, a.data_ptr(), n,
                                  pivots.data_ptr<std::int64_t>(), type, workspace.device(),
                                  bytes.device, workspace.host(), bytes.host,
                                  systems.info.data_ptr<int>() + member));
  check("cusolverDnXgetrs",
        cusolver.cusolverDnXgetrs(handle, nullptr, CUBLAS_OP_N, n, b.size(kColumnDim), type,
                                  a.data_ptr(), n, pivots.data_ptr<std::int64_t>(), type,
                                  b.data_ptr(), n, bad_argument.data_ptr<int>()));
  copy_elements(own(systems.x), b);
}

/// cuSOLVER is the faster on one matrix, the more so the larger it is. But it takes them one at a
/// time, while the shared kernels work on the whole batch at once.
bool suits_cusolver(const LinearSystems& systems, const Limits& limits) {
  if (suits_teams(systems, limits)) return false;
  const std::int64_t n = systems.x.size(kRowDim);
  return n > 4096 || systems.x.size(kBatchDim) <= 1 + n / 1024;
}

}  // namespace

bool CudaBackend::solve(const LinearSystems& systems) {
  if (!suits_cusolver(systems, limits())) return gpu::solve(*this, systems);
  const auto handle = lease_solver();
  for (std::int64_t member = 0; member < systems.x.size(kBatchDim); ++member) {
    solve_member(*this, handle.get(), systems, member);
  }
  return true;
}

}  // namespace rushlight::gpu::cuda
