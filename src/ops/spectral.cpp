#include "core/plans/spectral.h"

#include <algorithm>

#include "core/backend.h"
#include "core/fail.h"
#include "core/matrices.h"
#include "generated/spectral_parts.h"
#include "ops/deferred.h"
#include "ops/matrix_batches.h"
#include "ops/matrix_checks.h"
#include "ops/operands.h"
#include "rushlight/autograd.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

bool is_upper(std::string_view triangle) {
  if (triangle == "L" || triangle == "l") return false;
  if (triangle == "U" || triangle == "u") return true;
  fail("UPLO is '{}'; expected 'L' or 'U'", triangle);
}

void check_driver(const Tensor& A, std::optional<std::string_view> driver) {
  if (!driver) return;
  if (A.is_cpu()) fail("driver is '{}'; expected None for a tensor on the CPU", *driver);
  if (driver != "gesvd" && driver != "gesvdj" && driver != "gesvda") {
    fail("driver is '{}'; expected None, 'gesvd', 'gesvdj' or 'gesvda'", *driver);
  }
}

TensorSpec values_spec(const Tensor& a) {
  const DimVector shape = joined(leading_sizes(a, 2), std::min(a.size(-2), a.size(-1)));
  return converting({shape, to_real(a.dtype()), a.device()});
}

/// The vectors of a dense result that follow each other in memory, as columns.
Tensor flat_vectors(const Tensor& result, std::int64_t length, std::int64_t count) {
  if (!result.defined()) return result;
  return restride(result, {result.numel() / (length * count), length, count},
                  {length * count, 1, length}, result.storage_offset());
}

void run_eigh(const Tensor& values, const Tensor& vectors, const Tensor& self,
              std::string_view triangle) {
  const Tensor a = as_one_batch(self);
  const std::int64_t n = a.size(kRowDim);
  backend_of(a).eigh({.values = with_flat_batch(values, 1),
                      .vectors = flat_vectors(vectors, n, n),
                      .a = is_upper(triangle) ? transposed(a).conj() : a});
}

void run_svd(const Tensor& U, const Tensor& S, const Tensor& Vh, const Tensor& A) {
  SvdPlan plan{.values = with_flat_batch(S, 1), .left = {}, .right = {}, .a = as_one_batch(A)};
  if (U.defined()) {
    plan.left = flat_vectors(U, U.size(-2), U.size(-1));
    plan.right = flat_vectors(Vh, Vh.size(-1), Vh.size(-2));
  }
  if (A.size(-2) < A.size(-1)) {
    plan.a = transposed(plan.a);
    std::swap(plan.left, plan.right);
  }
  backend_of(A).svd(plan);
}

bool needs_gradient(const Tensor& a) { return GradMode::is_enabled() && a.requires_grad(); }

}  // namespace

TensorSpec eigvalsh_meta(const Tensor& self, std::string_view UPLO) {
  check_square({"input", self});
  is_upper(UPLO);
  return values_spec(self);
}

void eigvalsh_kernel(const Tensor& out, const Tensor& self, std::string_view UPLO) {
  run_eigh(out, {}, self, UPLO);
}

std::array<TensorSpec, 2> linalg_eigh_meta(const Tensor& self, std::string_view UPLO) {
  return {eigvalsh_meta(self, UPLO),
          converting(matrices_spec(self, self.size(-1), self.size(-1), /*by_columns=*/true))};
}

void linalg_eigh_kernel(const Tensor& eigenvalues, const Tensor& eigenvectors, const Tensor& self,
                        std::string_view UPLO) {
  run_eigh(eigenvalues, eigenvectors, self, UPLO);
}

Tensor linalg_eigvalsh_composite(const Tensor& self, std::string_view UPLO) {
  return needs_gradient(self) ? std::get<0>(linalg::eigh(self, UPLO)) : _eigvalsh(self, UPLO);
}

TensorSpec svdvals_meta(const Tensor& A, std::optional<std::string_view> driver) {
  check_matrices({"A", A});
  check_driver(A, driver);
  return values_spec(A);
}

void svdvals_kernel(const Tensor& out, const Tensor& A, std::optional<std::string_view>) {
  run_svd({}, out, {}, A);
}

std::array<TensorSpec, 3> linalg_svd_meta(const Tensor& A, bool full_matrices,
                                          std::optional<std::string_view> driver) {
  const TensorSpec values = svdvals_meta(A, driver);
  const std::int64_t m = A.size(-2);
  const std::int64_t n = A.size(-1);
  const std::int64_t k = std::min(m, n);
  return {converting(matrices_spec(A, m, full_matrices ? m : k, /*by_columns=*/true)), values,
          converting(matrices_spec(A, full_matrices ? n : k, n, /*by_columns=*/false))};
}

void linalg_svd_kernel(const Tensor& U, const Tensor& S, const Tensor& Vh, const Tensor& A,
                       bool /*full_matrices*/, std::optional<std::string_view> /*driver*/) {
  if (A.numel() > 0) return run_svd(U, S, Vh, A);
  fill_identity(U.numel() > 0 ? U : Vh);
}

Tensor linalg_svdvals_composite(const Tensor& A, std::optional<std::string_view> driver) {
  return needs_gradient(A) ? std::get<1>(linalg::svd(A, /*full_matrices=*/false, driver))
                           : _svdvals(A, driver);
}

std::tuple<Tensor, Tensor, Tensor> svd_composite(const Tensor& self, bool some, bool compute_uv) {
  check_matrices({"input", self});
  if (compute_uv) {
    const auto [U, S, Vh] = linalg::svd(self, /*full_matrices=*/!some);
    return {U, S, Vh.mH()};
  }
  const auto square = [&](std::int64_t n) {
    return zeros(joined(leading_sizes(self, 2), {n, n}), self.options());
  };
  return {square(self.size(-2)), linalg::svdvals(self), square(self.size(-1))};
}

Tensor free_of_phase_composite(const Tensor& turns) {
  if (!turns.is_complex() || turns.numel() == 0) return turns;
  const Tensor sizes = turns.detach().abs();
  fail_if_any(sizes.diagonal(0, -2, -1) > (sizes.amax(-2) + 1) * 1e-2, [](Fault) {
    fail(
        "the loss depends on the phase of a complex eigenvector or singular vector, which is "
        "arbitrary; expected a loss that is the same for every phase");
  });
  return turns;
}

}  // namespace rushlight::ops
