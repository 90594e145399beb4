#include "autograd/lu_formulas.h"

#include <algorithm>
#include <limits>

#include "autograd/reductions_formulas.h"

namespace rushlight::autograd {
namespace {

Tensor solve_with_ones_on_diagonal(const Tensor& triangle, const Tensor& B, bool upper) {
  return linalg::solve_triangular(triangle, B, upper, /*left=*/true, /*unitriangular=*/true);
}

Tensor as_matrices(const Tensor& numbers) { return numbers.unsqueeze(-1).unsqueeze(-1); }

/// With A = P L D V, where V has ones on its diagonal, this is det(P) V^-1 adj(D) L^-1 P^T
/// (Stewart, "On the adjugate matrix", 1998). It passes through neither the determinant nor the
/// inverse. A zero pivot is raised to a rounding error of its row.
Tensor adjugate_from_lu(const Tensor& LU, const Tensor& pivots) {
  const double epsilon = to_real(LU.dtype()) == kFloat ? std::numeric_limits<float>::epsilon()
                                                       : std::numeric_limits<double>::epsilon();
  const Tensor U = LU.triu();
  const Tensor diagonal = LU.diagonal(0, -2, -1);
  const Tensor D = where(diagonal == 0, U.detach().abs().amax(-1) * epsilon, diagonal);
  const Tensor V = U / where(D == 0, 1, D).unsqueeze(-1);

  const Tensor exchanges =
      (pivots != arange(1, LU.size(-1) + 1, 1, pivots.options())).sum(-1, true);
  const Tensor scales = product_of_others(D, -1) * (1 - 2 * exchanges.remainder(2));
  const Tensor P = std::get<0>(lu_unpack(LU, pivots, /*unpack_data=*/false));
  const Tensor right = scales.unsqueeze(-1) * solve_with_ones_on_diagonal(LU, P.mT(), false);
  return solve_with_ones_on_diagonal(V, right, true);
}

Tensor adjugate_from_svd(const Tensor& A) {
  const auto [U, S, Vh] = linalg::svd(A);
  // The slope of a quotient, as in `product_of_others`, would cancel at a value that is nearly
  // zero.
  const Tensor own = eye(A.size(-1), A.options().dtype(kBool));
  const Tensor others = where(own, 1, S.unsqueeze(-2)).prod(-1);
  const Tensor scales = others * (U.det() * Vh.det()).unsqueeze(-1);
  return Vh.mH().matmul(scales.unsqueeze(-1) * U.mH());
}

/// The factors of a singular matrix have no derivative, so if one may be wanted such members go
/// through the SVD. Each way gets a harmless matrix where it is not taken.
Tensor adjugate(const Tensor& A) {
  const auto [LU, pivots, info] = linalg::lu_factor_ex(A);
  if (!LU.requires_grad() || A.is_meta() || !info.any().item<bool>()) {
    return adjugate_from_lu(LU, pivots);
  }
  const Tensor singular = as_matrices(info != 0);
  const Tensor harmless = arange(1, A.size(-1) + 1, 1, info.options()).to(A.dtype()).diag();
  return where(singular, adjugate_from_svd(where(singular, A, harmless)),
               adjugate(where(singular, harmless, A)));
}

}  // namespace

/// The square where L and U meet is (L U)' = L' U + L U', in which L^-1 L' is strictly lower and
/// U' U^-1 upper. What lies below or beside it is a triangular solve with one of the two.
Tensor lu_factor_backward(const Tensor& gradient, const Tensor& LU, const Tensor& pivots) {
  const std::int64_t m = LU.size(-2);
  const std::int64_t n = LU.size(-1);
  const std::int64_t k = std::min(m, n);
  const auto square_of = [&](const Tensor& X) { return X.narrow(-2, 0, k).narrow(-1, 0, k); };
  const auto rest_of = [&](const Tensor& X) { return X.slice(m > n ? -2 : -1, k); };
  const Tensor adjoint = square_of(LU).mH();
  const auto over_L = [&](const Tensor& X) {
    return solve_with_ones_on_diagonal(adjoint, X, true);
  };
  const auto over_U = [&](const Tensor& X) {
    return linalg::solve_triangular(adjoint, X, /*upper=*/false, /*left=*/false);
  };

  const Tensor of_L = square_of(gradient).tril(-1);
  Tensor lower = of_L + adjoint.triu(1).matmul(of_L);
  Tensor upper = square_of(gradient).triu().matmul(adjoint.tril());
  if (m < n) lower = lower - rest_of(gradient).matmul(rest_of(LU).mH());
  if (m > n) upper = upper - rest_of(LU).mH().matmul(rest_of(gradient));
  const Tensor core = lower.tril(-1) + upper.triu();
  const Tensor permuted = m > n ? over_U(cat({over_L(core), rest_of(gradient)}, -2))
                                : over_L(cat({over_U(core), rest_of(gradient)}, -1));
  return permuted.gather(-2, _row_order(pivots, m, true).unsqueeze(-1).expand(LU.sizes()));
}

std::tuple<Tensor, Tensor> solve_backward(const Tensor& gradient, const Tensor& A, const Tensor& X,
                                          bool left, bool wants_A) {
  const bool vectors = X.dim() < A.dim();
  const auto as_columns = [vectors](const Tensor& side) {
    return vectors ? side.unsqueeze(-1) : side;
  };
  const Tensor of_B = std::get<0>(linalg::solve_ex(A.mH(), as_columns(gradient), left));
  Tensor of_A;
  if (wants_A) of_A = -(left ? of_B.matmul(as_columns(X).mH()) : X.mH().matmul(of_B));
  return {of_A, vectors ? of_B.squeeze(-1) : of_B};
}

Tensor det_backward(const Tensor& gradient, const Tensor& A) {
  if (A.numel() == 0) return zeros_like(A);
  return as_matrices(gradient) * adjugate(A).mH();
}

/// The two results are the parts of log(det(A)), whose gradient is the inverse's adjoint.
Tensor slogdet_backward(const Tensor& of_sign, const Tensor& of_logarithm, const Tensor& A,
                        const Tensor& sign) {
  const Tensor weight =
      A.is_complex() ? complex(of_logarithm, (of_sign * sign.conj()).imag()) : of_logarithm;
  return as_matrices(weight) * std::get<0>(linalg::inv_ex(A)).mH();
}

}  // namespace rushlight::autograd
