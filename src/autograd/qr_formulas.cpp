#include "autograd/qr_formulas.h"

#include "core/fail.h"

namespace rushlight::autograd {
namespace {

Tensor plus(const Tensor& sum, const Tensor& term) { return sum.defined() ? sum + term : term; }

/// Seeger and others, "Auto-differentiating linear algebra" (2017), where R is square.
Tensor square_qr_backward(const Tensor& grad_Q, const Tensor& grad_R, const Tensor& Q,
                          const Tensor& R) {
  Tensor inner;
  if (grad_R.defined()) inner = grad_R.matmul(R.mH());
  if (grad_Q.defined()) inner = plus(inner, -Q.mH().matmul(grad_Q));
  const Tensor above = inner.triu(1);
  const Tensor hermitian = above + above.mH() + diag_embed(real(inner.diagonal(0, -2, -1)));
  return linalg::solve_triangular(R.mH(), plus(grad_Q, Q.matmul(hermitian)), /*upper=*/false,
                                  /*left=*/false);
}

}  // namespace

Tensor qr_backward(const Tensor& grad_Q, const Tensor& grad_R, const Tensor& Q, const Tensor& R,
                   std::string_view mode) {
  if (mode == "r") fail("linalg.qr has no derivative in mode 'r'; expected mode 'reduced'");
  const std::int64_t k = R.size(-2);
  const std::int64_t n = R.size(-1);
  if (k > n) {
    fail(
        "linalg.qr has no derivative in mode 'complete' for {} rows and {} columns; expected mode "
        "'reduced'",
        k, n);
  }
  if (k == n) return square_qr_backward(grad_Q, grad_R, Q, R);

  // The first columns of a wide matrix decide Q, and the rest of R is Q^H times the others.
  const Tensor square = R.narrow(-1, 0, k);
  if (!grad_R.defined())
    return constant_pad_nd(square_qr_backward(grad_Q, {}, Q, square), {0, n - k});
  const Tensor grad_rest = grad_R.narrow(-1, k, n - k);
  const Tensor through_rest = Q.matmul(R.narrow(-1, k, n - k).matmul(grad_rest.mH()));
  return cat({square_qr_backward(plus(grad_Q, through_rest), grad_R.narrow(-1, 0, k), Q, square),
              Q.matmul(grad_rest)},
             -1);
}

Tensor refuse_gradient_of_geqrf() {
  fail<NotImplementedError>("geqrf has no derivative; expected linalg.qr in its place");
}

// The product is C - V Y with Y = D Z, where D = diag(tau), S is the strictly upper triangle of
// V^H V, and (I + S D) Z = V^H C. For the adjoint, D is conjugated and S is the lower triangle.
std::tuple<Tensor, Tensor> ormqr_backward(const Tensor& gradient, const Tensor& reflectors,
                                          const Tensor& tau, const Tensor& other, bool left,
                                          bool adjoint) {
  if (!left) return ormqr_backward(gradient.mH(), reflectors, tau, other.mH(), true, !adjoint);
  const auto strict = [&](const Tensor& x) { return adjoint ? x.tril(-1) : x.triu(1); };
  const std::int64_t k = tau.size(-1);
  const Tensor v =
      reflectors.narrow(-1, 0, k).tril(-1) + eye(reflectors.size(-2), k, tau.options());
  const Tensor d = (adjoint ? tau.conj() : tau).unsqueeze(-1);
  const Tensor s = strict(v.mH().matmul(v));
  const Tensor z = linalg::solve_triangular(s * d.mT(), v.mH().matmul(other), /*upper=*/!adjoint,
                                            /*left=*/true, /*unitriangular=*/true);
  const Tensor y = d * z;

  const Tensor of_y = linalg::solve_triangular((d * s).mH(), -v.mH().matmul(gradient),
                                               /*upper=*/adjoint, true, true);
  const Tensor of_z = d.conj() * of_y;
  const Tensor of_s = -strict(of_z.matmul(y.mH()));
  const Tensor of_v =
      other.matmul(of_z.mH()) - gradient.matmul(y.mH()) + v.matmul(of_s + of_s.mH());
  const Tensor of_d = (of_y * z.conj()).sum(-1);
  return {constant_pad_nd(of_v.tril(-1), {0, reflectors.size(-1) - k}),
          adjoint ? of_d.conj() : of_d};
}

std::tuple<Tensor, Tensor> householder_product_backward(const Tensor& gradient,
                                                        const Tensor& reflectors,
                                                        const Tensor& tau) {
  const Tensor identity = eye(gradient.size(-2), gradient.size(-1), gradient.options());
  return ormqr_backward(gradient, reflectors, tau, identity, /*left=*/true, /*adjoint=*/false);
}

}  // namespace rushlight::autograd
