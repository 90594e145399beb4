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

/// z + w * factor.
template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> add_multiple(const Complex<V>& z, const Complex<V>& w,
                                         const std::type_identity_t<V>& factor) {
  return {multiply_add(w.re, factor, z.re), multiply_add(w.im, factor, z.im)};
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

/// Sets `y` to the transform of `kRadix` numbers that are `kStep` apart, for 1, 2, 4 or 8.
template <int kRadix, int kStep = 1, RealLanes V>
RUSHLIGHT_INLINE void even_butterfly(const Complex<V>* x, Complex<V>* y) {
  if constexpr (kRadix == 1) {
    y[0] = x[0];
  } else {
    constexpr int kHalf = kRadix / 2;
    constexpr auto kSine = static_cast<Element<V>>(0.70710678118654752);
    even_butterfly<kHalf, 2 * kStep>(x, y);
    even_butterfly<kHalf, 2 * kStep>(x + kStep, y + kHalf);
#pragma GCC unroll 4
    for (int k = 0; k < kHalf; ++k) {
      const Complex<V> even = y[k];
      const Complex<V> odd = y[k + kHalf];
      const int eighths = k * 8 / kRadix;
      if (eighths == 0) {
        y[k] = even + odd;
        y[k + kHalf] = even - odd;
      } else if (eighths == 2) {
        y[k] = minus_i_times(even, odd);
        y[k + kHalf] = plus_i_times(even, odd);
      } else {
        // w(8) is (1 - i) * sine, and its cube is (1 + i) * -sine.
        const Complex<V> z = eighths == 1 ? minus_i_times(odd, odd) : plus_i_times(odd, odd);
        const Element<V> sine = eighths == 1 ? kSine : -kSine;
        y[k] = add_multiple(even, z, sine);
        y[k + kHalf] = add_multiple(even, z, -sine);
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
    Complex<V> cosines = add_multiple(x[0], x[1], w.re);
    Complex<V> sines = x[radix - 1] * w.im;
    int power = k;
#pragma GCC unroll 2
    for (int j = 2; j <= half; ++j) {
      power += power + k < radix ? k : k - radix;
      const Complex<V> u = root(power);
      cosines = add_multiple(cosines, x[j], u.re);
      sines = add_multiple(sines, x[radix - j], u.im);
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
