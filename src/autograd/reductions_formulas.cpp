#include "autograd/reductions_formulas.h"

#include <limits>

#include "core/dtypes.h"
#include "core/plans/reduce.h"

namespace rushlight::autograd {
namespace {

/// For each factor, the product of those before it.
Tensor product_of_earlier(const Tensor& x, std::int64_t dim) {
  return cat({ones_like(x.narrow(dim, 0, 1)), x.slice(dim, 0, -1)}, dim).cumprod(dim);
}

}  // namespace

/// The whole product over each factor where that product is a normal number, and elsewhere the
/// product of the earlier and the later factors. Each way gets ones where it is not taken.
Tensor product_of_others(const Tensor& x, std::int64_t dim) {
  const double smallest = to_real(x.dtype()) == kFloat ? std::numeric_limits<float>::min()
                                                       : std::numeric_limits<double>::min();
  const Tensor size = x.detach().prod(dim, true).abs();
  const Tensor divides = size.isfinite() & (size >= smallest);
  const Tensor divisors = where(divides, x, 1);
  const Tensor factors = where(divides, 1, x);
  return where(
      divides, divisors.prod(dim, true) / divisors,
      product_of_earlier(factors, dim) * product_of_earlier(factors.flip(dim), dim).flip(dim));
}

Tensor with_kept_dims(const Tensor& reduced, IntArrayRef shape, OptionalIntArrayRef dims) {
  const DimSet removed = reduced_dims(dims, std::ssize(shape));
  DimVector kept = shape;
  for (std::size_t dim = 0; dim < kept.size(); ++dim) {
    if (removed[dim]) kept[dim] = 1;
  }
  return reduced.reshape(kept);
}

Tensor unreduce(const Tensor& gradient, IntArrayRef shape, OptionalIntArrayRef dims) {
  if (gradient.layout() != kStrided) {
    return unreduce(gradient.to_dense(std::nullopt, /*masked_grad=*/false), shape, dims);
  }
  return with_kept_dims(gradient, shape, dims).expand(shape);
}

Tensor widened(const Tensor& tensor) { return tensor.to(compute_dtype(tensor.dtype())); }

Tensor share_among(const Tensor& gradient, const Tensor& chosen, OptionalIntArrayRef dims) {
  return with_kept_dims(widened(gradient), chosen.sizes(), dims) / chosen.sum(dims, true) * chosen;
}

Tensor mean_backward(const Tensor& gradient, IntArrayRef shape, OptionalIntArrayRef dims) {
  const std::int64_t count = count_terms(shape, reduced_dims(dims, std::ssize(shape)));
  return unreduce(gradient / count, shape, dims);
}

Tensor prod_backward(const Tensor& gradient, const Tensor& x, std::optional<std::int64_t> dim) {
  if (x.numel() == 0) return zeros_like(x);
  // Factors that were multiplied as another dtype have the slopes of that one.
  if (x.is_complex() && !gradient.is_complex()) return prod_backward(gradient, x.real(), dim);
  const Tensor wide = x.to(compute_dtype(promote_types(x.dtype(), gradient.dtype())));
  const Tensor others = dim && x.dim() > 0 ? product_of_others(wide, *dim)
                                           : product_of_others(wide.reshape(-1), 0).view(x.sizes());
  // As in PyTorch, NaN has the slope NaN unless there is a zero beside it.
  const Tensor slopes = where(x.isnan() & (others != 0), wide, others);
  return with_kept_dims(gradient, x.sizes(), as_list(dim)) * slopes.conj();
}

Tensor logsumexp_backward(const Tensor& gradient, const Tensor& x, const Tensor& result,
                          IntArrayRef dims) {
  const Tensor weights = (widened(x) - with_kept_dims(result.detach(), x.sizes(), dims)).exp();
  // Their sum would be 1 but for the rounding of the result, which is coarse if that is large.
  const Tensor total = weights.sum(dims, true);
  const Tensor shares = weights / total.masked_fill(total.isnan(), 1);
  return with_kept_dims(gradient, x.sizes(), dims) * shares.conj();
}

}  // namespace rushlight::autograd
