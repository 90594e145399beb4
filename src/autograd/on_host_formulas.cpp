#include "autograd/on_host_formulas.h"

#include "core/fail.h"

namespace rushlight::autograd {
namespace {

/// `along` is the product of each vector with its gradient, whose imaginary part is the slope of
/// turning it. The bound allows for the rounding of a loss that has no such slope.
void check_phase_is_irrelevant(const Tensor& along, const Tensor& of_vectors) {
  if (along.is_meta()) return;
  const Tensor bound = (of_vectors.detach().abs().sum(-2) * 1e-3).clamp_min(1e-2);
  if ((along.detach().imag().abs() > bound).any().item<bool>()) {
    fail(
        "the loss depends on the phase of an eigenvector from linalg.eig, which is arbitrary; "
        "expected one that stays the same if a vector is multiplied by exp(i phi)");
  }
}

/// What the gradient of the vectors adds to that of the matrix in their basis.
Tensor turning_part(const Tensor& of_vectors, const Tensor& values, const Tensor& vectors) {
  const Tensor along = (vectors.conj() * of_vectors).sum(-2);
  check_phase_is_irrelevant(along, of_vectors);
  // The vectors keep their length, so the part of the gradient along each does nothing.
  const Tensor across = vectors.mH().matmul(of_vectors - vectors * along.real().unsqueeze(-2));
  const Tensor on_diagonal = eye(values.size(-1), values.options().dtype(kBool));
  const Tensor gaps = (values.unsqueeze(-2) - values.unsqueeze(-1)).conj();
  return across.masked_fill(on_diagonal, 0) / gaps.masked_fill(on_diagonal, 1);
}

}  // namespace

Tensor refuse_ldl_backward() {
  fail<NotImplementedError>(
      "the derivative of LDL factors is not implemented; detach them, or use linalg.solve");
}

// Boeddeker and others, "On the computation of complex-valued gradients with application to
// statistically optimum beamforming", 2017.
Tensor eig_backward(const Tensor& of_values, const Tensor& of_vectors, const Tensor& values,
                    const Tensor& vectors) {
  if (!of_values.defined() && !of_vectors.defined()) return zeros_like(vectors);
  const Tensor adjoint = vectors.mH();
  Tensor product;
  if (of_values.defined()) product = of_values.unsqueeze(-1) * adjoint;
  if (of_vectors.defined()) {
    const Tensor turning = turning_part(of_vectors, values, vectors).matmul(adjoint);
    product = product.defined() ? product + turning : turning;
  }
  return std::get<0>(linalg::solve_ex(adjoint, product));
}

}  // namespace rushlight::autograd
