#pragma once

// The activation functions of neural networks, and the slopes of those that models use most.

#include "math/activation_coefficients.h"
#include "math/probability.h"
#include "math/selection.h"

namespace rushlight::math {

/// e^-x for x from 0 to a little beyond `kLimit`, in two thirds of the steps of `exp` and without a
/// branch. It is held times a power of two, so that a product with it has all its digits even where
/// e^-x is subnormal.
template <RealLanes V>
class Decay {
 public:
  /// From here on, x * e^-x rounds to zero.
  static constexpr Element<V> kLimit = Format<V>::kSingle ? 110 : 760;

  RUSHLIGHT_INLINE explicit Decay(const V& x) : Decay(DoubleWord<V>{x, 0}) {}
  RUSHLIGHT_INLINE explicit Decay(const DoubleWord<V>& x) {
    using F = Format<V>;
    constexpr Element<V> kShifter = F::kShifter + (F::kBias + 4 * F::kFractionBits);
    const V shifted = multiply_add(x.high, -std::numbers::log2e_v<Element<V>>, kShifter);
    const V halvings = V(kShifter) - shifted;
    const V rest =
        multiply_add(halvings, F::kLn2[0], -x.high) + multiply_add(halvings, F::kLn2[1], -x.low);
    const V fraction = multiply_add(multiply_add(polynomial(rest, F::kExpm1), rest, 1), rest, 1);
    raised_ = fraction * bit_cast<V>(bit_cast<Unsigned<V>>(shifted) << F::kFractionBits);
  }

  RUSHLIGHT_INLINE V value() const { return raised_ * kLowering; }
  /// For a factor below 2^30.
  RUSHLIGHT_INLINE V times(const V& factor) const { return raised_ * factor * kLowering; }

 private:
  static constexpr Element<V> kEpsilon = Format<V>::kEpsilon;
  static constexpr Element<V> kLowering = kEpsilon * kEpsilon * kEpsilon * kEpsilon;

  V raised_;
};

/// The slope at `x` of a function with f(x) - f(-x) = x, given its slope at -|x|.
template <RealLanes V>
RUSHLIGHT_INLINE V mirrored_slope(const V& x, const V& on_the_left) {
  return select(x < V(0), on_the_left, V(1) - on_the_left);
}

/// x * sigmoid(u) for an odd function u of x, given |x| and e^-|u|.
template <RealLanes V>
RUSHLIGHT_INLINE V self_gated(const V& x, const V& size, const Decay<V>& decay) {
  return select(x < V(0), decay.times(-size), x) / (decay.value() + 1);
}

/// Its slope, given |x| * du/dx.
template <RealLanes V>
RUSHLIGHT_INLINE V self_gated_slope(const V& x, const V& growth, const Decay<V>& decay) {
  const V sum = decay.value() + 1;
  return mirrored_slope(x, decay.times((sum - growth) / (sum * sum)));
}

template <RealLanes V>
RUSHLIGHT_INLINE V real_silu(const V& x) {
  const V size = magnitude_up_to(x, Decay<V>::kLimit);
  return self_gated(x, size, Decay<V>(size));
}

template <RealLanes V>
RUSHLIGHT_INLINE V silu_backward(const V& gradient, const V& x) {
  const V size = magnitude_up_to(x, Decay<V>::kLimit);
  return gradient * self_gated_slope(x, size, Decay<V>(size));
}

/// The normal distribution's tail beyond |x| is `decay` times `ratio`. It gives up the last digit
/// of `special_ndtr` for half of its time.
template <RealLanes V>
struct NormalTail {
  RUSHLIGHT_INLINE explicit NormalTail(const V& x)
      : size(magnitude_up_to(x, kVanishingTail<V>)), decay(exact_product(size, size * 0.5)) {
    const V reciprocal = V(1) / (size + 4);
    ratio = reciprocal * polynomial(multiply_add(size, reciprocal, -0.5),
                                    ActivationCoefficients<Element<V>>::kNormalTail);
  }

  V size;
  Decay<V> decay;
  V ratio;
};

template <RealLanes V>
RUSHLIGHT_INLINE V gelu_exact(const V& x) {
  const NormalTail<V> tail(x);
  const Mask<V> left = x < V(0);
  const V part = tail.decay.times(select(left, -tail.size, 1) * tail.ratio);
  return select(left, part, x * (V(1) - part));
}

template <RealLanes V>
RUSHLIGHT_INLINE V gelu_exact_backward(const V& gradient, const V& x) {
  constexpr Element<V> kPeakDensity = std::numbers::inv_sqrtpi * std::numbers::sqrt2 / 2;
  const NormalTail<V> tail(x);
  return gradient *
         mirrored_slope(x, tail.decay.times(multiply_add(tail.size, -kPeakDensity, tail.ratio)));
}

/// The form of Hendrycks and Gimpel, "Gaussian error linear units" (2016), is x * sigmoid(u) with
/// u = scale * x * (x^2 + offset). The tail has the absolute error of u, hence its two words.
template <RealLanes V>
struct CubicGate {
  static constexpr auto& kScale = ActivationCoefficients<Element<V>>::kGateScale;
  static constexpr auto& kOffset = ActivationCoefficients<Element<V>>::kGateOffset;

  RUSHLIGHT_INLINE explicit CubicGate(const V& x)
      : size(magnitude_up_to(x, Format<V>::kSingle ? 11 : 22)),
        decay(offset_square(size) * size * double_word<V>(kScale)) {}

  /// The offset's first word is so short that subtracting it again is exact.
  RUSHLIGHT_INLINE static DoubleWord<V> offset_square(const V& x) {
    const V sum = multiply_add(x, x, kOffset[0]);
    return {sum, V(kOffset[1]) - residual(sum - kOffset[0], x, x)};
  }

  /// |x| * du/dx.
  RUSHLIGHT_INLINE V growth() const {
    return size * multiply_add(size * size, 3 * kScale[0], kScale[0] * (kOffset[0] + kOffset[1]));
  }

  V size;
  Decay<V> decay;
};

template <RealLanes V>
RUSHLIGHT_INLINE V gelu_tanh(const V& x) {
  const CubicGate<V> gate(x);
  return self_gated(x, gate.size, gate.decay);
}

template <RealLanes V>
RUSHLIGHT_INLINE V gelu_tanh_backward(const V& gradient, const V& x) {
  const CubicGate<V> gate(x);
  return gradient * self_gated_slope(x, gate.growth(), gate.decay);
}

/// With e = e^-|x|, tanh(softplus(x)) is e (e + 2) / (e^2 + 2 e + 2) on the left and
/// (2 e + 1) / (2 e^2 + 2 e + 1) on the right.
template <RealLanes V>
struct MishGate {
  RUSHLIGHT_INLINE explicit MishGate(const V& x)
      : left(x < V(0)), size(magnitude_up_to(x, Decay<V>::kLimit)), decay(size) {
    const V e = decay.value();
    numerator = select(left, e + 2, multiply_add(e, 2, 1));
    denominator = select(left, multiply_add(e, e + 2, 2), multiply_add(e + e, e + 1, 1));
  }

  Mask<V> left;
  V size;
  Decay<V> decay;
  /// On the left it lacks the factor e.
  V numerator;
  V denominator;
};

template <RealLanes V>
RUSHLIGHT_INLINE V mish(const V& x) {
  const MishGate<V> gate(x);
  return select(gate.left, gate.decay.times(-gate.size), x) * (gate.numerator / gate.denominator);
}

template <RealLanes V>
RUSHLIGHT_INLINE V mish_backward(const V& gradient, const V& x) {
  const MishGate<V> gate(x);
  const V e = gate.decay.value();
  const V bend = gate.size * 4 * (e + 1) * select(gate.left, V(-1), e * e) / gate.denominator;
  const V slope = (gate.numerator + bend) / gate.denominator;
  return gradient * select(gate.left, gate.decay.times(slope), slope);
}

template <RealLanes V>
RUSHLIGHT_INLINE V soft_ramp(const V& x, const V& rate, const V& width, const V& limit) {
  const V z = x * rate;
  return select(z > limit, x, (larger(z, 0) + log1p_ordinary(exp(-magnitude(z)))) * width);
}

template <RealLanes V>
RUSHLIGHT_INLINE V times_sigmoid(const V& y, const V& x, const V& rate, const V& limit) {
  const V z = x * rate;
  return select(z > limit, y, y * sigmoid(z));
}

template <RealLanes V>
RUSHLIGHT_INLINE V exponential_unit(const V& x, const V& scale, const V& factor, const V& rate) {
  return select(x > V(0), x * scale, expm1(x * rate) * factor);
}

template <RealLanes V>
RUSHLIGHT_INLINE V elu_backward(const V& gradient, const V& x, const V& scale, const V& factor,
                                const V& rate) {
  return gradient * select(x <= V(0), exp(x * rate) * factor, scale);
}

template <RealLanes V>
RUSHLIGHT_INLINE V real_softsign(const V& x) {
  return select(is_infinite(x), flip_sign(V(1), x), divide(x, magnitude(x) + 1));
}

/// Below 2, where the difference cancels, it is x^3 / (x^2 + 3 + x^2 / (5 + x^2 / (7 + ...))) by
/// Lambert's continued fraction for tanh.
template <RealLanes V>
RUSHLIGHT_INLINE V real_tanhshrink(const V& x) {
  const V square = x * x;
  V above = 1;
  V below = 0;
  for (int term = Format<V>::kSingle ? 17 : 29; term >= 5; term -= 2) {
    const V next = multiply_add(above, static_cast<Element<V>>(term), square * below);
    below = above;
    above = next;
  }
  const V near = x * divide_moderate(square, multiply_add(square, below / above + 1, 3));
  return select(magnitude(x) < V(2), near, x - tanh(x));
}

template <RealLanes V>
RUSHLIGHT_INLINE V hardsigmoid(const V& x) {
  return confine(x + 3, V(0), V(6)) * (Element<V>{1} / 6);
}

template <RealLanes V>
RUSHLIGHT_INLINE V hardswish(const V& x) {
  return maximum(x, V(-3)) * hardsigmoid(x);
}

template <RealLanes V>
RUSHLIGHT_INLINE V hardswish_backward(const V& gradient, const V& x) {
  const V inside = gradient * ((x + 1.5) * (Element<V>{1} / 3));
  return select(x <= V(-3), V(0), select(x < V(3), inside, gradient));
}

// In these, `y` is either `x` or a gradient.

template <Lanes V>
RUSHLIGHT_INLINE V keep_above(const V& y, const V& x, const V& limit, const V& otherwise) {
  return select(x <= limit, otherwise, y);
}

template <RealLanes V>
RUSHLIGHT_INLINE V keep_between(const V& y, const V& x, const V& low, const V& high) {
  return select((x <= low) | (x >= high), V(0), y);
}

template <RealLanes V>
RUSHLIGHT_INLINE V keep_beyond(const V& y, const V& x, const V& limit, const V& shift) {
  return select(magnitude(x) <= limit, V(0), y - flip_sign(shift, x));
}

template <RealLanes V>
RUSHLIGHT_INLINE V leak(const V& y, const V& x, const V& slope) {
  return select(x > V(0), y, y * slope);
}

}  // namespace rushlight::math
