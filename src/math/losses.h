#pragma once

// The losses of single numbers, and their slopes.

#include "math/division.h"
#include "math/rows.h"

namespace rushlight::math {

template <RealLanes V>
RUSHLIGHT_INLINE V huber(const V& x, const V& target, const V& limit, const V& scale) {
  const V error = magnitude(x - target);
  return select(error > limit, (scale * limit) * (error - limit * 0.5),
                (scale * 0.5 * error) * error);
}

template <RealLanes V>
RUSHLIGHT_INLINE V huber_slope(const V& gradient, const V& x, const V& target, const V& limit,
                               const V& scale) {
  const V error = x - target;
  return gradient * (scale * select(magnitude(error) > limit, copy_sign(limit, error), error));
}

/// `share * loss`, which is zero where the share is, even if the loss is infinite.
template <RealLanes V>
RUSHLIGHT_INLINE V weigh(const V& share, const V& loss) {
  return select(share == V(0), share, share * loss);
}

/// Both outcomes have the loss log(1 + e^-|x|), and the unlikely one |x| more. Nothing cancels.
template <RealLanes V>
RUSHLIGHT_INLINE V logistic_loss(const V& x, const V& target, const V& pos_weight) {
  const V positive = pos_weight * target;
  const V negative = V(1) - target;
  const V common = log1p_ordinary(exp_of_negative(-magnitude(x)));
  const V loss = multiply_add(positive + negative, common,
                              weigh(select(x < V(0), positive, negative), magnitude(x)));
  return select(is_nan(x), x, loss);
}

template <RealLanes V>
RUSHLIGHT_INLINE V logistic_slope(const V& gradient, const V& x, const V& target,
                                  const V& pos_weight) {
  const V odds = exp_of_negative(-magnitude(x));
  const V up = (V(1) - target) * select(x < V(0), odds, 1);
  const V down = pos_weight * target * select(x < V(0), V(1), odds);
  return gradient * divide_moderate(up - down, odds + 1);
}

template <RealLanes V>
RUSHLIGHT_INLINE V divergence(const V& log_p, const V& target) {
  const V term = weigh(target, log(select(target == V(0), V(1), target)) - log_p);
  return select(is_nan(log_p), log_p, term);
}

template <RealLanes V>
RUSHLIGHT_INLINE V bernoulli_loss(const V& p, const V& target) {
  constexpr Element<V> kLeastLogarithm = -100;
  const V loss =
      (target - 1) * larger(log1p(-p), kLeastLogarithm) - target * larger(log(p), kLeastLogarithm);
  const Mask<V> is_valid = (p >= V(0)) & (p <= V(1)) & (target >= V(0)) & (target <= V(1));
  return select(is_valid, loss, Format<V>::kNan);
}

/// As in PyTorch, it stays finite at 0 and 1.
template <RealLanes V>
RUSHLIGHT_INLINE V bernoulli_slope(const V& gradient, const V& p, const V& target) {
  constexpr auto kLeastVariance = static_cast<Element<V>>(1e-12);
  return gradient * divide_moderate(p - target, larger(p * (V(1) - p), kLeastVariance));
}

}  // namespace rushlight::math
