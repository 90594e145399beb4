#pragma once

// Rounding to whole numbers, and the divisions that do so, with their remainders.

#include "math/arithmetic.h"

namespace rushlight::math {

template <IntegerLanes V>
RUSHLIGHT_INLINE V round(const V& n) {
  return n;
}
template <RealLanes V>
RUSHLIGHT_INLINE V round(const V& x) {
  return round_to_even(x);
}

template <IntegerLanes V>
RUSHLIGHT_INLINE V floor(const V& n) {
  return n;
}
template <RealLanes V>
RUSHLIGHT_INLINE V floor(const V& x) {
  const V nearest = round_to_even(x);
  return select(nearest > x, nearest - V(1), nearest);
}

template <IntegerLanes V>
RUSHLIGHT_INLINE V ceil(const V& n) {
  return n;
}
template <RealLanes V>
RUSHLIGHT_INLINE V ceil(const V& x) {
  return copy_sign(floor(-x), x);
}

template <IntegerLanes V>
RUSHLIGHT_INLINE V trunc(const V& n) {
  return n;
}
template <RealLanes V>
RUSHLIGHT_INLINE V trunc(const V& x) {
  return flip_sign(floor(magnitude(x)), x);
}

template <RealLanes V>
RUSHLIGHT_INLINE V frac(const V& x) {
  return x - trunc(x);
}

/// To the nearest multiple of `down / up`, which no floating-point number may be.
template <RealLanes V>
RUSHLIGHT_INLINE V round_scaled(const V& x, const V& up, const V& down) {
  const V steps = divide(x * up, down);
  const V whole = round_to_even(steps);
  const V rounded = select(whole == V(0), flip_sign(V(0), x), divide(whole * down, up));
  // Finer steps than the last place of `x` leave it as it is.
  return select(magnitude(steps) < 2 / Format<V>::kEpsilon, rounded, x);
}

namespace detail {

/// `a / b`. Vectors divide floats much faster, and that is exact for numbers of up to 24 bits.
template <IntegerLanes V>
RUSHLIGHT_INLINE V whole_quotient(const V& a, const V& b) {
  if constexpr (sizeof(Element<V>) == 4) {
    if (V::arithmetic().exact_division) {
      using Real = typename V::template With<float>;
      const Real x = convert<Real>(a);
      const Real y = convert<Real>(b);
      const auto of_integers = [&] { return std::array{a / b}; };
      return where_needed<V, 1>(magnitude(x) >= Real(0x1p24F), of_integers, {convert<V>(x / y)})[0];
    }
  }
  return a / b;
}

}  // namespace detail

// For integers, a divisor of zero gives zero, and the lowest number over -1 wraps to itself.

template <IntegerLanes V>
RUSHLIGHT_INLINE V trunc_divide(const V& a, const V& b) {
  return select(b == V(0), V(0), detail::whole_quotient(a, b));
}
template <RealLanes V>
RUSHLIGHT_INLINE V trunc_divide(const V& a, const V& b) {
  return trunc(divide(a, b));
}

template <IntegerLanes V>
RUSHLIGHT_INLINE V fmod(const V& a, const V& b) {
  return select(b == V(0), V(0), a - detail::whole_quotient(a, b) * b);
}

namespace detail {

/// Even a loose division gives a quotient of this many bits to well within one half.
template <RealLanes V>
inline constexpr int kQuotientBits = Format<V>::kDigits - 5;

/// Exactly `x` less a whole multiple of `y`, in (-y, y). Both are moderate, `x` is a multiple of
/// the last place of `y`, and their quotient has at most one bit more than `kQuotientBits`.
template <RealLanes V>
RUSHLIGHT_INLINE V reduce_modulo(const V& x, const V& y) {
  return residual(x, round_to_even(x / y), y);
}

template <RealLanes V>
RUSHLIGHT_INLINE V lift_modulo(const V& rest, const V& y) {
  return select(rest < V(0), rest + y, rest);
}

/// x modulo y for any 0 <= y <= x, by long division with `kQuotientBits` to a digit.
template <RealLanes V>
RUSHLIGHT_RARE V modulo_extreme(V x, V y) {
  using State = std::array<V, 2>;
  const Scaled<V> dividend = split(x);
  const Scaled<V> divisor = split(y);
  const Mask<V> defined = is_finite(x) & (y > V(0));
  const auto unfinished = [](const State& state) { return state[1] > V(0); };
  const auto next_digit = [&](const State& state) {
    const V bits = smaller(state[1], kQuotientBits<V>);
    return State{reduce_modulo(state[0] * power_of_two(bits), divisor.fraction), state[1] - bits};
  };
  const State start = {reduce_modulo(dividend.fraction, divisor.fraction),
                       select(defined, dividend.exponent - divisor.exponent, V(0))};
  const V rest = lift_modulo(iterate(start, unfinished, next_digit)[0], divisor.fraction);
  return select(defined, scale(rest, divisor.exponent), V(Format<V>::kNan));
}

/// Whether the quotient that left this remainder was rounded up.
template <Lanes V>
RUSHLIGHT_INLINE Mask<V> opposes(const V& rest, const V& divisor) {
  return (rest != V(0)) & ((rest < V(0)) ^ (divisor < V(0)));
}

}  // namespace detail

/// Exact.
template <RealLanes V>
RUSHLIGHT_INLINE V fmod(const V& a, const V& b) {
  constexpr auto kLargestQuotient = Element<V>(1LL << detail::kQuotientBits<V>);
  const V x = magnitude(a);
  const V y = magnitude(b);
  const Mask<V> is_own_remainder = x < y;
  const Mask<V> ordinary = is_moderate(y) & (x < y * kLargestQuotient);
  const V rest = where_needed(
      !(ordinary | is_own_remainder), [&] { return detail::modulo_extreme(x, y); },
      detail::lift_modulo(detail::reduce_modulo(x, y), y));
  return select(is_own_remainder, a, copy_sign(rest, a));
}

template <Lanes V>
RUSHLIGHT_INLINE V remainder(const V& a, const V& b) {
  const V rest = fmod(a, b);
  const V moved = select(detail::opposes(rest, b), rest + b, rest);
  if constexpr (RealLanes<V>) {
    return copy_sign(moved, b);
  } else {
    return moved;
  }
}

template <IntegerLanes V>
RUSHLIGHT_INLINE V floor_divide(const V& a, const V& b) {
  const V quotient = detail::whole_quotient(a, b);
  const V floored = select(detail::opposes(a - quotient * b, b), quotient - V(1), quotient);
  return select(b == V(0), V(0), floored);
}

/// As in Python, from the exact remainder: the plain quotient may have been rounded up to a whole
/// number.
template <RealLanes V>
RUSHLIGHT_INLINE V floor_divide(const V& a, const V& b) {
  const V rest = fmod(a, b);
  const V truncated = divide(select(b == V(0), a, a - rest), b);
  const V quotient = select(detail::opposes(rest, b), truncated - V(1), truncated);
  const V below = floor(quotient);
  const V whole = select(quotient - below > V(0.5), below + V(1), below);
  return flip_sign(copy_sign(whole, a), b);
}

namespace detail {

template <IntegerLanes U>
RUSHLIGHT_INLINE U gcd_by_euclid(const U& x, const U& y) {
  using State = std::array<U, 2>;
  const auto unfinished = [](const State& state) { return state[1] != U(0); };
  const auto divide = [](const State& state) { return State{state[1], state[0] % state[1]}; };
  return iterate(State{x, y}, unfinished, divide)[0];
}

/// Each step at least halves the product of the two.
template <IntegerLanes U>
RUSHLIGHT_INLINE U gcd_by_stein(const U& x, const U& y) {
  using State = std::array<U, 2>;
  // Counted in their common power of two, the first number is always odd.
  const U unit = (x | y) & -(x | y);
  const auto is_odd = [&](const U& n) { return (n & unit) != U(0); };
  const auto unfinished = [](const State& state) { return state[1] != U(0); };
  const auto halve = [&](const State& state) {
    const Mask<U> subtracts = is_odd(state[1]);
    const U least = smaller(state[0], state[1]);
    const U difference = larger(state[0], state[1]) - least;
    return State{select(subtracts, least, state[0]), select(subtracts, difference, state[1]) >> 1};
  };
  return iterate(State{select(is_odd(x), x, y), select(is_odd(x), y, x)}, unfinished, halve)[0];
}

}  // namespace detail

/// A GPU's threads take remainders side by side; a CPU's lanes would take them in turn.
template <IntegerLanes V>
RUSHLIGHT_INLINE V gcd(const V& a, const V& b) {
  const auto x = bit_cast<Unsigned<V>>(abs(a));
  const auto y = bit_cast<Unsigned<V>>(abs(b));
  if constexpr (requires { x % y; }) {
    return bit_cast<V>(detail::gcd_by_euclid(x, y));
  } else {
    return bit_cast<V>(detail::gcd_by_stein(x, y));
  }
}

template <IntegerLanes V>
RUSHLIGHT_INLINE V lcm(const V& a, const V& b) {
  return abs(trunc_divide(a, gcd(a, b)) * b);
}

}  // namespace rushlight::math
