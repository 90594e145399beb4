#pragma once

#include "autograd/formulas.h"
#include "core/shapes.h"
#include "rushlight/operators.h"

namespace rushlight::autograd {

inline Tensor linear_input_backward(const Tensor& gradient, const Tensor& weight) {
  if (weight.dim() == 1) return gradient.unsqueeze(-1) * weight.conj();
  return linear(gradient, weight.mH());
}

inline Tensor linear_weight_backward(const Tensor& gradient, const Tensor& input,
                                     const MemoryLayout& weight) {
  const bool is_matrix = weight.sizes.size() == 2;
  const std::int64_t rows = checked_numel(input.sizes().slice(0, input.dim() - 1));
  const Tensor slopes = gradient.reshape({rows, is_matrix ? weight.sizes[0] : 1}).t();
  const Tensor product = product_like(weight, slopes, input.reshape({rows, input.size(-1)}).conj());
  return is_matrix ? product : product.squeeze(0);
}

}  // namespace rushlight::autograd
