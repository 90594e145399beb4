#include "autograd/formulas.h"

#include "autograd/relayout.h"
#include "core/shapes.h"

namespace rushlight::autograd {

Tensor scaled(const Tensor& gradient, const Scalar& factor) {
  if (factor == 1) return gradient;
  // A term with the factor zero is not read, so it gets no NaN from the gradient either.
  if (factor == 0) return zeros_like(gradient);
  if (factor.kind() != NumberKind::Complex) return gradient * factor;
  return gradient * std::conj(factor.toComplexDouble());
}

Tensor embed(const Tensor& gradient, const MemoryLayout& whole,
             FunctionRef<Tensor(const Tensor&)> view) {
  Tensor result = zeros(whole.sizes, gradient.options().dtype(whole.dtype));
  view(result).copy_(gradient);
  return result;
}

Tensor unpermute(const Tensor& gradient, IntArrayRef dims) {
  DimVector inverse = dims;
  for (std::int64_t i = 0; i < std::ssize(dims); ++i)
    inverse[wrap_dim(dims[i], std::ssize(dims))] = i;
  return gradient.permute(inverse);
}

Tensor sgn_backward(const Tensor& gradient, const Tensor& x, const Tensor& sign) {
  if (!x.is_complex()) return zeros_like(gradient);
  // Only a turn of x changes its direction. At zero `sign` is zero, and any divisor will do.
  const Tensor turn = (gradient * sign.conj()).imag();
  return sign * (turn / (x.abs() + (x == 0))) * std::complex(0.0, 1.0);
}

std::tuple<Tensor, Tensor> solve_backward(const Tensor& gradient, const Tensor& A, const Tensor& X,
                                          bool left, bool wants_A) {
  const bool vectors = X.dim() < A.dim();
  const auto as_matrices = [vectors](const Tensor& side) {
    return vectors ? side.unsqueeze(-1) : side;
  };
  const Tensor of_B = std::get<0>(linalg::solve_ex(A.mH(), as_matrices(gradient), left));
  Tensor of_A;
  if (wants_A) of_A = -(left ? of_B.matmul(as_matrices(X).mH()) : X.mH().matmul(of_B));
  return {of_A, vectors ? of_B.squeeze(-1) : of_B};
}

}  // namespace rushlight::autograd
