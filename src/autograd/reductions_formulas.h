#pragma once

#include "autograd/formulas.h"

namespace rushlight::autograd {

/// Borrows the dimension.
inline OptionalIntArrayRef as_list(const std::optional<std::int64_t>& dim) {
  return dim ? OptionalIntArrayRef(*dim) : std::nullopt;
}

/// A reduction's result or its gradient, with the reduced dimensions as ones.
Tensor with_kept_dims(const Tensor& reduced, IntArrayRef shape, OptionalIntArrayRef dims);

/// Half types as float32, for a formula of several steps.
Tensor widened(const Tensor& tensor);

/// Divides each gradient evenly among the terms where `chosen` is true. With none, all get NaN.
Tensor share_among(const Tensor& gradient, const Tensor& chosen, OptionalIntArrayRef dims);

Tensor mean_backward(const Tensor& gradient, IntArrayRef shape, OptionalIntArrayRef dims);
/// For each factor along `dim`, the product of the rest.
Tensor product_of_others(const Tensor& x, std::int64_t dim);
Tensor prod_backward(const Tensor& gradient, const Tensor& x, std::optional<std::int64_t> dim);
Tensor logsumexp_backward(const Tensor& gradient, const Tensor& x, const Tensor& result,
                          IntArrayRef dims);

}  // namespace rushlight::autograd
