#pragma once

#include <span>
#include <vector>

#include "rushlight/tensor.h"

namespace rushlight::autograd {

struct MemoryLayout;

std::vector<Tensor> cat_backward(const Tensor& gradient, std::span<const MemoryLayout> inputs,
                                 std::int64_t dim);

std::vector<Tensor> block_diag_backward(const Tensor& gradient,
                                        std::span<const MemoryLayout> inputs);

}  // namespace rushlight::autograd
