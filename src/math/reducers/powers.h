#pragma once

// Sums of exponentials and of powers. They are kept relative to their greatest term, so they cannot
// overflow, and what underflows does not matter.

#include <numbers>

#include "math/exponential.h"
#include "math/logarithm.h"
#include "math/reducer.h"

namespace rushlight::math {

/// The greatest term, and the sum for the others, which adding its own 1 would round away.
template <RealLanes V>
struct LogSumExp {
  using Term = V;
  using State = std::array<V, 2>;
  static constexpr Cost kCost = Cost::Dear;

  RUSHLIGHT_INLINE State identity() const { return {-Format<V>::kInfinity, -1}; }
  RUSHLIGHT_INLINE State start(const V& x) const { return {x, 0}; }
  RUSHLIGHT_INLINE State combine(const State& a, const State& b) const {
    const Mask<V> a_leads = a[0] > b[0];
    const auto [top, rest] = select_state(a_leads, a, b);
    const V weight = exp(select(a[0] == b[0], V(0), -magnitude(a[0] - b[0])));
    return {top, multiply_add(select(a_leads, b[1], a[1]) + 1, weight, rest)};
  }
  RUSHLIGHT_INLINE std::tuple<V> finish(const State& state) const {
    return {state[0] + log1p(state[1])};
  }
};

/// The magnitude with the greatest power, signed as p is so that it is also the greatest number,
/// and the sum of all powers over that one.
template <RealLanes V>
class NormP {
 public:
  using Term = V;
  using State = std::array<V, 2>;
  static constexpr Cost kCost = Cost::Dear;

  RUSHLIGHT_INLINE explicit NormP(const V& p) : p_(p) {}

  RUSHLIGHT_INLINE State identity() const {
    return {select(p_ > V(0), V(0), -Format<V>::kInfinity), 0};
  }
  RUSHLIGHT_INLINE State start(const V& x) const { return {copy_sign(x, p_), 1}; }
  RUSHLIGHT_INLINE State combine(const State& a, const State& b) const {
    const Mask<V> a_leads = a[0] > b[0];
    const auto [top, sum] = select_state(a_leads, a, b);
    const auto [lesser, lesser_sum] = select_state(a_leads, b, a);
    const V logarithm = select(lesser == top, V(0), log_of_ratio(lesser, top));
    return {top, multiply_add(lesser_sum, exp(p_ * logarithm), sum)};
  }
  RUSHLIGHT_INLINE std::tuple<V> finish(const State& state) const {
    return {times_exp(magnitude(state[0]), divide(log(state[1]), p_), 0)};
  }

 private:
  /// The ratio itself might underflow where a small power of it does not.
  RUSHLIGHT_INLINE static V log_of_ratio(const V& above, const V& below) {
    const Scaled<V> x = split(above);
    const Scaled<V> y = split(below);
    return multiply_add(x.exponent - y.exponent, std::numbers::ln2_v<Element<V>>,
                        log(x.fraction / y.fraction));
  }

  V p_;
};

}  // namespace rushlight::math
