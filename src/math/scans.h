#pragma once

// The rules of the scans. A rule has:
//
//   State                     lanes, or a struct of two states
//   identity()                the state of no elements
//   start(element)            the state of one
//   combine(earlier, later)   associative, but for rounding
//   value(state)              the output, and `integer(state)` if there is a second one

#include <array>
#include <limits>
#include <type_traits>

#include "math/complex_functions.h"
#include "math/logarithm.h"
#include "math/parts.h"
#include "math/rows.h"

namespace rushlight::math::scans {

template <class Number>
using Integer = typename Part<Number>::template With<std::int64_t>;

/// What a scan is given for one place in its line. Most rules use the value alone.
template <class Number>
struct ScanElement {
  Number value;
  Number factor;
  Integer<Number> position;
};

template <class Rule>
concept GivesIntegers = requires(typename Rule::State state) { Rule::integer(state); };
template <class Rule>
concept TakesFactors = Rule::kTakesFactors;

/// Calls `visit` with each of the lanes that a state consists of.
template <class State, class Visit>
RUSHLIGHT_INLINE void for_each_word(State& state, const Visit& visit) {
  if constexpr (Lanes<State>) {
    visit(state);
  } else {
    auto& [first, second] = state;
    for_each_word(first, visit);
    for_each_word(second, visit);
  }
}

/// How many lanes as large as `V` a state consists of.
template <class State, Lanes V>
inline constexpr std::size_t kWordCount = sizeof(State) / sizeof(V);  // NOLINT(*-sizeof-*)

/// `where_needed` for a state that consists of `V` alone.
template <RealLanes V, class State, class Compute>
RUSHLIGHT_INLINE State state_where_needed(const Mask<V>& mask, const Compute& compute,
                                          State state) {
  using Array = std::array<V, kWordCount<State, V>>;
  const auto flat = [](State whole) {
    Array words;
    std::size_t next = 0;
    for_each_word(whole, [&](const V& word) { words[next++] = word; });
    return words;
  };
  const Array chosen = where_needed(mask, [&] { return flat(compute()); }, flat(state));
  std::size_t next = 0;
  for_each_word(state, [&](V& word) { word = chosen[next++]; });
  return state;
}

/// For integers, and for real numbers in lanes that are wider than the output.
template <Lanes V>
struct PlainSum {
  using Number = V;
  using State = V;

  RUSHLIGHT_INLINE static State identity() { return Element<V>{0}; }
  RUSHLIGHT_INLINE static State start(const ScanElement<V>& element) { return element.value; }
  RUSHLIGHT_INLINE static State combine(const State& a, const State& b) { return a + b; }
  RUSHLIGHT_INLINE static V value(const State& state) { return state; }
};

/// Sums the rounding errors too, so that they do not pile up.
template <RealLanes V>
struct CompensatedSum {
  using Number = V;
  using State = DoubleWord<V>;

  RUSHLIGHT_INLINE static State identity() { return {0, 0}; }
  RUSHLIGHT_INLINE static State start(const ScanElement<V>& element) {
    return {element.value, kNothing<V>};
  }
  RUSHLIGHT_INLINE static State combine(const State& a, const State& b) {
    const State sum = exact_sum(a.high, b.high);
    return {sum.high, a.low + (sum.low + b.low)};
  }
  RUSHLIGHT_INLINE static V value(const State& state) {
    return state.high + select(is_finite(state.low), state.low, 0);
  }
};

template <IntegerLanes V>
struct IntegerProduct {
  using Number = V;
  using State = V;

  RUSHLIGHT_INLINE static State identity() { return Element<V>{1}; }
  RUSHLIGHT_INLINE static State start(const ScanElement<V>& element) { return element.value; }
  RUSHLIGHT_INLINE static State combine(const State& a, const State& b) { return a * b; }
  RUSHLIGHT_INLINE static V value(const State& state) { return state; }
};

/// Arithmetic on real or complex numbers whose exponent has no limit.
template <class Number>
struct Unbounded {
  using V = Part<Number>;
  using Value = Scaled<Number, V>;

  /// Below the exponent of any other number.
  static constexpr Element<V> kExponentOfZero = -0x1p100;

  RUSHLIGHT_INLINE static Value zero() { return {from_real<Number>(0), kExponentOfZero}; }
  RUSHLIGHT_INLINE static Value one() { return {from_real<Number>(1), 0}; }

  /// Within a factor of two of the modulus, unless it overflows.
  RUSHLIGHT_INLINE static V size_of(const Number& x) {
    if constexpr (Lanes<Number>) {
      return magnitude(x);
    } else {
      return magnitude(x.re) + magnitude(x.im);
    }
  }

  /// x * 2^exponent, with a fraction that is far from both ends of the range.
  RUSHLIGHT_INLINE static Value from(const Number& x, const V& exponent = kNothing<V>) {
    using F = Format<V>;
    const V size = size_of(x);
    const V field = from_small_integer<V>(bit_cast<Unsigned<V>>(size) >> F::kFractionBits);
    const V shift = smaller(field - F::kBias, F::kBias - 1);
    return {x * power_of_two(-shift), select(size == V(0), V(kExponentOfZero), exponent + shift)};
  }

  RUSHLIGHT_INLINE static Value product(const Value& a, const Value& b) {
    return from(a.fraction * b.fraction, a.exponent + b.exponent);
  }

  RUSHLIGHT_INLINE static Value sum(const Value& a, const Value& b) {
    const V top = larger(a.exponent, b.exponent);
    const V negligible = 1 - Format<V>::kBias;
    return from(a.fraction * power_of_two(larger(a.exponent - top, negligible)) +
                    b.fraction * power_of_two(larger(b.exponent - top, negligible)),
                top);
  }

  RUSHLIGHT_INLINE static Number rounded(const Value& x) {
    return partwise([&](const V& part) { return scale(part, x.exponent); }, x.fraction);
  }
};

/// The product of a stretch of a line may overflow where none from the line's start does, so the
/// exponent is then kept apart.
template <class N>
struct Product {
  using Number = N;
  using V = Part<N>;
  using Arithmetic = Unbounded<N>;
  using State = typename Arithmetic::Value;

  RUSHLIGHT_INLINE static State identity() { return Arithmetic::one(); }
  RUSHLIGHT_INLINE static State start(const ScanElement<N>& element) {
    return {element.value, kNothing<V>};
  }
  RUSHLIGHT_INLINE static State combine(const State& a, const State& b) {
    using F = Format<V>;
    const N plain = a.fraction * b.fraction;
    const V size = Arithmetic::size_of(plain);
    const Mask<V> in_range = ((size > F::kSmallestNormal / F::kEpsilon) & (size < F::kInfinity)) |
                             (Arithmetic::size_of(a.fraction) == V(0));
    const auto rescaled = [&] {
      const State x = Arithmetic::from(a.fraction, a.exponent);
      const State y = Arithmetic::from(b.fraction, b.exponent);
      return State{x.fraction * y.fraction, x.exponent + y.exponent};
    };
    return state_where_needed<V>(!in_range, rescaled, State{plain, a.exponent + b.exponent});
  }
  RUSHLIGHT_INLINE static N value(const State& state) {
    const auto scaled = [&] { return Arithmetic::rounded(state); };
    return state_where_needed<V>(state.exponent != V(0), scaled, state.fraction);
  }
};

/// h[i] = factor[i] * h[i - 1] + value[i], given as a fraction and an exponent of two.
template <class N>
struct Recurrence {
  using Number = N;
  using Arithmetic = Unbounded<N>;
  /// The function h -> factor * h + offset.
  struct State {
    typename Arithmetic::Value factor;
    typename Arithmetic::Value offset;
  };

  static constexpr bool kTakesFactors = true;

  RUSHLIGHT_INLINE static State identity() { return {Arithmetic::one(), Arithmetic::zero()}; }
  RUSHLIGHT_INLINE static State start(const ScanElement<N>& element) {
    return {Arithmetic::from(element.factor), Arithmetic::from(element.value)};
  }
  RUSHLIGHT_INLINE static State combine(const State& a, const State& b) {
    return {Arithmetic::product(a.factor, b.factor),
            Arithmetic::sum(Arithmetic::product(a.offset, b.factor), b.offset)};
  }
  RUSHLIGHT_INLINE static N value(const State& state) { return state.offset.fraction; }
  RUSHLIGHT_INLINE static Integer<N> integer(const State& state) {
    const Part<N> exponent = state.offset.exponent;
    return convert<Integer<N>>(select(exponent > Arithmetic::kExponentOfZero, exponent, 0));
  }
};

/// The largest or the smallest element and its position. NaN beats all, and the last among equals
/// is taken.
template <Lanes V, bool kLargest>
struct RunningExtreme {
  using Number = V;
  struct State {
    V value;
    Integer<V> position;
  };

  RUSHLIGHT_INLINE static State identity() {
    using Limits = std::numeric_limits<Element<V>>;
    if constexpr (RealLanes<V>) {
      return {kLargest ? -Limits::infinity() : Limits::infinity(), 0};
    } else {
      return {kLargest ? Limits::min() : Limits::max(), 0};
    }
  }
  RUSHLIGHT_INLINE static State start(const ScanElement<V>& element) {
    return {element.value, element.position};
  }
  RUSHLIGHT_INLINE static State combine(const State& a, const State& b) {
    Mask<V> later = kLargest ? b.value >= a.value : b.value <= a.value;
    if constexpr (RealLanes<V>) later = later | is_nan(b.value);
    return {select(later, b.value, a.value), select(later, b.position, a.position)};
  }
  RUSHLIGHT_INLINE static V value(const State& state) { return state.value; }
  RUSHLIGHT_INLINE static Integer<V> integer(const State& state) { return state.position; }
};

template <Lanes V>
using RunningMax = RunningExtreme<V, true>;
template <Lanes V>
using RunningMin = RunningExtreme<V, false>;

template <class V>
struct LogSumExp {
  using Number = V;
  /// The sum is e^peak * (1 + rest), in which small terms are not lost beside a large logarithm.
  struct State {
    V peak;
    V rest;
  };

  RUSHLIGHT_INLINE static State identity() { return {-Format<V>::kInfinity, 0}; }
  RUSHLIGHT_INLINE static State start(const ScanElement<V>& element) { return {element.value, 0}; }
  RUSHLIGHT_INLINE static State combine(const State& a, const State& b) {
    const Mask<V> rises = b.peak > a.peak;
    const V ratio = exp_of_negative(select(a.peak == b.peak, V(0), -magnitude(a.peak - b.peak)));
    return {select(rises, b.peak, a.peak),
            multiply_add(select(rises, a.rest, b.rest) + 1, ratio, select(rises, b.rest, a.rest))};
  }
  RUSHLIGHT_INLINE static V value(const State& state) {
    return state.peak + select(is_nan(state.rest), state.rest, log1p_ordinary(state.rest));
  }
};

/// Imaginary parts depend on the grouping by multiples of 2 pi.
template <RealLanes V>
struct LogSumExp<Complex<V>> {
  using Number = Complex<V>;
  using State = Complex<V>;

  RUSHLIGHT_INLINE static State identity() { return {-Format<V>::kInfinity, 0}; }
  RUSHLIGHT_INLINE static State start(const ScanElement<Number>& element) { return element.value; }
  RUSHLIGHT_RARE static State combine(const State& a, const State& b) { return logaddexp(b, a); }
  RUSHLIGHT_INLINE static Number value(const State& state) { return state; }
};

}  // namespace rushlight::math::scans
