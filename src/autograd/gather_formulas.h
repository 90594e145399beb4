#pragma once

#include <cstdint>
#include <optional>

#include "rushlight/tensor.h"

namespace rushlight::autograd {

Tensor gather_backward(const Tensor& gradient, const Tensor& so_far, IntArrayRef shape,
                       std::int64_t dim, const Tensor& index, bool sparse_grad);

Tensor take_along_dim_backward(const Tensor& gradient, IntArrayRef shape, const Tensor& indices,
                               std::optional<std::int64_t> dim);

}  // namespace rushlight::autograd
