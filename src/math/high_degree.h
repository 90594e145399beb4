#pragma once

// Legendre and Laguerre polynomials of a degree beyond the recurrence's reach. Liouville's
// transformation turns the equation of each into Bessel's, but for a bounded term (Olver,
// "Asymptotics and Special Functions", chapter 12). That term is taken into the argument and the
// amplitude of J0, which leaves an error of about n^-3.

#include "math/modified_bessel.h"
#include "math/ordinary_bessel.h"
#include "math/recurrence.h"

namespace rushlight::math {
namespace detail {

/// A polynomial near e^growth sqrt(F) (1 - t)^(-1/4) J0(rate sqrt(t) F), where F is the
/// hypergeometric function 2F1(a, 1/2; 3/2; t) and |t| is at most 1/2.
template <RealLanes V>
struct BesselForm {
  DoubleWord<V> t;
  DoubleWord<V> rate;
  Element<V> a;
  V growth;
  /// In the argument z of J0, the bounded term is (h F^2 - 1) / (4 z^2), and its integral is
  /// (1 - g F) / (4 z).
  V g;
  V h;
};

/// F, in at most 106 steps.
template <RealLanes V>
RUSHLIGHT_INLINE DoubleWord<V> arc_over_root(const DoubleWord<V>& t, Element<V> a) {
  // The index k, and the words of (a)_k t^k / k! and of the sum.
  using State = std::array<V, 5>;
  const auto step = [&](const State& state) {
    const V& k = state[0];
    const DoubleWord<V> term = DoubleWord<V>{state[1], state[2]} * t * (k + a) / (k + 1);
    const DoubleWord<V> sum = DoubleWord<V>{state[3], state[4]} + term / multiply_add(k, 2, 3);
    const DoubleWord<V> next = normalized(sum);
    return State{k + 1, term.high, term.low, next.high, next.low};
  };
  const auto unfinished = [](const State& state) {
    return magnitude(state[1]) > Format<V>::kEpsilon * Format<V>::kEpsilon;
  };
  const State end = iterate<V, 5>({V(0), V(1), V(0), V(1), V(0)}, unfinished, step);
  return {end[3], end[4]};
}

/// J0 of a number that is not negative, whose low word may be many turns.
template <RealLanes V>
RUSHLIGHT_INLINE V j0_of_words(const DoubleWord<V>& z) {
  const BesselPair<V> far = far_bessel(z.high, 0);
  const SinCos<V> turn = shared_sin_cos(z.low);
  return select(z.high > kBesselWaveFrom<V>, multiply_add(far.j, turn.cos, -far.y * turn.sin),
                near_j0(z.high));
}

template <RealLanes V>
RUSHLIGHT_RARE V evaluate(const BesselForm<V>& form) {
  using F = Format<V>;
  const DoubleWord<V> arc = arc_over_root(form.t, form.a);
  const V side = flip_sign(V(1), form.t.high);
  const DoubleWord<V> size = rescaled(form.t, side);
  const V root = sqrt(size.high);
  const V root_low =
      (residual(size.high, root, root) + size.low) / larger(root + root, F::kSmallestNormal);
  const DoubleWord<V> lead = DoubleWord<V>{root, root_low} * arc * form.rate;

  // Both corrections vanish with t. Where they are skipped they are less than their rounding error.
  const V square = lead.high * lead.high;
  const V g = form.g * arc.high;
  const V h = form.h * arc.high * arc.high;
  const V shift = select(square > F::kEpsilon, (V(1) - g) * side / (lead.high * 8), 0);
  const V gain = select(square > V(1), (V(2) - g - h) * side / (square * 16), 0);
  const DoubleWord<V> z = exact_sum(lead.high, lead.low + shift);
  const V amplitude = sqrt_moderate(divide_moderate(arc.high, sqrt_moderate(V(1) - form.t.high)));

  // For a negative t the argument is imaginary.
  const Mask<V> grows = form.t.high < V(0);
  const V bessel = select(grows, special_i0e(z.high), j0_of_words(z));
  return times_exp(multiply_add(amplitude, gain, amplitude) * bessel,
                   select(grows, z, {0, 0}) + DoubleWord<V>{form.growth, 0});
}

}  // namespace detail

template <RealLanes V>
RUSHLIGHT_INLINE V high_legendre(const V& x, const V& n) {
  // Long before 2, it overflows.
  const V size = select(magnitude(x) > V(2), V(2), magnitude(x));
  const DoubleWord<V> t = rescaled(exact_sum(V(1), -size), V(0.5));
  const V rest = V(1) - t.high;
  const V value = detail::evaluate<V>({.t = t,
                                       .rate = exact_sum(n + n, V(1)),
                                       .a = 0.5,
                                       .growth = 0,
                                       .g = size / square_root(rest),
                                       .h = V(1) / rest});
  const Mask<V> odd = !is_whole(n * 0.5);
  return select(odd, flip_sign(select(x == V(0), V(0), value), x), value);
}

template <RealLanes V>
RUSHLIGHT_INLINE V high_laguerre(const V& x, const V& n) {
  using F = Format<V>;
  const DoubleWord<V> rate = exact_sum(n * 4, V(2));
  const Mask<V> inside = magnitude(x) <= rate.high * 0.5;
  const DoubleWord<V> rough = DoubleWord<V>{select(inside, x, 0), 0} / rate.high;
  const DoubleWord<V> t = ordered_sum(rough.high, rough.low - rough.high * (rate.low / rate.high));
  const V rest = V(1) - t.high;
  const V square = t.high * t.high * 4;
  const V value = detail::evaluate<V>(
      {.t = t,
       .rate = rate,
       .a = -0.5,
       .growth = x * 0.5,
       .g = multiply_add(square, F::kThird[0], V(1) - t.high * 4) / (rest * square_root(rest)),
       .h = (square + 1) / cube(rest)});
  // Elsewhere it overflows, and the sign is known only beyond the last root.
  const V sign = select(x < V(0), V(1), select(x > rate.high, alternating_sign(n), F::kNan));
  return select(inside, value, sign * F::kInfinity);
}

}  // namespace rushlight::math
