#include "gpu/kernels/lu.h"

#include "core/queued_work.h"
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

/// cuSOLVER's LU can drop a NaN and give plausible factors. Adding 0 @ a to each of their rows
/// changes nothing if `a` is finite, and otherwise fills a column with NaN.
void spread_nan(GpuBackend& backend, const Tensor& a, const Tensor& factors) {
  const Tensor zero = allocate_tensor(1, a.dtype(), a.device());
  fill_elements(zero, 0);
  const Tensor zeros = restride(zero, {1, 1, a.size(kRowDim)}, {0, 0, 0}, 0);
  const Tensor marks = allocate_tensor({1, 1, a.size(kColumnDim)}, a.dtype(), a.device());
  gpu::matrix_product(backend, {.out = marks, .a = zeros, .b = a, .bias = {}});
  const Tensor columns = transposed(factors);
  gpu::matrix_product(
      backend, {.out = columns, .a = transposed(marks), .b = zeros, .bias = columns, .beta = 1});
}

/// Of one matrix.
class VendorLu {
 public:
  VendorLu(GpuBackend& backend, cusolverDnHandle_t handle, const LuPlan& plan)
      : backend_(backend),
        handle_(handle),
        plan_(plan),
        type_(data_type_of(plan.a.dtype())),
        factors_(plan.factors.defined() ? plan.factors : column_major_copy(plan.a)),
        pivots_(allocate_tensor({1, plan.steps()}, kInt64, plan.a.device())),
        unread_info_(allocate_tensor(1, kInt32, plan.a.device())) {}

  void run() const {
    if (plan_.factors.defined()) copy_elements(factors_, plan_.a);
    factor();
    spread_nan(backend_, plan_.a, factors_);
    if (plan_.x.defined()) return solve();
    const Tensor pivots = plan_.pivots.defined()
                              ? plan_.pivots
                              : allocate_tensor(pivots_.sizes(), kInt32, pivots_.device());
    copy_elements(pivots, pivots_);
    if (plan_.determinant.defined()) multiply_pivots(backend_, plan_, factors_, pivots);
  }

 private:
  void factor() const {
    const auto& cusolver = imported<LuRoutines>();
    const std::int64_t m = plan_.rows();
    const std::int64_t n = plan_.columns();
    WorkspaceBytes bytes;
    check("cusolverDnXgetrf_bufferSize",
          cusolver.cusolverDnXgetrf_bufferSize(handle_, nullptr, m, n, type_, factors_.data_ptr(),
                                               m, type_, &bytes.device, &bytes.host));
    SolverWorkspace workspace(bytes, factors_.device());
    const Tensor& info = plan_.info.defined() ? plan_.info : unread_info_;
    check("cusolverDnXgetrf",
          cusolver.cusolverDnXgetrf(handle_, nullptr, m, n, type_, factors_.data_ptr(), m,
                                    pivots_.data_ptr<std::int64_t>(), type_, workspace.device(),
                                    bytes.device, workspace.host(), bytes.host,
                                    info.data_ptr<int>()));
  }

  void solve() const {
    const bool in_place = plan_.goal == LuGoal::Inverse;
    const Tensor sides = in_place ? plan_.x : column_major_copy(plan_.b);
    if (in_place) plan_.copy_right_sides(sides);
    const std::int64_t n = plan_.rows();
    check("cusolverDnXgetrs", imported<LuRoutines>().cusolverDnXgetrs(
                                  handle_, nullptr, CUBLAS_OP_N, n, plan_.right_sides(), type_,
                                  factors_.data_ptr(), n, pivots_.data_ptr<std::int64_t>(), type_,
                                  sides.data_ptr(), n, unread_info_.data_ptr<int>()));
    if (!in_place) copy_elements(plan_.x, sides);
  }

  GpuBackend& backend_;
  cusolverDnHandle_t handle_;
  const LuPlan& plan_;
  cudaDataType type_;
  Tensor factors_;
  Tensor pivots_;
  Tensor unread_info_;
};

/// cuSOLVER is the faster on one matrix whose columns are so long that our panels are narrow. But
/// it takes them one at a time, while the shared kernels work on the whole batch at once.
bool suits_cusolver(const LuPlan& plan) {
  constexpr std::int64_t kLongColumnBytes = 8192;
  const std::int64_t bytes = plan.rows() * plan.a.element_size();
  if (!plan.pivoting || bytes <= kLongColumnBytes) return false;
  return bytes > 4 * kLongColumnBytes || plan.batch() <= bytes / kLongColumnBytes;
}

}  // namespace

bool CudaBackend::factor_lu(const LuPlan& plan) {
  if (!suits_cusolver(plan)) return gpu::factor_lu(*this, plan);
  const auto handle = lease_solver();
  const QueuedWork queued(device(), "library");
  for (std::int64_t member = 0; member < plan.batch(); ++member) {
    const LuPlan own = plan.members(member, member + 1);
    VendorLu(*this, handle.get(), own).run();
  }
  return true;
}

}  // namespace rushlight::gpu::cuda
