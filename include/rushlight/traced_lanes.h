#pragma once

// The family of lanes (lanes.h) with which a user's element-wise function is called. Its operations
// compute nothing: they are recorded, and each device makes a kernel of the record.

#include <array>
#include <bit>
#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <type_traits>

#include "rushlight/dtype.h"
#include "rushlight/export.h"
#include "rushlight/lanes.h"
#include "rushlight/scalar.h"

namespace rushlight::detail {

/// A constant, or a value in the record that the calling thread is making.
struct Term {
  ScalarType dtype = kBool;
  /// Which record it belongs to. Zero for a constant.
  std::uint64_t record = 0;
  std::uint16_t node = 0;
  Scalar constant = 0;
};

/// Records one of the schema's maps, which computes in the dtype of its last input.
RUSHLIGHT_API Term record_map(std::string_view function, ScalarType result,
                              std::initializer_list<Term> inputs);
RUSHLIGHT_API Term record_conversion(const Term& term, ScalarType result);
RUSHLIGHT_API Term record_bit_cast(const Term& term, ScalarType result);

/// How many steps of a loop are recorded. If any lane is `unfinished` after them, the call is
/// repeated with a longer record.
RUSHLIGHT_API int loop_steps();
RUSHLIGHT_API void record_loop_end(const Term& unfinished);

template <class T, class... Choices>
concept OneOf = (std::same_as<T, Choices> || ...);

template <class T>
concept InexactElement = OneOf<T, float, double, std::complex<float>, std::complex<double>>;
template <class T>
concept TracedElement =
    InexactElement<T> || OneOf<T, std::int32_t, std::uint32_t, std::int64_t, std::uint64_t>;

}  // namespace rushlight::detail

namespace rushlight::math {

class TracedMask {
 public:
  TracedMask() = default;
  explicit TracedMask(const rushlight::detail::Term& term) : term_(term) {}
  const rushlight::detail::Term& term() const { return term_; }

  /// It differs from element to element: use `select`, `where_needed` or `iterate`.
  explicit operator bool() const = delete;

  TracedMask operator&(const TracedMask& other) const { return with("logical_and", other); }
  TracedMask operator|(const TracedMask& other) const { return with("logical_or", other); }
  TracedMask operator^(const TracedMask& other) const { return with("logical_xor", other); }
  TracedMask operator!() const { return with("eq", TracedMask()); }

 private:
  TracedMask with(std::string_view function, const TracedMask& other) const {
    return TracedMask(rushlight::detail::record_map(function, kBool, {term_, other.term_}));
  }

  rushlight::detail::Term term_;
};

/// One element of each argument. Beyond what lanes.h asks for, widths may be mixed through
/// `convert`, and `T` may be complex.
template <rushlight::detail::TracedElement T>
class Traced {
  using Term = rushlight::detail::Term;
  static constexpr bool kIsInteger = std::integral<T>;
  static constexpr bool kIsOrdered = std::is_arithmetic_v<T>;

 public:
  using Element = T;
  using Mask = TracedMask;
  template <class U>
  using With = Traced<U>;

  Traced() : Traced(0) {}
  template <std::convertible_to<T> Number>
    requires(!kIsInteger || std::integral<Number>)
  Traced(const Number& constant) : term_{.dtype = dtype_of<T>, .constant = T(constant)} {}
  explicit Traced(const Term& term) : term_(term) {}
  const Term& term() const { return term_; }

  /// Records the library's function of that name.
  template <class Result = Traced, class... Inputs>
  static Result apply(std::string_view function, const Inputs&... inputs) {
    return Result(
        rushlight::detail::record_map(function, Result().term().dtype, {inputs.term()...}));
  }

  friend Traced operator+(const Traced& a, const Traced& b) {
    return apply("add", a, b, Traced(1));
  }
  friend Traced operator-(const Traced& a, const Traced& b) {
    return apply("sub", a, b, Traced(1));
  }
  friend Traced operator*(const Traced& a, const Traced& b) { return apply("mul", a, b); }
  friend Traced operator/(const Traced& a, const Traced& b) {
    return apply(kIsInteger ? "trunc_divide" : "div", a, b);
  }
  friend Traced operator-(const Traced& x) { return apply("neg", x); }
  Traced& operator+=(const Traced& other) { return *this = *this + other; }
  Traced& operator-=(const Traced& other) { return *this = *this - other; }
  Traced& operator*=(const Traced& other) { return *this = *this * other; }
  Traced& operator/=(const Traced& other) { return *this = *this / other; }

#define RUSHLIGHT_OPERATOR(Result, symbol, function, condition) \
  friend auto operator symbol(const Traced& a, const Traced& b) \
      ->Result                                                  \
    requires(condition)                                         \
  {                                                             \
    return apply<Result>(function, a, b);                       \
  }
  RUSHLIGHT_OPERATOR(Mask, ==, "eq", true)
  RUSHLIGHT_OPERATOR(Mask, !=, "ne", true)
  RUSHLIGHT_OPERATOR(Mask, <, "lt", kIsOrdered)
  RUSHLIGHT_OPERATOR(Mask, <=, "le", kIsOrdered)
  RUSHLIGHT_OPERATOR(Mask, >, "gt", kIsOrdered)
  RUSHLIGHT_OPERATOR(Mask, >=, "ge", kIsOrdered)
  RUSHLIGHT_OPERATOR(Traced, &, "bitwise_and", kIsInteger)
  RUSHLIGHT_OPERATOR(Traced, |, "bitwise_or", kIsInteger)
  RUSHLIGHT_OPERATOR(Traced, ^, "bitwise_xor", kIsInteger)
  RUSHLIGHT_OPERATOR(Traced, <<, "bitwise_left_shift", kIsInteger)
  RUSHLIGHT_OPERATOR(Traced, >>, "bitwise_right_shift", kIsInteger)
#undef RUSHLIGHT_OPERATOR

  Traced operator~() const
    requires kIsInteger
  {
    return *this ^ -1;
  }

  // The rest is what the functions of lanes.h call.

  /// One record serves all devices, so it promises what the weakest does.
  static constexpr Arithmetic arithmetic() {
    return {.fused = false, .exact_division = false, .subnormals = false};
  }

  static Traced select(const Mask& mask, const Traced& if_true, const Traced& if_false) {
    return apply("choose", mask, if_true, if_false);
  }
  template <class From>
    requires(sizeof(From) == sizeof(T) && kIsOrdered && std::is_arithmetic_v<From>)
  static Traced from_bits(const Traced<From>& x) {
    return Traced(rushlight::detail::record_bit_cast(x.term(), dtype_of<T>));
  }
  template <class From>
    requires std::is_arithmetic_v<From>
  static Traced from_value(const Traced<From>& x) {
    return Traced(rushlight::detail::record_conversion(x.term(), dtype_of<T>));
  }
  static Traced multiply_add(const Traced& a, const Traced& b, const Traced& c) {
    return apply("add", c, a, b);
  }
  static Traced square_root(const Traced& x) { return apply("sqrt", x); }
  static Traced magnitude(const Traced& x) { return apply("abs", x); }
  static Traced round_to_even(const Traced& x) { return apply("round", x); }
  static Traced smaller(const Traced& a, const Traced& b)
    requires kIsOrdered
  {
    return apply("minimum", a, b);
  }
  static Traced larger(const Traced& a, const Traced& b)
    requires kIsOrdered
  {
    return apply("maximum", a, b);
  }

  static Traced multiply_high(const Traced& a, const Traced& b)
    requires std::unsigned_integral<T>
  {
    constexpr int kHalfWidth = 4 * sizeof(T);
    const Traced low = (T{1} << kHalfWidth) - 1;
    const Traced middle = (a >> kHalfWidth) * (b & low) + (((a & low) * (b & low)) >> kHalfWidth);
    const Traced other = (a & low) * (b >> kHalfWidth) + (middle & low);
    return (a >> kHalfWidth) * (b >> kHalfWidth) + (middle >> kHalfWidth) + (other >> kHalfWidth);
  }

  /// Selects by the bits of the index, which costs one operation for each entry.
  template <std::integral Index>
  static Traced lookup(const T* table, std::size_t size, const Traced<Index>& index) {
    if (size == 1) return table[0];
    const std::size_t half = std::bit_floor(size - 1);
    const Traced lower = lookup(table, half, index);
    return select((index & half) == 0, lower, lookup(table + half, size - half, index));
  }

  template <std::size_t kCount, class Compute>
  static std::array<Traced, kCount> where_needed(const Mask& mask, Compute compute,
                                                 std::array<Traced, kCount> values) {
    const std::array<Traced, kCount> computed = compute();
    for (std::size_t i = 0; i < kCount; ++i) values[i] = select(mask, computed[i], values[i]);
    return values;
  }

  template <std::size_t kCount, class Unfinished, class Step>
  static std::array<Traced, kCount> iterate(std::array<Traced, kCount> state, Unfinished unfinished,
                                            Step step) {
    for (int left = rushlight::detail::loop_steps(); left > 0; --left) {
      state = where_needed(unfinished(state), [&] { return step(state); }, state);
    }
    rushlight::detail::record_loop_end(unfinished(state).term());
    return state;
  }

 private:
  Term term_;
};

/// So that a constant may come first.
template <class Number, class T>
  requires std::convertible_to<Number, T>
Traced<T> select(const TracedMask& mask, const Number& if_true, const Traced<T>& if_false) {
  return Traced<T>::select(mask, if_true, if_false);
}

// The functions of the operators with these names, and with the same bounds on their errors.

#define RUSHLIGHT_UNARY(Kind, name)    \
  template <Kind T>                    \
  Traced<T> name(const Traced<T>& x) { \
    return Traced<T>::apply(#name, x); \
  }
#define RUSHLIGHT_REAL(name) RUSHLIGHT_UNARY(std::floating_point, name)
#define RUSHLIGHT_REAL_OR_COMPLEX(name) RUSHLIGHT_UNARY(rushlight::detail::InexactElement, name)
/// Either argument may be a constant.
#define RUSHLIGHT_BINARY(name)                                        \
  template <class A, class B, RealLanes V = std::common_type_t<A, B>> \
    requires std::same_as<V, Traced<Element<V>>>                      \
  V name(const A& a, const B& b) {                                    \
    return V::apply(#name, V(a), V(b));                               \
  }

RUSHLIGHT_REAL_OR_COMPLEX(exp)
RUSHLIGHT_REAL_OR_COMPLEX(exp2)
RUSHLIGHT_REAL_OR_COMPLEX(expm1)
RUSHLIGHT_REAL_OR_COMPLEX(log)
RUSHLIGHT_REAL_OR_COMPLEX(log2)
RUSHLIGHT_REAL_OR_COMPLEX(log10)
RUSHLIGHT_REAL_OR_COMPLEX(log1p)
RUSHLIGHT_REAL_OR_COMPLEX(sqrt)
RUSHLIGHT_REAL_OR_COMPLEX(rsqrt)
RUSHLIGHT_REAL_OR_COMPLEX(sigmoid)
RUSHLIGHT_REAL_OR_COMPLEX(sin)
RUSHLIGHT_REAL_OR_COMPLEX(cos)
RUSHLIGHT_REAL_OR_COMPLEX(tan)
RUSHLIGHT_REAL_OR_COMPLEX(asin)
RUSHLIGHT_REAL_OR_COMPLEX(acos)
RUSHLIGHT_REAL_OR_COMPLEX(atan)
RUSHLIGHT_REAL_OR_COMPLEX(sinh)
RUSHLIGHT_REAL_OR_COMPLEX(cosh)
RUSHLIGHT_REAL_OR_COMPLEX(tanh)
RUSHLIGHT_REAL_OR_COMPLEX(asinh)
RUSHLIGHT_REAL_OR_COMPLEX(acosh)
RUSHLIGHT_REAL_OR_COMPLEX(atanh)
RUSHLIGHT_REAL(abs)
RUSHLIGHT_REAL(floor)
RUSHLIGHT_REAL(ceil)
RUSHLIGHT_REAL(round)
RUSHLIGHT_REAL(trunc)
RUSHLIGHT_REAL(erf)
RUSHLIGHT_REAL(erfc)
RUSHLIGHT_REAL(erfinv)
RUSHLIGHT_REAL(lgamma)
RUSHLIGHT_REAL(digamma)
RUSHLIGHT_UNARY(std::signed_integral, abs)
RUSHLIGHT_BINARY(atan2)
RUSHLIGHT_BINARY(copysign)
RUSHLIGHT_BINARY(fmod)
RUSHLIGHT_BINARY(hypot)
RUSHLIGHT_BINARY(maximum)
RUSHLIGHT_BINARY(minimum)

#undef RUSHLIGHT_BINARY
#undef RUSHLIGHT_REAL_OR_COMPLEX
#undef RUSHLIGHT_REAL
#undef RUSHLIGHT_UNARY

template <class A, class B, Lanes V = std::common_type_t<A, B>>
  requires std::same_as<V, Traced<Element<V>>>
V pow(const A& base, const B& exponent) {
  return V::apply("power", V(base), V(exponent), V(0));
}

}  // namespace rushlight::math
