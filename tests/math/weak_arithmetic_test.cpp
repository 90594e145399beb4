// The functions' bounds on each kind of arithmetic that a device may have. The reference is the C
// library in long double.

#define RUSHLIGHT_INLINE inline
#define RUSHLIGHT_RARE inline

#include <gtest/gtest.h>

#include <algorithm>
#include <complex>
#include <random>

#include "math/angles.h"
#include "math/arithmetic.h"
#include "math/elementary.h"
#include "math/error_function.h"
#include "math/model_lanes.h"

namespace rushlight::math {
namespace {

using Exact = std::complex<long double>;

constexpr int kSamples = 3000;
constexpr Arithmetic kArithmetics[] = {
    {.fused = true, .exact_division = true, .subnormals = true},
    {.fused = false, .exact_division = true, .subnormals = true},
    {.fused = true, .exact_division = false, .subnormals = false},
    {.fused = false, .exact_division = false, .subnormals = false},
};

template <class T>
class WeakArithmetic : public testing::Test {
 protected:
  using V = Model<T>;
  using Z = Complex<V>;
  using Limits = std::numeric_limits<T>;

  /// Both functions take two complex numbers, of which most use less.
  void check(const char* name, double bound, Z (*function)(Z, Z),
             Exact (*reference)(Exact, Exact)) {
    for (const Arithmetic& arithmetic : kArithmetics) {
      model_arithmetic = arithmetic;
      for (int i = 0; i < kSamples; ++i) {
        const T x[] = {draw(), draw(), draw(), draw()};
        const Z got = function({x[0], x[1]}, {x[2], x[3]});
        const Exact wanted = reference({x[0], x[1]}, {x[2], x[3]});
        const long double size = std::abs(wanted);
        ASSERT_LE(std::hypot(error(got.re.value, wanted.real(), size),
                             error(got.im.value, wanted.imag(), size)),
                  bound)
            << name << " of " << testing::PrintToString(x) << " on arithmetic "
            << &arithmetic - kArithmetics;
      }
    }
  }

 private:
  T draw() {
    const T fraction = std::uniform_real_distribution<T>(1, 2)(random_) * (between(0, 1) ? 1 : -1);
    const int lowest = Limits::min_exponent - (model_arithmetic.subnormals ? Limits::digits : 1);
    switch (between(0, 4)) {
      case 0: return std::ldexp(fraction, between(lowest, Limits::max_exponent - 1));
      case 1: return std::ldexp(fraction, between(-60, 60));
      case 2: return 1 + std::ldexp(fraction, between(-Limits::digits, -1));
      case 3: return fraction * Limits::max_exponent / 2;
      default: return std::ldexp(fraction, between(-3, 3));
    }
  }

  int between(int low, int high) { return std::uniform_int_distribution(low, high)(random_); }

  /// In units of the last place of a number as large as `size`.
  static long double error(T got, long double wanted, long double size) {
    const auto rounded = static_cast<T>(wanted);
    const bool flushed =
        !model_arithmetic.subnormals && got == 0 && std::abs(rounded) <= Limits::min();
    if (flushed ||
        (!std::isfinite(got) && (got == rounded || (std::isnan(got) && std::isnan(rounded)))))
      return 0;
    // A size that is NaN counts as an infinite one.
    const int exponent = std::ilogb(std::fmax(std::fmin(size, Limits::max()), Limits::min()));
    return std::ldexp(std::abs(got - wanted), Limits::digits - 1 - exponent);
  }

  std::mt19937_64 random_{1};  // NOLINT(bugprone-random-generator-seed): the test is repeatable
};

using Reals = testing::Types<float, double>;
TYPED_TEST_SUITE(WeakArithmetic, Reals);

// `ours` and `theirs` are expressions in the complex numbers z and w, or in z's parts x and y.
#define CHECK_COMPLEX(bound, ours, theirs)                                \
  this->check(                                                            \
      #ours, bound, [](auto z, [[maybe_unused]] auto w) { return ours; }, \
      [](Exact z, [[maybe_unused]] Exact w) { return Exact(theirs); })
#define CHECK_REAL(bound, ours, theirs)                                                          \
  CHECK_COMPLEX(                                                                                 \
      bound, (decltype(z){[](auto x, [[maybe_unused]] auto y) { return ours; }(z.re, z.im), 0}), \
      [](auto x, [[maybe_unused]] auto y) { return theirs; }(z.real(), z.imag()))

TYPED_TEST(WeakArithmetic, RealFunctions) {
  CHECK_REAL(1, exp(x), std::exp(x));
  CHECK_REAL(2, expm1(x), std::expm1(x));
  CHECK_REAL(2, sinh(x), std::sinh(x));
  CHECK_REAL(2, cosh(x), std::cosh(x));
  CHECK_REAL(1, log(x), std::log(x));
  CHECK_REAL(2, log1p(x), std::log1p(x));
  CHECK_REAL(1, acosh(x), std::acosh(x));
  CHECK_REAL(2, sin(x), std::sin(x));
  CHECK_REAL(2, cos(x), std::cos(x));
  CHECK_REAL(2, exp2(x), std::exp2(x));
  CHECK_REAL(3, sigmoid(x), 1 / (1 + std::exp(-x)));
  CHECK_REAL(2, tanh(x), std::tanh(x));
  CHECK_REAL(1, log2(x), std::log2(x));
  CHECK_REAL(1, log10(x), std::log10(x));
  CHECK_REAL(1, asinh(x), std::asinh(x));
  CHECK_REAL(1, atanh(x), std::atanh(x));
  CHECK_REAL(2, tan(x), std::tan(x));
  CHECK_REAL(2, asin(x), std::asin(x));
  CHECK_REAL(2, acos(x), std::acos(x));
  CHECK_REAL(2, atan(x), std::atan(x));
  CHECK_REAL(2, erf(x), std::erf(x));
  CHECK_REAL(2, erfc(x), std::erfc(x));
  CHECK_REAL(2, rsqrt(x), 1 / std::sqrt(x));
  CHECK_REAL(2, power(x, y, decltype(x)(0)), std::pow(x, y));
  CHECK_REAL(2, atan2(y, x), std::atan2(y, x));
  CHECK_REAL(2, hypot(x, y), std::hypot(x, y));
  CHECK_REAL(0.501, sqrt(x), std::sqrt(x));
  CHECK_REAL(0.501, divide(x, y), x / y);
}

TYPED_TEST(WeakArithmetic, ComplexFunctions) {
  CHECK_COMPLEX(4, exp(z), std::exp(z));
  CHECK_COMPLEX(4, log(z), std::log(z));
  CHECK_COMPLEX(4, sqrt(z), std::sqrt(z));
  CHECK_COMPLEX(4, sinh(z), std::sinh(z));
  CHECK_COMPLEX(4, cosh(z), std::cosh(z));
  CHECK_COMPLEX(4, acosh(z), std::acosh(z));
  CHECK_COMPLEX(4, tanh(z), std::tanh(z));
  CHECK_COMPLEX(4, asinh(z), std::asinh(z));
  CHECK_COMPLEX(4, atanh(z), std::atanh(z));
  CHECK_COMPLEX(2, multiply(z, w), z * w);
  CHECK_COMPLEX(2, divide(z, w), z / w);
}

}  // namespace
}  // namespace rushlight::math
