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

Tensor embed(const Tensor& gradient, const Tensor& so_far, const MemoryLayout& whole,
             FunctionRef<Tensor(const Tensor&)> view) {
  if (!so_far.defined()) return embed(gradient, whole, view);
  view(so_far).add_(gradient);
  return so_far;
}

Tensor or_zeros(const Tensor& so_far, IntArrayRef shape, const Tensor& gradient) {
  return so_far.defined() ? so_far : zeros(shape, gradient.options());
}

Tensor product_like(const MemoryLayout& layout, const Tensor& a, const Tensor& b) {
  const std::size_t rank = layout.strides.size();
  const bool by_columns = rank >= 2 && layout.strides[rank - 2] == 1 && layout.strides.back() > 1;
  return by_columns ? matmul(b.mT(), a.mT()).mT() : matmul(a, b);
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

}  // namespace rushlight::autograd
