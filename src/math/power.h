#pragma once

// Powers of integers and of real and complex numbers.

#include "math/complex_functions.h"
#include "math/precise_logarithm.h"

namespace rushlight::math {

template <RealLanes V>
RUSHLIGHT_INLINE V reciprocal(const V& x) {
  return divide(V(1), x);
}
template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> reciprocal(const Complex<V>& z) {
  return shared_divide<V>({1, 0}, z);
}

template <class Number>
RUSHLIGHT_INLINE Number rsqrt(const Number& x) {
  return reciprocal(sqrt(x));
}

template <RealLanes V>
RUSHLIGHT_INLINE V cube(const V& x) {
  return x * x * x;
}

/// The square itself might overflow or underflow.
template <RealLanes V>
RUSHLIGHT_INLINE V inverse_square(const V& x) {
  return divide(reciprocal(x), x);
}

/// x / hypot(x, y), which is zero at the origin.
template <RealLanes V>
RUSHLIGHT_INLINE V direction_cosine(const V& x, const V& y) {
  const V factor = moderator(larger(magnitude(x), magnitude(y)));
  const V length = hypot(x * factor, y * factor);
  return divide(x * factor, select(length == V(0), V(1), length));
}

template <RealLanes V>
RUSHLIGHT_INLINE Mask<V> is_whole(const V& x) {
  return round_to_even(x) == x;
}

/// The lowest bit of a count that is not negative, and the count without it.
template <Lanes V>
struct Halved {
  RUSHLIGHT_INLINE explicit Halved(const V& count) {
    if constexpr (RealLanes<V>) {
      half = round_to_even(multiply_add(count, 0.5, -0.25));
    } else {
      half = count >> 1;
    }
    is_odd = half + half != count;
  }

  V half;
  Mask<V> is_odd;
};

/// base^count by repeated squaring, for a whole count. It is 1 unless the count is positive.
template <Lanes V>
RUSHLIGHT_INLINE V whole_power(const V& base, const V& count) {
  using State = std::array<V, 3>;
  const auto step = [](const State& state) {
    const auto& [product, square, rest] = state;
    const Halved<V> bits(rest);
    return State{select(bits.is_odd, product * square, product), square * square, bits.half};
  };
  return iterate<V, 3>({V(1), base, count}, [](const State& s) { return s[2] > V(0); }, step)[0];
}

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> whole_power(const Complex<V>& base, const V& count) {
  using State = std::array<V, 5>;
  const auto step = [](const State& state) {
    const Complex<V> product{state[0], state[1]};
    const Complex<V> square{state[2], state[3]};
    const Halved<V> bits(state[4]);
    // A product with 1 + 0i would change zeros and infinities.
    const Complex<V> more = select(product == Complex<V>{1, 0}, square, product * square);
    const Complex<V> next = select(bits.is_odd, more, product);
    const Complex<V> next_square = square * square;
    return State{next.re, next.im, next_square.re, next_square.im, bits.half};
  };
  const State last = iterate<V, 5>(
      {V(1), V(0), base.re, base.im, count}, [](const State& s) { return s[4] > V(0); }, step);
  return {last[0], last[1]};
}

/// The power of the base whose logarithm is `high` + `low`.
template <RealLanes V>
RUSHLIGHT_INLINE V power_of_known_base(const V& exponent, const V& high, const V& low) {
  return exp(DoubleWord<V>{high, low} * exponent);
}

/// It wraps. A negative exponent gives the true power truncated, and zero for the base zero.
template <IntegerLanes V>
RUSHLIGHT_INLINE V power(const V& base, const V& exponent, const V& /*exponent_low*/) {
  if constexpr (std::is_signed_v<Element<V>>) {
    const Mask<V> negative = exponent < V(0);
    const V result = whole_power(base, select(negative, exponent & V(1), exponent));
    return select(negative & (base != V(1)) & (base != V(-1)), V(0), result);
  } else {
    return whole_power(base, exponent);
  }
}

/// `exponent_low` is what a number has lost on its way to `exponent`.
template <RealLanes V>
RUSHLIGHT_INLINE V power(const V& base, const V& exponent, const V& exponent_low) {
  using F = Format<V>;
  const V size = magnitude(base);
  // Any larger exponent is even, and gives 0, 1 or infinity as well.
  const V y =
      select(magnitude(exponent) > F::kModerate, flip_sign(V(F::kModerate), exponent), exponent);
  const auto limit = [&] {
    const V extreme = select((size > V(1)) ^ (y < V(0)), V(F::kInfinity), 0);
    return select(y == V(0), V(1), select(is_nan(base) | is_nan(y), V(F::kNan), extreme));
  };
  const V of_size = where_needed(!(is_finite(base) & (size > V(0))), limit,
                                 exp(precise_log(size) * DoubleWord<V>{y, exponent_low}));

  const auto of_negative = [&] {
    const Mask<V> whole = is_whole(y) & is_whole(exponent_low);
    const Mask<V> odd = whole & (is_whole(y * 0.5) ^ is_whole(exponent_low * 0.5));
    return select(is_finite(base) & (base != V(0)) & !whole, V(F::kNan),
                  select(odd, -of_size, of_size));
  };
  return where_needed(has_sign_bit(base), of_negative, select(base == V(1), base, of_size));
}

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> power_by_logarithm(const Complex<V>& base, const Complex<V>& exponent) {
  const DoubleWord<V> growth = precise_log_of_modulus(base);
  const DoubleWord<V> turn = precise_angle(base);
  const DoubleWord<V> rough_re = growth * exponent.re - turn * exponent.im;
  const DoubleWord<V> rough_im = turn * exponent.re + growth * exponent.im;
  const DoubleWord<V> re = exact_sum(rough_re.high, rough_re.low);
  const DoubleWord<V> im = exact_sum(rough_im.high, rough_im.low);

  // The low words are applied to first order. Zeros and infinities have made them NaN.
  const Mask<V> refined = magnitude(re.high) + magnitude(im.high) < 1 / Format<V>::kTiny;
  const auto plain = [&] {
    const Complex<V> logarithm = log(base);
    return select(exponent.im == V(0), logarithm * exponent.re, logarithm * exponent);
  };
  const Complex<V> w = exp(where_needed(!refined, plain, Complex<V>{re.high, im.high}));
  return select(refined & is_finite(w), multiply_add(w, {re.low, im.low}, w), w);
}

/// A small whole exponent is applied by multiplying, so that 1j ** 2 is -1 exactly.
template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> power(const Complex<V>& base, const Complex<V>& exponent,
                                  const Complex<V>& /*exponent_low*/) {
  const V count = magnitude(exponent.re);
  const Mask<V> small = (exponent.im == V(0)) & (count <= V(64)) & is_whole(count);
  const Complex<V> factor =
      where_needed(small & (exponent.re < V(0)), [&] { return reciprocal(base); }, base);
  const Complex<V> product = whole_power(factor, select(small, count, 0));
  // Where a partial product has overflowed, the others may have turned it into NaN.
  const Mask<V> done = small & (is_finite(product) | (count == V(1)));
  return where_needed(!done, [&] { return power_by_logarithm(base, exponent); }, product);
}

}  // namespace rushlight::math
