#pragma once

// The regularized incomplete gamma functions P(a, x) and Q(a, x) = 1 - P(a, x). The methods and
// their domains follow Gil, Segura and Temme, "Efficient and accurate algorithms for the
// computation and inversion of the incomplete gamma function ratios" (2012). No loop has over 130
// steps.

#include "math/gamma.h"

namespace rushlight::math {
namespace detail {

/// x^a e^-x / gamma(a + 1), which every method has as a factor, as factor * e^-exponent.
template <RealLanes V>
struct GammaKernel {
  V factor;
  /// For a large `a` it is x - a - a log(x / a).
  DoubleWord<V> exponent;
};

/// For positive finite arguments.
template <RealLanes V>
RUSHLIGHT_SHARED GammaKernel<V> gamma_kernel(V a, V x) {
  using F = Format<V>;
  const Mask<V> large = a > kStirlingFrom<V>;
  const DoubleWord<V> difference = exact_sum(x, select(large, -a, 0));
  const DoubleWord<V> rough = difference - precise_log_of_quotient(x, select(large, a, 1)) * a;
  const V whole = round_to_even(a);
  const V log_gamma = lgamma_of_parts(whole + 1, a - whole);
  const DoubleWord<V> exponent =
      exact_sum(rough.high, rough.low) + DoubleWord<V>{select(large, V(0), log_gamma), 0};

  const V root = sqrt(a) * (2 * std::numbers::sqrt2_v<Element<V>> * Special<V>::kHalfRootPi[0]);
  const V factor = select(large, divide(exp(-stirling_rest(a)), root), 1);
  // The product might overflow here, where neighbouring numbers are many deviations apart.
  const DoubleWord<V> step{select(x == a, V(0), F::kInfinity), 0};
  return {factor, select(a > F::kModerate * F::kModerate, step, exponent)};
}

/// The sum of x^k / ((a + 1) ... (a + k)), which is P over the kernel.
template <RealLanes V>
RUSHLIGHT_INLINE V lower_gamma_series(const Mask<V>& wanted, const V& a, const V& x) {
  using State = std::array<V, 3>;
  const auto step = [&](const State& state) {
    const auto& [k, term, sum] = state;
    const V next = term * (x / (a + k));
    return State{k + 1, next, sum + next};
  };
  const auto unfinished = [&](const State& state) {
    return wanted & (state[1] > Format<V>::kEpsilon / 4);
  };
  return iterate<V, 3>({V(1), V(1), V(0)}, unfinished, step)[2] + 1;
}

/// Legendre's continued fraction, which is Q over the kernel, for an x of at least 1 and `a`. It is
/// summed from a depth that is known to be enough, since rounding errors then fade.
template <RealLanes V>
RUSHLIGHT_INLINE V upper_gamma_fraction(const Mask<V>& wanted, const V& a, const V& x) {
  using State = std::array<V, 2>;
  constexpr bool kSingle = Format<V>::kSingle;
  const V depth = round_to_even(V(kSingle ? 22 : 104) / x) + (kSingle ? 10 : 20);
  const V base = x - a + 1;
  const auto step = [&](const State& state) {
    const auto& [k, rest] = state;
    return State{k - 1, k * (k - a) / (multiply_add(k, 2, base) - rest)};
  };
  const State last = iterate<V, 2>(
      {select(wanted, depth, 0), V(0)}, [](const State& state) { return state[0] > V(0); }, step);
  return divide(a, base - last[1]);
}

/// Q for an `a` and an x below 1, where 1 - P would cancel. `log_power` is the logarithm of x^a /
/// gamma(a + 1).
template <RealLanes V>
RUSHLIGHT_INLINE V upper_gamma_near_zero(const V& a, const V& x, const V& log_power) {
  using State = std::array<V, 2>;
  const auto step = [&](const State& state) {
    const auto& [k, sum] = state;
    return State{k - 1, x / k * (V(1) / (a + k) - sum)};
  };
  const V sum = iterate<V, 2>(
      {V(Format<V>::kSingle ? 11 : 18), V(0)}, [](const State& state) { return state[0] > V(0); },
      step)[1];
  const V less_one = expm1(log_power);
  return multiply_add(a * sum, less_one + 1, -less_one);
}

/// What Temme's uniform expansion adds to erfc, over the kernel. It holds for a >= 12, |eta| <= 1.
template <RealLanes V>
RUSHLIGHT_INLINE V uniform_gamma_series(const V& a, const V& eta) {
  constexpr auto& kSeries = Special<V>::kTemme;
  const V u = V(1) / a;
  V sum = 0;
  std::array<V, 2> earlier{0, 0};
  for (int m = std::size(kSeries) - 1; m > 0; --m) {
    V& term = earlier[m % 2];
    term = multiply_add(u * static_cast<Element<V>>(m + 1), term, kSeries[m]);
    sum = multiply_add(sum, eta, term);
  }
  return sum;
}

template <RealLanes V>
struct GammaRatios {
  V lower;
  V upper;
};

/// For positive finite arguments. Each method gives the ratio on the side of x away from `a`.
template <RealLanes V>
RUSHLIGHT_INLINE GammaRatios<V> ordinary_gamma_ratios(const V& a, const V& x) {
  const GammaKernel<V> kernel = gamma_kernel(a, x);
  const V exponent = rounded(kernel.exponent);
  const Mask<V> left = x < larger(a, 1);
  const Mask<V> vanishes = exponent > kVanishingErfc<V> * kVanishingErfc<V>;
  const Mask<V> central = (a >= V(12)) & (exponent <= a * 0.5);
  const Mask<V> summed = !(vanishes | central);

  const V series = select(left, lower_gamma_series(summed & left, a, x),
                          upper_gamma_fraction(summed & !left, a, x));
  const auto uniform = [&] {
    const V root = sqrt(larger(exponent, 0));
    const V eta = root * sqrt(V(2) / a);
    const V rest = kernel.factor * uniform_gamma_series(a, select(left, -eta, eta));
    return times_scaled_erfc<V>({0.5, 0}, root) + select(left, -rest, rest);
  };
  const V scaled = where_needed(central & !vanishes, uniform, series * kernel.factor);
  const V tail = select(vanishes, V(0), times_exp(scaled, -kernel.exponent));

  const auto near_zero = [&] {
    const V whole = round_to_even(a);
    return upper_gamma_near_zero(a, x, a * shared_log(x) - lgamma_of_parts(whole + 1, a - whole));
  };
  const V rest = where_needed(left & (a < V(1)) & (tail > V(0.5)), near_zero, V(1) - tail);
  return {select(left, smaller(tail, 1), rest), select(left, rest, tail)};
}

template <RealLanes V>
RUSHLIGHT_INLINE Mask<V> is_positive_and_finite(const V& x) {
  return (x > V(0)) & (x < Format<V>::kInfinity);
}

template <RealLanes V>
RUSHLIGHT_SHARED GammaRatios<V> gamma_ratios(V a, V x) {
  const Mask<V> ordinary = is_positive_and_finite(a) & is_positive_and_finite(x);
  const GammaRatios<V> ratios =
      ordinary_gamma_ratios(select(ordinary, a, 1), select(ordinary, x, 1));
  const Mask<V> defined = (a >= V(0)) & (x >= V(0)) & (a != x);
  const V limit = select(defined, select(x > a, V(1), 0), Format<V>::kNan);
  return {select(ordinary, ratios.lower, limit), select(ordinary, ratios.upper, V(1) - limit)};
}

}  // namespace detail

template <RealLanes V>
RUSHLIGHT_INLINE V igamma(const V& a, const V& x) {
  return detail::gamma_ratios(a, x).lower;
}

template <RealLanes V>
RUSHLIGHT_INLINE V igammac(const V& a, const V& x) {
  return detail::gamma_ratios(a, x).upper;
}

/// x^(a - 1) e^-x / gamma(a), which is the slope of P in x.
template <RealLanes V>
RUSHLIGHT_INLINE V gamma_density(const V& a, const V& x) {
  using F = Format<V>;
  const detail::GammaKernel<V> kernel = detail::gamma_kernel(a, x);
  const V density =
      times_exp(kernel.factor * a, -kernel.exponent - precise_log_of_quotient(x, V(1)));
  const V at_zero = select(a < V(1), V(F::kInfinity), select(a == V(1), a, 0));
  const V limit = select((a >= V(0)) & (x >= V(0)), select(x == V(0), at_zero, 0), F::kNan);
  return select(detail::is_positive_and_finite(a) & detail::is_positive_and_finite(x), density,
                limit);
}

}  // namespace rushlight::math
