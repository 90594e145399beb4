#pragma once

#include <cstdint>
#include <string_view>
#include <tuple>

#include "rushlight/tensor.h"

namespace rushlight::autograd {

/// The gradient of a scatter's source of that shape, which may be larger than the index.
Tensor gather_for_source(const Tensor& gradient, std::int64_t dim, const Tensor& index,
                         IntArrayRef shape);

Tensor index_fill_value_backward(const Tensor& gradient, std::int64_t dim, const Tensor& index);

/// The gradients of `self` and of the source. Extremes that tie share theirs equally.
std::tuple<Tensor, Tensor> scatter_reduce_backward(const Tensor& gradient, const Tensor& self,
                                                   std::int64_t dim, const Tensor& index,
                                                   const Tensor& source, std::string_view reduce,
                                                   bool include_self, const Tensor& result);
std::tuple<Tensor, Tensor> index_reduce_backward(const Tensor& gradient, const Tensor& self,
                                                 std::int64_t dim, const Tensor& index,
                                                 const Tensor& source, std::string_view reduce,
                                                 bool include_self, const Tensor& result);

}  // namespace rushlight::autograd
