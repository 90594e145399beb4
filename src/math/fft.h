#pragma once

// The arithmetic of Fourier transforms. All are forward ones, in which w(n) is exp(-2 pi i / n).

#include "math/complex.h"

namespace rushlight::math {

/// z * w in as few operations as possible.
template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> turned(const Complex<V>& z, const Complex<V>& w) {
  return {multiply_add(z.re, w.re, z.im * -w.im), multiply_add(z.re, w.im, z.im * w.re)};
}

/// root * (1 + excess). A small turn is kept as its excess over 1, whose rounding hardly counts.
template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> nudged(const Complex<V>& root, const Complex<V>& excess) {
  return multiply_add(root, excess, root);
}

/// z + i w and z - i w.
template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> plus_i_times(const Complex<V>& z, const Complex<V>& w) {
  return {z.re - w.im, z.im + w.re};
}
template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> minus_i_times(const Complex<V>& z, const Complex<V>& w) {
  return {z.re + w.im, z.im - w.re};
}

/// Sets `y` to the transform of `kRadix` numbers that are `kStep` apart, for 1, 2, 4, 8 or 16.
template <int kRadix, int kStep = 1, RealLanes V>
RUSHLIGHT_INLINE void even_butterfly(const Complex<V>* x, Complex<V>* y) {
  if constexpr (kRadix == 1) {
    y[0] = x[0];
  } else {
    constexpr int kHalf = kRadix / 2;
    constexpr double kQuarterWave[] = {1, 0.92387953251128676, 0.70710678118654752,
                                       0.38268343236508977, 0};
    even_butterfly<kHalf, 2 * kStep>(x, y);
    even_butterfly<kHalf, 2 * kStep>(x + kStep, y + kHalf);
#pragma GCC unroll 8
    for (int k = 0; k < kHalf; ++k) {
      const Complex<V> even = y[k];
      const Complex<V> odd = y[k + kHalf];
      const int sixteenths = k * 16 / kRadix;
      if (sixteenths == 0) {
        y[k] = even + odd;
        y[k + kHalf] = even - odd;
      } else if (sixteenths == 4) {
        y[k] = minus_i_times(even, odd);
        y[k + kHalf] = plus_i_times(even, odd);
      } else {
        const auto plus_odd_times = [&](Element<V> cosine, Element<V> sine) {
          return Complex<V>{multiply_add(odd.re, cosine, multiply_add(odd.im, sine, even.re)),
                            multiply_add(odd.im, cosine, multiply_add(odd.re, -sine, even.im))};
        };
        const int acute = sixteenths < 4 ? sixteenths : 8 - sixteenths;
        const auto cosine =
            static_cast<Element<V>>(kQuarterWave[acute] * (sixteenths < 4 ? 1 : -1));
        const auto sine = static_cast<Element<V>>(kQuarterWave[4 - acute]);
        y[k] = plus_odd_times(cosine, sine);
        y[k + kHalf] = plus_odd_times(-cosine, -sine);
      }
    }
  }
}

/// Sets `y` to the transform of `x`, which it overwrites, for any odd radix from 3 on. `root(m)`
/// gives w(radix)^m.
template <RealLanes V, class Root>
RUSHLIGHT_INLINE void odd_butterfly(int radix, Complex<V>* x, Complex<V>* y, const Root& root) {
  // Opposite entries have equal cosines and opposite sines, and so have opposite results.
  const int half = radix / 2;
  Complex<V> total = x[0];
#pragma GCC unroll 3
  for (int j = 1; j <= half; ++j) {
    const Complex<V> first = x[j];
    x[j] = first + x[radix - j];
    x[radix - j] = first - x[radix - j];
    total = total + x[j];
  }
  y[0] = total;
#pragma GCC unroll 3
  for (int k = 1; k <= half; ++k) {
    const Complex<V> w = root(k);
    Complex<V> cosines = {multiply_add(x[1].re, w.re, x[0].re),
                          multiply_add(x[1].im, w.re, x[0].im)};
    Complex<V> sines = x[radix - 1] * w.im;
    int power = k;
#pragma GCC unroll 2
    for (int j = 2; j <= half; ++j) {
      power += power + k < radix ? k : k - radix;
      const Complex<V> u = root(power);
      cosines = {multiply_add(x[j].re, u.re, cosines.re), multiply_add(x[j].im, u.re, cosines.im)};
      sines = {multiply_add(x[radix - j].re, u.im, sines.re),
               multiply_add(x[radix - j].im, u.im, sines.im)};
    }
    y[k] = plus_i_times(cosines, sines);
    y[radix - k] = minus_i_times(cosines, sines);
  }
}

/// Entries k and h - k of one array.
template <RealLanes V>
struct Opposites {
  Complex<V> near;
  Complex<V> far;
};

/// 2h real numbers are transformed as h complex ones. From a Hermitian array of length 2h, this
/// gives the complex numbers whose transform is that array's, in pairs. `root` is w(2h)^k.
template <RealLanes V>
RUSHLIGHT_INLINE Opposites<V> tangle(const Opposites<V>& x, const Complex<V>& root) {
  const Complex<V> sum = {x.near.re + x.far.re, x.near.im - x.far.im};
  const Complex<V> twist = turned<V>({x.near.re - x.far.re, x.near.im + x.far.im}, root);
  return {plus_i_times(sum, twist), {sum.re + twist.im, twist.re - sum.im}};
}

/// From the transform of the pairs, that of the real numbers.
template <RealLanes V>
RUSHLIGHT_INLINE Opposites<V> untangle(const Opposites<V>& z, const Complex<V>& root) {
  return tangle<V>({z.near * Element<V>{0.5}, z.far * Element<V>{0.5}}, -root);
}

}  // namespace rushlight::math
