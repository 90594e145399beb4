#include "core/plans/qr.h"

#include <algorithm>

#include "core/backend.h"
#include "core/fail.h"
#include "core/matrices.h"
#include "generated/qr_parts.h"
#include "ops/matrix_batches.h"
#include "ops/operands.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {
namespace {

/// Matrices with the batch of `like`, stored column after column.
TensorSpec by_columns(const Tensor& like, std::int64_t rows, std::int64_t columns) {
  return matrices_spec(like, rows, columns, /*by_columns=*/true);
}

/// The factors of the reflectors, as [count, reflectors].
Tensor flat_taus(const Tensor& tau) { return alias(tau).resolve_neg().reshape({-1, tau.size(-1)}); }

void check_reflectors(const Tensor& input, Named tau) {
  check_min_rank({"input", input}, 2);
  check_same_dtype_and_device(tau, {"input", input});
  if (tau.tensor.dim() != input.dim() - 1 ||
      leading_sizes(tau.tensor, 1) != leading_sizes(input, 2)) {
    fail<ShapeError>("{} has shape {}; expected a vector for each matrix of input, of shape {}",
                     tau.name, tau.tensor.sizes(), input.sizes());
  }
}

Tensor reflectors_for(const Tensor& input, const Tensor& tau) {
  return section(as_one_batch(input), kColumnDim, 0, tau.size(-1));
}

}  // namespace

std::array<TensorSpec, 2> linalg_qr_meta(const Tensor& A, std::string_view mode) {
  check_min_rank({"A", A}, 2);
  if (mode != "reduced" && mode != "complete" && mode != "r") {
    fail("mode is '{}'; expected 'reduced', 'complete' or 'r'", mode);
  }
  const std::int64_t m = A.size(-2);
  const std::int64_t inner = mode == "complete" ? m : std::min(m, A.size(-1));
  return {mode == "r" ? TensorSpec({0}, A.dtype(), A.device()) : by_columns(A, m, inner),
          by_columns(A, inner, A.size(-1))};
}

void linalg_qr_kernel(const Tensor& Q, const Tensor& R, const Tensor& A, std::string_view mode) {
  if (A.numel() == 0) return fill_identity(Q);
  backend_of(A).factor_qr({.a = as_one_batch(A),
                           .factors = {},
                           .tau = {},
                           .q = mode == "r" ? Tensor() : with_flat_batch(Q, 2),
                           .r = with_flat_batch(R, 2)});
}

std::array<TensorSpec, 2> geqrf_meta(const Tensor& self) {
  check_min_rank({"input", self}, 2);
  DimVector tau_sizes = leading_sizes(self, 2);
  tau_sizes.push_back(std::min(self.size(-2), self.size(-1)));
  return {converting(by_columns(self, self.size(-2), self.size(-1))),
          converting({tau_sizes, self.dtype(), self.device()})};
}

void geqrf_kernel(const Tensor& a, const Tensor& tau, const Tensor& self) {
  backend_of(a).factor_qr({.a = as_one_batch(self),
                           .factors = with_flat_batch(a, 2),
                           .tau = with_flat_batch(tau, 1),
                           .q = {},
                           .r = {}});
}

TensorSpec linalg_householder_product_meta(const Tensor& self, const Tensor& tau) {
  check_reflectors(self, {"tau", tau});
  if (self.size(-2) < self.size(-1)) {
    fail<ShapeError>("input has shape {}; expected no more columns than rows", self.sizes());
  }
  if (tau.size(-1) > self.size(-1)) {
    fail<ShapeError>("tau has shape {}; expected a last size of at most {}, the columns of input",
                     tau.sizes(), self.size(-1));
  }
  return converting(by_columns(self, self.size(-2), self.size(-1)));
}

void linalg_householder_product_kernel(const Tensor& out, const Tensor& self, const Tensor& tau) {
  if (tau.numel() == 0) return fill_identity(out);
  backend_of(out).apply_reflectors({.out = with_flat_batch(out, 2),
                                    .reflectors = reflectors_for(self, tau),
                                    .tau = flat_taus(tau),
                                    .c = {}});
}

Tensor orgqr_composite(const Tensor& self, const Tensor& input2) {
  return linalg::householder_product(self, input2);
}

TensorSpec ormqr_meta(const Tensor& self, const Tensor& input2, const Tensor& input3, bool left,
                      bool /*transpose*/) {
  check_reflectors(self, {"input2", input2});
  check_min_rank({"input3", input3}, 2);
  check_same_dtype_and_device({"input3", input3}, {"input", self});
  const std::int64_t m = self.size(-2);
  if (leading_sizes(input3, 2) != leading_sizes(self, 2) || input3.size(left ? -2 : -1) != m) {
    fail<ShapeError>("input3 has shape {}; expected {} {} and the batch of input, of shape {}",
                     input3.sizes(), m, left ? "rows" : "columns", self.sizes());
  }
  if (input2.size(-1) != std::min(m, self.size(-1))) {
    fail<ShapeError>("input2 has shape {}; expected a last size of {}, as input has shape {}",
                     input2.sizes(), std::min(m, self.size(-1)), self.sizes());
  }
  return by_columns(input3, input3.size(-2), input3.size(-1));
}

void ormqr_kernel(const Tensor& out, const Tensor& self, const Tensor& input2, const Tensor& input3,
                  bool left, bool transpose) {
  if (input2.numel() == 0) return copy_elements(out, input3);
  ReflectorPlan plan = {.out = with_flat_batch(out, 2),
                        .reflectors = reflectors_for(self, input2),
                        .tau = flat_taus(input2),
                        .c = as_one_batch(input3),
                        .adjoint = transpose};
  if (!left) {
    plan = {transposed(plan.out), plan.reflectors.conj(), alias(plan.tau).conj(),
            transposed(plan.c), !transpose};
  }
  backend_of(out).apply_reflectors(plan);
}

}  // namespace rushlight::ops
