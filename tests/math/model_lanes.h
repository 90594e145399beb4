#pragma once

// A family of lanes with one lane, whose arithmetic is as poor as `Arithmetic` allows a device's to
// be. No device at hand has every weakness at once.

#include <bit>
#include <cmath>
#include <limits>

#include "rushlight/lanes.h"

namespace rushlight::math {

inline Arithmetic model_arithmetic{};

struct ModelMask {
  ModelMask operator&(ModelMask other) const { return {holds && other.holds}; }
  ModelMask operator|(ModelMask other) const { return {holds || other.holds}; }
  ModelMask operator^(ModelMask other) const { return {holds != other.holds}; }
  ModelMask operator!() const { return {!holds}; }

  bool holds;
};

template <class T>
struct Model {
  using Element = T;
  using Mask = ModelMask;
  template <class U>
  using With = Model<U>;
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

  Model(T number = 0) : value(number) {}

  static Arithmetic arithmetic() { return model_arithmetic; }

  friend Model operator+(Model a, Model b) { return flush(a.operand() + b.operand()); }
  friend Model operator-(Model a, Model b) { return flush(a.operand() - b.operand()); }
  friend Model operator*(Model a, Model b) { return flush(a.operand() * b.operand()); }
  friend Model operator-(Model a) { return -a.value; }
  friend Model operator/(Model a, Model b) {
    const bool vanishes =
        !arithmetic().exact_division && std::fpclassify(1 / b.value) == FP_SUBNORMAL;
    return vanishes ? a * T{0} : Model(loosen(a.operand() / b.operand()));
  }

  friend Model operator&(Model a, Model b) { return a.value & b.value; }
  friend Model operator|(Model a, Model b) { return a.value | b.value; }
  friend Model operator^(Model a, Model b) { return a.value ^ b.value; }
  friend Model operator<<(Model a, Model count) { return a.value << count.value; }
  friend Model operator>>(Model a, Model count) { return a.value >> count.value; }

  friend Mask operator==(Model a, Model b) { return {a.operand() == b.operand()}; }
  friend Mask operator!=(Model a, Model b) { return !(a == b); }
  friend Mask operator<(Model a, Model b) { return {a.operand() < b.operand()}; }
  friend Mask operator<=(Model a, Model b) { return {a.operand() <= b.operand()}; }
  friend Mask operator>(Model a, Model b) { return b < a; }
  friend Mask operator>=(Model a, Model b) { return b <= a; }

  static Model select(Mask mask, Model a, Model b) { return mask.holds ? a : b; }
  template <class U>
  static Model from_bits(Model<U> x) {
    return std::bit_cast<T>(x.value);
  }
  template <class U>
  static Model from_value(Model<U> x) {
    return static_cast<T>(x.value);
  }
  static Model multiply_add(Model a, Model b, Model c) {
    return arithmetic().fused ? flush(std::fma(a.operand(), b.operand(), c.operand())) : a * b + c;
  }
  static Model square_root(Model x) { return loosen(std::sqrt(x.operand())); }
  static Model magnitude(Model x) { return std::abs(x.value); }
  static Model round_to_even(Model x) { return std::nearbyint(x.value); }
  // With a NaN, x86 gives the second argument and most GPUs the number.
  static Model smaller(Model a, Model b) {
    return arithmetic().exact_division ? select(a < b, a, b) : std::fmin(a.value, b.value);
  }
  static Model larger(Model a, Model b) {
    return arithmetic().exact_division ? select(a > b, a, b) : std::fmax(a.value, b.value);
  }
  static Model multiply_high(Model a, Model b) {
    return static_cast<T>(static_cast<__uint128_t>(a.value) * b.value >> (8 * sizeof(T)));
  }
  /// It always computes, as a lane does whose neighbour needs to.
  template <class Compute, class Values>
  static Values where_needed(Mask mask, Compute compute, const Values& otherwise) {
    const Values computed = compute();
    return mask.holds ? computed : otherwise;
  }
  template <class State, class Unfinished, class Step>
  static State iterate(State state, Unfinished unfinished, Step step) {
    while (unfinished(state).holds) state = step(state);
    return state;
  }

  T value;

 private:
  T operand() const { return flush(value); }

  static T flush(T x) {
    if constexpr (std::floating_point<T>) {
      if (!arithmetic().subnormals && std::abs(x) < std::numeric_limits<T>::min()) return x * 0;
    }
    return x;
  }

  /// Moves a correctly rounded number by up to two places.
  static T loosen(T x) {
    if (arithmetic().exact_division || !std::isnormal(x * 2) || !std::isnormal(x / 2))
      return flush(x);
    const auto bits = std::bit_cast<Bits>(x);
    return std::bit_cast<T>(bits + bits / 3 % 5 - 2);
  }
};

}  // namespace rushlight::math
