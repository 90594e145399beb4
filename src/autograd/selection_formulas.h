#pragma once

// What the derivatives in ops/selection.toml use.

#include <optional>
#include <tuple>

#include "rushlight/operators.h"

namespace rushlight::autograd {

/// The gradient of one argument of a maximum or minimum of `a` and `b`: none where it `loses`, and
/// half at a tie.
Tensor share_of_extreme(const Tensor& gradient, const Tensor& a, const Tensor& b,
                        const Tensor& loses);

/// The gradients of `x`, and if `wants_bounds` those of the bounds that are given.
std::tuple<Tensor, Tensor, Tensor> clamp_backward(const Tensor& gradient, const Tensor& x,
                                                  OptionalRef<Tensor> min, OptionalRef<Tensor> max,
                                                  bool wants_bounds);
/// As in PyTorch, an element on a bound that is a number gets no gradient.
Tensor clamp_backward(const Tensor& gradient, const Tensor& x, const std::optional<Scalar>& min,
                      const std::optional<Scalar>& max);

Tensor nan_to_num_backward(const Tensor& gradient, const Tensor& x);

}  // namespace rushlight::autograd
