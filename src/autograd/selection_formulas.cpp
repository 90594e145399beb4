#include "autograd/selection_formulas.h"

namespace rushlight::autograd {
namespace {

Tensor halved_where(const Tensor& tie, const Tensor& gradient) {
  return where(tie, gradient / 2, gradient);
}

}  // namespace

Tensor share_of_extreme(const Tensor& gradient, const Tensor& a, const Tensor& b,
                        const Tensor& loses) {
  return where(loses, 0, halved_where(a == b, gradient));
}

std::tuple<Tensor, Tensor, Tensor> clamp_backward(const Tensor& gradient, const Tensor& x,
                                                  OptionalRef<Tensor> min, OptionalRef<Tensor> max,
                                                  bool wants_bounds) {
  Tensor of_min;
  Tensor of_max;
  if (!max.has_value()) {
    if (wants_bounds) of_min = share_of_extreme(gradient, x, *min, *min < x);
    return {share_of_extreme(gradient, x, *min, x < *min), of_min, of_max};
  }
  if (!min.has_value()) {
    if (wants_bounds) of_max = share_of_extreme(gradient, x, *max, *max > x);
    return {share_of_extreme(gradient, x, *max, x > *max), of_min, of_max};
  }
  // Bounds that meet or cross give `max`, and share nothing.
  const Tensor apart = *min < *max;
  const Tensor outside = (x < *min) | (x > *max);
  const Tensor share = halved_where(apart & ((x == *min) | (x == *max)), gradient);
  if (wants_bounds) {
    of_min = where(apart & (x <= *min), share, 0);
    of_max = where(where(apart, x >= *max, outside), share, 0);
  }
  return {where(outside, 0, share), of_min, of_max};
}

Tensor clamp_backward(const Tensor& gradient, const Tensor& x, const std::optional<Scalar>& min,
                      const std::optional<Scalar>& max) {
  if (min && max) return where((x > *min) & (x < *max), gradient, 0);
  return where(min ? x > *min : x < *max, gradient, 0);
}

Tensor nan_to_num_backward(const Tensor& gradient, const Tensor& x) {
  if (!x.is_complex()) return where(x.isfinite(), gradient, 0);
  return complex(nan_to_num_backward(gradient.real(), x.real()),
                 nan_to_num_backward(gradient.imag(), x.imag()));
}

}  // namespace rushlight::autograd
