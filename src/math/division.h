#pragma once

// Quotients and roots that are right also on devices whose own are loose. There, one Newton step
// from an exact residual makes them correctly rounded in all but about one case in a million.

#include "math/double_word.h"

namespace rushlight::math {

/// a / b where neither `a`, `b` nor the quotient is near the ends of the range, but `a` may be
/// zero.
template <RealLanes V>
RUSHLIGHT_INLINE V divide_moderate(const V& a, const V& b) {
  if (V::arithmetic().exact_division) return a / b;
  const V reciprocal = V(1) / b;
  const V guess = a * reciprocal;
  return multiply_add(residual(a, guess, b), reciprocal, guess);
}

template <RealLanes V>
RUSHLIGHT_INLINE V divide(const V& a, const std::type_identity_t<V>& b) {
  if (V::arithmetic().exact_division) return a / b;
  const auto rescaled = [&] {
    const Scaled<V> x = split(a);
    const Scaled<V> y = split(b);
    const V plain = x.fraction / y.fraction;
    const V refined = scale(divide_moderate(x.fraction, y.fraction), x.exponent - y.exponent);
    return select(is_finite(plain) & (plain != V(0)), refined, plain);
  };
  const Mask<V> ordinary = is_moderate(a) & is_moderate(b) & (b != V(0));
  return where_needed(!ordinary, rescaled,
                      select(a == V(0), flip_sign(a, b), divide_moderate(a, b)));
}

/// The root of a positive number that is not near the ends of the range.
template <RealLanes V>
RUSHLIGHT_INLINE V sqrt_moderate(const V& x) {
  const V guess = square_root(x);
  if (V::arithmetic().exact_division) return guess;
  return multiply_add(residual(x, guess, guess), V(0.5) / guess, guess);
}

/// One of three values, by where `size` lies with respect to the moderate range.
template <RealLanes V>
RUSHLIGHT_INLINE V by_range(const V& size, Element<V> below, Element<V> within, Element<V> above) {
  constexpr auto kModerate = Format<V>::kModerate;
  return select(size < 1 / kModerate, V(below), select(size > kModerate, V(above), within));
}

/// What to multiply a number of this size by, to bring it near the moderate range: a power of four.
template <RealLanes V>
RUSHLIGHT_INLINE V moderator(const V& size) {
  constexpr auto kSquare = Format<V>::kModerate * Format<V>::kModerate;
  return by_range(size, kSquare, 1, 1 / kSquare);
}

/// What undoes `moderator` after a square root.
template <RealLanes V>
RUSHLIGHT_INLINE V root_restorer(const V& size) {
  return by_range(size, 1 / Format<V>::kModerate, 1, Format<V>::kModerate);
}

template <RealLanes V>
RUSHLIGHT_INLINE V sqrt(const V& x) {
  if (V::arithmetic().exact_division) return square_root(x);
  const V root = sqrt_moderate(x * moderator(x)) * root_restorer(x);
  return select(x < V(0), V(Format<V>::kNan), select((x > V(0)) & is_finite(x), root, x));
}

/// sqrt(x^2 + y^2), which is infinite if either is, even beside NaN.
template <RealLanes V>
RUSHLIGHT_INLINE V hypot(const V& x, const V& y) {
  const auto plain = [](const V& a, const V& b) {
    const V square = multiply_add(a, a, b * b);
    return V::arithmetic().exact_division ? square_root(square)
                                          : select(square == V(0), square, sqrt_moderate(square));
  };
  const V size = magnitude(x) + magnitude(y);
  const auto rescaled = [&] {
    const V factor = moderator(size);
    const V restorer = root_restorer(size);
    const V length = plain(x * factor, y * factor) * (restorer * restorer);
    return select(is_infinite(x) | is_infinite(y), V(Format<V>::kInfinity), length);
  };
  return where_needed(!is_moderate(size), rescaled, plain(x, y));
}

}  // namespace rushlight::math
