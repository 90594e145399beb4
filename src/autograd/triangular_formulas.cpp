#include "autograd/triangular_formulas.h"

namespace rushlight::autograd {
namespace {

/// The gradient of a factor, where `slope @ X.mH` is the opposite of that of the whole matrix. The
/// factor comes in before the two meet, since their product alone may be out of range.
Tensor gradient_of_factor(const Tensor& slope, const Tensor& X, const Tensor& factor, bool upper) {
  // What the other triangle holds must not count, but it stays in the graph, as for a full matrix.
  const Tensor lower = (upper ? factor.mH() : factor).clone();
  lower.detach().tril_();
  const Tensor of_lower =
      -(slope.matmul(X.mH().matmul(lower)) + X.matmul(slope.mH().matmul(lower)));
  return upper ? of_lower.mH() : of_lower;
}

}  // namespace

std::tuple<Tensor, Tensor> solve_triangular_backward(const Tensor& gradient, const Tensor& A,
                                                     const Tensor& X, bool upper, bool left,
                                                     bool unitriangular, bool wants_A) {
  const Tensor of_B = linalg::solve_triangular(A.mH(), gradient, !upper, left, unitriangular);
  if (!wants_A) return {Tensor(), of_B};
  const Tensor whole = left ? (-of_B).matmul(X.mH()) : X.mH().matmul(-of_B);
  const int margin = unitriangular ? 1 : 0;
  return {upper ? whole.triu(margin) : whole.tril(-margin), of_B};
}

// Murray, "Differentiation of the Cholesky decomposition", 2016.
Tensor cholesky_backward(const Tensor& gradient, const Tensor& factor, bool upper) {
  const Tensor lower = upper ? factor.mH() : factor;
  const Tensor inner = lower.mH().matmul((upper ? gradient.mH() : gradient).tril()) * 0.5;
  const Tensor hermitian = inner.tril() + inner.tril(-1).mH();
  return linalg::solve_triangular(
      lower, linalg::solve_triangular(lower.mH(), hermitian, /*upper=*/true), /*upper=*/false,
      /*left=*/false);
}

std::tuple<Tensor, Tensor> cholesky_solve_backward(const Tensor& gradient, const Tensor& factor,
                                                   const Tensor& X, bool upper, bool wants_factor) {
  const Tensor of_B = gradient.cholesky_solve(factor, upper);
  return {of_B, wants_factor ? gradient_of_factor(of_B, X, factor, upper) : Tensor()};
}

Tensor cholesky_inverse_backward(const Tensor& gradient, const Tensor& factor,
                                 const Tensor& inverse, bool upper) {
  return gradient_of_factor(inverse.matmul(gradient), inverse, factor, upper);
}

}  // namespace rushlight::autograd
