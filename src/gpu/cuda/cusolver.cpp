#include <cusolverDn.h>

#include <vector>

#include "core/fail.h"
#include "core/matrices.h"
#include "gpu/cuda/linear_algebra.h"
#include "gpu/cuda/vendor_library.h"
#include "gpu/kernels/matrix_product.h"
#include "gpu/kernels/solve.h"

namespace rushlight::gpu::cuda {
namespace {

struct Cusolver {
  VendorLibrary library{"cusolver", {.cuda12 = 11, .cuda13 = 12}};
  RUSHLIGHT_IMPORT(cusolverDnCreate);
  RUSHLIGHT_IMPORT(cusolverDnDestroy);
  RUSHLIGHT_IMPORT(cusolverDnSetStream);
  RUSHLIGHT_IMPORT(cusolverDnXgetrf_bufferSize);
  RUSHLIGHT_IMPORT(cusolverDnXgetrf);
  RUSHLIGHT_IMPORT(cusolverDnXgetrs);
};

void check(const char* call, cusolverStatus_t status) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  if (status == CUSOLVER_STATUS_ALLOC_FAILED) fail<OutOfMemoryError>("{} ran out of memory", call);
  fail<DeviceError>("{} failed with status {}", call, static_cast<int>(status));
}

cudaDataType data_type_of(ScalarType dtype) {
  if (is_complex(dtype)) return dtype == kComplexFloat ? CUDA_C_32F : CUDA_C_64F;
  return dtype == kFloat ? CUDA_R_32F : CUDA_R_64F;
}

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
  const auto& cusolver = imported<Cusolver>();
  const auto own = [&](const Tensor& batch) {
    return section(batch, kBatchDim, member, member + 1);
  };
  const Tensor a = column_major_copy(own(systems.a));
  const Tensor b = column_major_copy(own(systems.b));
  const std::int64_t n = b.size(kRowDim);
  const cudaDataType type = data_type_of(a.dtype());
  spread_nan(backend, a, b);

  std::size_t device_bytes = 0;
  std::size_t host_bytes = 0;
  check("cusolverDnXgetrf_bufferSize",
        cusolver.cusolverDnXgetrf_bufferSize(handle, nullptr, n, n, type, a.data_ptr(), n, type,
                                             &device_bytes, &host_bytes));
  const Tensor workspace =
      allocate_tensor(static_cast<std::int64_t>(device_bytes), kUInt8, a.device());
  std::vector<std::byte> host_workspace(host_bytes);
  const Tensor pivots = allocate_tensor(n, kInt64, a.device());
  const Tensor bad_argument = allocate_tensor(1, kInt32, a.device());

  check("cusolverDnXgetrf",
        cusolver.cusolverDnXgetrf(handle, nullptr, n, n, type, a.data_ptr(), n,
                                  pivots.data_ptr<std::int64_t>(), type, workspace.data_ptr(),
                                  device_bytes, host_workspace.data(), host_bytes,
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

void LinearAlgebra::Destroy::operator()(cusolverDnContext* handle) const noexcept {
  imported<Cusolver>().cusolverDnDestroy(handle);
}

bool LinearAlgebra::solve(const LinearSystems& systems) {
  if (!suits_cusolver(systems, backend_.limits())) return gpu::solve(backend_, systems);
  const auto& cusolver = imported<Cusolver>();
  const auto context = runtime_.enter();
  const auto handle = solver_handles_.lease([&] {
    cusolverDnHandle_t raw = nullptr;
    check("cusolverDnCreate", cusolver.cusolverDnCreate(&raw));
    return SolverHandle(raw);
  });
  check("cusolverDnSetStream",
        cusolver.cusolverDnSetStream(handle->get(), runtime_.stream(backend_.stream())));
  for (std::int64_t member = 0; member < systems.x.size(kBatchDim); ++member) {
    solve_member(backend_, handle->get(), systems, member);
  }
  return true;
}

}  // namespace rushlight::gpu::cuda
