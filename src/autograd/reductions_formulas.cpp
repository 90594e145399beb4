#include "autograd/reductions_formulas.h"

#include "core/dtypes.h"
#include "core/plans/reduce.h"

namespace rushlight::autograd {

Tensor with_kept_dims(const Tensor& reduced, IntArrayRef shape, OptionalIntArrayRef dims) {
  const DimSet removed = reduced_dims(dims, std::ssize(shape));
  DimVector kept = shape;
  for (std::size_t dim = 0; dim < kept.size(); ++dim) {
    if (removed[dim]) kept[dim] = 1;
  }
  return reduced.reshape(kept);
}

Tensor unreduce(const Tensor& gradient, IntArrayRef shape, OptionalIntArrayRef dims) {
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
  const Tensor is_zero = x == 0;
  const Tensor factors = x + is_zero;
  const Tensor has_no_other_zero = is_zero.sum(as_list(dim), true) == is_zero;
  const Tensor others = factors.prod(dim, true) / factors * has_no_other_zero;
  return with_kept_dims(gradient, x.sizes(), as_list(dim)) * others.conj();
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
