#pragma once

// Poisson and binomial counts as functions of two uniform numbers in (0, 1). Small means invert the
// distribution. Large ones take the transformed rejection of Hörmann: "The transformed rejection
// method for generating Poisson random variables" and "The generation of binomial random variates"
// (both 1993), whose constants these are.

#include <numbers>

#include "math/exponential.h"
#include "math/random.h"
#include "math/rounding.h"

namespace rushlight::math {
namespace detail {

inline constexpr int kLargeMean = 10;
/// At least two attempts in three succeed, so this bound on the loop is never reached.
inline constexpr int kMostAttempts = 100;

/// Two more uniform numbers from the bits of the last two, by Philox-2x32-10 or Philox-2x64-10.
template <RealLanes V>
RUSHLIGHT_RARE std::array<V, 2> next_chances(V u, V v) {
  using U = Unsigned<V>;
  using Bits = Element<U>;
  const U multiplier = static_cast<Bits>(Format<V>::kSingle ? 0xD256D193 : 0xD2B74407B1CE6E93);
  constexpr auto kBump = static_cast<Bits>(0x9E3779B97F4A7C15 >> (64 - Format<V>::kWidth));
  std::array<U, 2> words = {bit_cast<U>(u), bit_cast<U>(v)};
  for (Bits round = 0; round < 10; ++round) {
    words = {multiply_high(words[0], multiplier) ^ U(round * kBump) ^ words[1],
             words[0] * multiplier};
  }
  return {chance<V>(words[0]), chance<V>(words[1])};
}

/// The logarithm of the Poisson probability of k = mean + excess, in a form that does not cancel
/// (Loader, "Fast and accurate computation of binomial probabilities", 2000).
template <RealLanes V>
RUSHLIGHT_RARE V log_poisson(V k, V mean, V excess) {
  using T = Element<V>;
  const V t = excess / mean;
  static constexpr T kSeries[] = {T(1) / 2, T(-1) / 6, T(1) / 12, T(-1) / 20, T(1) / 30};
  const V deviance = select(magnitude(t) < T(0.004), excess * t * polynomial(t, kSeries),
                            k * log1p_ordinary(t) - excess);
  // What Stirling's formula leaves of log(k!), by Stieltjes's continued fraction.
  const V rest =
      V(T(1) / 12) / (k + V(T(1) / 30) / (k + V(T(53) / 210) / (k + V(T(195) / 371) / k)));
  return select(k == V(0), -mean, -deviance - rest - log(k * (2 * std::numbers::pi_v<T>)) * 0.5);
}

/// The least k at which the probabilities sum to `u` or more. The one of k is that of k - 1 times
/// (top - k * slope) / k.
template <RealLanes V>
RUSHLIGHT_INLINE V invert(const Mask<V>& wanted, const V& u, const V& first, const V& top,
                          const V& slope) {
  using State = std::array<V, 3>;
  // Rounding may leave the sum short of u for ever, so the search ends where terms stop counting.
  const auto unfinished = [&](const State& state) {
    const auto& [k, term, left] = state;
    return wanted & (left > term) & (term > Format<V>::kEpsilon / 8);
  };
  const auto step = [&](const State& state) -> State {
    const auto& [k, term, left] = state;
    return {k + 1, term * (top - (k + 1) * slope) / (k + 1), left - term};
  };
  return iterate(State{0, first, u}, unfinished, step)[0];
}

/// The transformation that proposes counts, and the tests that accept them.
template <RealLanes V>
struct Hat {
  V a;
  V b;
  /// Proposals centre on mean + offset.
  V mean;
  V offset;
  V squeeze;
  V height;
  V most;
};

template <RealLanes V, class LogDensity>
RUSHLIGHT_INLINE V reject(const Mask<V>& wanted, const V& first_u, const V& first_v,
                          const Hat<V>& hat, const LogDensity& log_density) {
  using State = std::array<V, 4>;
  const V whole = floor(hat.mean);
  const auto unfinished = [&](const State& state) {
    return wanted & (state[0] < V(0)) & (state[1] < V(kMostAttempts));
  };
  const auto attempt = [&](const State& state) -> State {
    const auto& [none, attempts, u, v] = state;
    const V edge = smaller(u, V(1) - u);
    const V spread = ((hat.a + hat.a) / edge + hat.b) * (u - 0.5);
    const V k = whole + floor(spread + (hat.mean - whole + hat.offset));
    const auto with_full_test = [&] {
      const V level = log(v * hat.height / (hat.a / (edge * edge) + hat.b));
      return select((k >= V(0)) & (k <= hat.most) & (level <= log_density(k)), k, none);
    };
    const Mask<V> squeezed = (edge >= Element<V>(0.07)) & (v <= hat.squeeze);
    const std::array<V, 2> next = next_chances(u, v);
    return {where_needed(!squeezed, with_full_test, k), attempts + 1, next[0], next[1]};
  };
  return iterate(State{-1, 0, first_u, first_v}, unfinished, attempt)[0];
}

}  // namespace detail

template <RealLanes V>
RUSHLIGHT_INLINE V poisson_count(const V& rate, const V& u, const V& v) {
  using T = Element<V>;
  const Mask<V> small = rate < V(detail::kLargeMean);
  const Mask<V> large =
      (rate >= V(detail::kLargeMean)) & (rate < Format<V>::kModerate * Format<V>::kModerate);
  const V b = square_root(rate) * T(2.53) + T(0.931);
  const detail::Hat<V> hat{.a = b * T(0.02483) - T(0.059),
                           .b = b,
                           .mean = rate,
                           .offset = T(0.43),
                           .squeeze = V(T(0.9277)) - V(T(3.6224)) / (b - 2),
                           .height = V(T(1.1328)) / (b - T(3.4)) + T(1.1239),
                           .most = Format<V>::kInfinity};
  const auto log_density = [&](const V& k) { return detail::log_poisson(k, rate, k - rate); };
  // Beyond the large rates, the deviation is far below the last place of the mean.
  return select(small, detail::invert(small & (rate > V(0)), u, exp(-rate), rate, V(0)),
                select(large, detail::reject(large, u, v, hat, log_density), rate));
}

/// Probabilities beyond [0, 1] count as its ends, and negative counts as zero.
template <RealLanes V>
RUSHLIGHT_INLINE V binomial_count(const V& count, const V& probability, const V& u, const V& v) {
  using T = Element<V>;
  const V n = larger(floor(count), 0);
  const Mask<V> counts_failures = probability > V(0.5);
  const V p = larger(select(counts_failures, V(1) - probability, probability), 0);
  const V q = V(1) - p;
  const V mean = n * p;
  const Mask<V> small = mean < V(detail::kLargeMean);
  const Mask<V> large =
      (mean >= V(detail::kLargeMean)) & (mean < Format<V>::kModerate * Format<V>::kModerate);

  const V deviation = square_root(mean * q);
  const V b = deviation * T(2.53) + T(1.15);
  const detail::Hat<V> hat{.a = b * T(0.0248) + p * T(0.01) - T(0.0873),
                           .b = b,
                           .mean = mean,
                           .offset = 0.5,
                           .squeeze = V(T(0.92)) - V(T(4.2)) / b,
                           .height = (V(T(5.1)) / b + T(2.83)) * deviation,
                           .most = n};
  // But for a constant, this is the chance of k successes and n - k failures as Poisson counts.
  const auto log_weight = [&](const V& k) {
    return detail::log_poisson(k, mean, k - mean) + detail::log_poisson(n - k, n * q, mean - k);
  };
  const auto log_density = [&](const V& k) { return log_weight(k) - log_weight(floor(mean + p)); };

  const V odds = p / q;
  const V inverted = detail::invert(small, u, exp(n * log1p_ordinary(-p)), (n + 1) * odds, odds);
  const V k = select(small, smaller(inverted, n),
                     select(large, detail::reject(large, u, v, hat, log_density), mean));
  return select(is_nan(count) | is_nan(probability), count + probability,
                select(counts_failures, n - k, k));
}

}  // namespace rushlight::math
