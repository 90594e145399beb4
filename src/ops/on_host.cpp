#include "core/plans/on_host.h"

#include <limits>

#include "core/fail.h"
#include "core/modes.h"
#include "generated/on_host_parts.h"
#include "ops/matrix_batches.h"
#include "ops/matrix_checks.h"
#include "ops/operands.h"
#include "ops/transfer.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {
namespace {

/// Where the host writes a dense result, which is the result itself if it is on the CPU.
class HostResult {
 public:
  explicit HostResult(const Tensor& result)
      : result_(result),
        host_(result.is_cpu()
                  ? alias(result)
                  : allocate_tensor(result.sizes(), result.strides(), result.dtype(), kCPU)) {}

  const Tensor& get() const { return host_; }
  Tensor matrices() const { return as_one_batch(host_); }
  Tensor vectors() const { return host_.view({-1, host_.size(-1)}); }

  void deliver() const {
    if (!result_.is_cpu()) transfer(result_, host_);
  }

 private:
  const Tensor& result_;
  Tensor host_;
};

/// A copy on the host, broadcast to that batch, as LAPACK takes it.
Tensor lapack_copy(const Tensor& matrices, IntArrayRef batch) {
  const Tensor source = as_one_batch(alias(matrices).cpu(), batch);
  Tensor copy = allocate(matrices_spec(source.sizes(), source, /*by_columns=*/true));
  copy_elements(copy, source);
  return copy;
}

void check_pivots_fit(const Tensor& pivots, const Tensor& LD) {
  if (kind_of(pivots.dtype()) != NumberKind::Integer)
    fail<DTypeError>("pivots has dtype {}; expected integers", pivots.dtype());
  check_same_device({"pivots", pivots}, {"LD", LD});
  if (pivots.sizes() != leading_sizes(LD, 1)) {
    fail<ShapeError>("pivots has shape {}; expected {}, one for each row of LD", pivots.sizes(),
                     leading_sizes(LD, 1));
  }
}

/// Those beyond int32 stay out of range.
Tensor lapack_pivots(const Tensor& pivots, IntArrayRef shape) {
  constexpr int kLargest = std::numeric_limits<int>::max();
  const Tensor narrow = pivots.cpu().to(kLong).clamp(-kLargest, kLargest).to(kInt);
  return narrow.expand(shape).contiguous().view({-1, shape.back()});
}

TensorSpec eigenvalues_spec(const Tensor& matrices) {
  check_square({"input", matrices});
  return converting({leading_sizes(matrices, 1), to_complex(matrices.dtype()), matrices.device()});
}

/// `vectors` are on the host, or undefined.
void find_eigenvalues(const Tensor& values, const Tensor& vectors, const Tensor& matrices) {
  const IntArrayRef batch = leading_sizes(matrices, 2);
  const HostResult host_values(values);
  const Tensor info = allocate_tensor(batch, kInt, kCPU);
  host::eig({host_values.vectors(), vectors, info.view(-1), lapack_copy(matrices, batch)});
  if (const std::optional<Failure> failure = first_failure(info)) {
    fail<linalg::LinAlgError>("the iteration did not converge{}, where {} eigenvalues are missing",
                              failure->place, failure->info);
  }
  host_values.deliver();
}

}  // namespace

std::array<TensorSpec, 3> linalg_ldl_factor_ex_meta(const Tensor& self, bool /*hermitian*/,
                                                    bool check_errors) {
  check_square({"input", self});
  TensorSpec factors = matrices_spec(self.sizes(), self, /*by_columns=*/true);
  factors.may_fail = check_errors;
  return {factors, TensorSpec(leading_sizes(self, 1), kInt, self.device()), info_spec(self)};
}

void linalg_ldl_factor_ex_kernel(const Tensor& LD, const Tensor& pivots, const Tensor& info,
                                 const Tensor& self, bool hermitian, bool check_errors) {
  if (self.numel() == 0) {
    fill_elements(info, 0);
    return;
  }
  const HostResult host_factors(LD);
  const HostResult host_pivots(pivots);
  const HostResult host_info(info);
  transfer(host_factors.get(), self);
  host::factor_ldl({host_factors.matrices(), host_pivots.vectors(), hermitian},
                   host_info.get().view(-1));
  for (const HostResult* result : {&host_factors, &host_pivots, &host_info}) result->deliver();
  if (!check_errors) return;
  if (const std::optional<Failure> failure = first_failure(host_info.get())) {
    fail<linalg::LinAlgError>(
        "input is singular{}, where pivot {} is zero; expected an invertible matrix",
        failure->place, failure->info);
  }
}

std::tuple<Tensor, Tensor> linalg_ldl_factor_composite(const Tensor& self, bool hermitian) {
  auto [LD, pivots, info] = linalg::ldl_factor_ex(self, hermitian, /*check_errors=*/true);
  return {std::move(LD), std::move(pivots)};
}

Tensor linalg_ldl_solve_composite(const Tensor& LD, const Tensor& pivots, const Tensor& B,
                                  bool hermitian) {
  const DimVector shape = solution_spec({"LD", LD}, {"B", B}).sizes;
  check_pivots_fit(pivots, LD);
  Tensor result = allocate(matrices_spec(shape, B, /*by_columns=*/true));
  if (!needs_kernel(result)) return result;
  const HostResult solutions(result);
  transfer(solutions.get(), alias(B).expand(shape));
  host::solve_ldl({lapack_copy(LD, leading_sizes(result, 2)),
                   lapack_pivots(pivots, leading_sizes(result, 1)), hermitian},
                  solutions.matrices());
  solutions.deliver();
  return result;
}

std::array<TensorSpec, 2> linalg_eig_meta(const Tensor& self) {
  const TensorSpec values = eigenvalues_spec(self);
  TensorSpec vectors = matrices_spec(self.sizes(), self, /*by_columns=*/true);
  vectors.dtype = values.dtype;
  return {values, converting(vectors)};
}

void linalg_eig_kernel(const Tensor& eigenvalues, const Tensor& eigenvectors, const Tensor& self) {
  const HostResult vectors(eigenvectors);
  find_eigenvalues(eigenvalues, vectors.matrices(), self);
  vectors.deliver();
}

Tensor linalg_eigvals_composite(const Tensor& self) {
  // The gradient needs the vectors.
  if (self.requires_grad() && thread_modes.grad_enabled) return std::get<0>(linalg::eig(self));
  Tensor values = allocate(eigenvalues_spec(self));
  if (needs_kernel(values)) find_eigenvalues(values, Tensor(), self);
  return values;
}

}  // namespace rushlight::ops
