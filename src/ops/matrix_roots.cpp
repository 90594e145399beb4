#include "core/fail.h"
#include "generated/matrix_roots_parts.h"
#include "ops/matrix_checks.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

/// V diag(values) V^H, Hermitian to the last bit.
Tensor with_eigenvalues(const Tensor& V, const Tensor& values) {
  const Tensor half = (V * (values * 0.5).unsqueeze(-2)).matmul(V.mH());
  return half + half.mH();
}

}  // namespace

Tensor linalg_matrix_sqrth_composite(const Tensor& self) {
  check_square({"input", self});
  if (self.numel() == 0) return empty(self.sizes(), self.options());
  const auto [values, vectors] = linalg::eigh(self);
  const double rounding = 8 * static_cast<double>(self.size(-1)) * epsilon_of(self.dtype());
  const Tensor lowest = values.narrow(-1, -1, 1) * -rounding;
  return with_eigenvalues(vectors, where(values < lowest, values, values.clamp_min(0)).sqrt());
}

std::tuple<Tensor, Tensor> linalg_polar_composite(const Tensor& A) {
  check_matrices({"A", A});
  if (A.size(-2) < A.size(-1)) {
    fail<ShapeError>("A has shape {}; expected no more columns than rows", A.sizes());
  }
  const auto [U, values, Vh] = linalg::svd(A, /*full_matrices=*/false);
  return {U.matmul(Vh), with_eigenvalues(Vh.mH(), values)};
}

Tensor solve_lyapunov_composite(const Tensor& H, const Tensor& B) {
  const auto [values, V] = linalg::eigh(H);
  const Tensor turned = V.mH().matmul(B).matmul(V);
  return V.matmul(turned / (values.unsqueeze(-1) + values.unsqueeze(-2))).matmul(V.mH());
}

}  // namespace rushlight::ops
