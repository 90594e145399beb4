#include "autograd/least_squares_formulas.h"

#include <cmath>

namespace rushlight::autograd {
namespace {

/// The largest magnitude in each matrix, or 1 if that is zero. The inverse times its adjoint can
/// leave the range although the gradient does not, so this much is moved to another factor.
Tensor scale_of(const Tensor& inverse) {
  if (inverse.numel() == 0) return ones({}, inverse.options());
  const Tensor largest = linalg::vector_norm(inverse.detach(), INFINITY, {-2, -1}, true);
  return largest + (largest == 0);
}

}  // namespace

Tensor pinv_backward(const Tensor& gradient, const Tensor& A, const Tensor& inverse) {
  if (A.size(-2) < A.size(-1)) return pinv_backward(gradient.mH(), A.mH(), inverse.mH()).mH();
  // Every square matrix here has the shorter side.
  const Tensor scale = scale_of(inverse);
  const Tensor mixed = inverse.matmul(gradient.mH());
  const Tensor beside_range = (gradient.mH() - A.matmul(mixed)) * scale;
  const Tensor beside_rows = mixed - mixed.matmul(inverse.matmul(A));
  return inverse.mH().matmul(beside_rows - mixed.mH()) +
         beside_range.matmul((inverse / scale).matmul(inverse.mH()));
}

std::tuple<Tensor, Tensor> lstsq_backward(const Tensor& gradient, const Tensor& A, const Tensor& B,
                                          const Tensor& X, const Tensor& inverse, bool wants_A) {
  const Tensor of_B = inverse.mH().matmul(gradient);
  if (!wants_A) return {Tensor(), of_B};
  const Tensor scale = scale_of(inverse);
  const Tensor residuals = (B - A.matmul(X)) * scale;
  const Tensor beside_rows = gradient - A.mH().matmul(of_B);
  const Tensor through_residuals = residuals.matmul(inverse.matmul(of_B / scale).mH());
  return {through_residuals - of_B.matmul(X.mH()) + inverse.mH().matmul(X).matmul(beside_rows.mH()),
          of_B};
}

Tensor full_rank_pinv(const Tensor& A) {
  if (A.size(-2) < A.size(-1)) return full_rank_pinv(A.mH()).mH();
  const auto [Q, R] = linalg::qr(A);
  return linalg::solve_triangular(R, Q.mH(), /*upper=*/true);
}

}  // namespace rushlight::autograd
