#pragma once

#include "autograd/reductions_formulas.h"

namespace rushlight::autograd {

/// It is zero at a term that is zero. Terms that tie for an infinite norm share the gradient.
Tensor norm_backward(const Tensor& gradient, const Tensor& x, double p, OptionalIntArrayRef dims);

std::tuple<Tensor, Tensor> dist_backward(const Tensor& gradient, const Tensor& x, const Tensor& y,
                                         double p);

/// As in PyTorch, each term that ties for an infinite norm gets the whole gradient.
std::tuple<Tensor, Tensor> cdist_backward(const Tensor& gradient, const Tensor& x1,
                                          const Tensor& x2, const Tensor& distances, double p);

}  // namespace rushlight::autograd
