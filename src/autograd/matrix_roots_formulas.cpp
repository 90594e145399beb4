#include "autograd/matrix_roots_formulas.h"

namespace rushlight::autograd {

// dU = U W + (I - U U^H) dA H^-1 and dH = U^H dA - W H, where H W + W H = U^H dA - dA^H U.
Tensor polar_decomposition_backward(const Tensor& grad_U, const Tensor& grad_H, const Tensor& U,
                                    const Tensor& H) {
  const Tensor hermitian = (grad_H + grad_H.mH()) * 0.5;
  const Tensor within = U.mH().matmul(grad_U);
  const Tensor of_turn = within - hermitian.matmul(H);
  const Tensor turn = _solve_lyapunov(H, of_turn - of_turn.mH());
  // The turn is skew already, but for rounding that a small eigenvalue has magnified.
  Tensor gradient = U.matmul(hermitian + (turn - turn.mH()) * 0.5);
  if (U.size(-2) == U.size(-1)) return gradient;
  return gradient + std::get<0>(linalg::solve_ex(H, grad_U - U.matmul(within), /*left=*/false));
}

std::tuple<Tensor, Tensor> lyapunov_backward(const Tensor& gradient, const Tensor& H,
                                             const Tensor& X) {
  const Tensor of_B = _solve_lyapunov(H, gradient);
  return {-(of_B.matmul(X.mH()) + X.mH().matmul(of_B)), of_B};
}

}  // namespace rushlight::autograd
