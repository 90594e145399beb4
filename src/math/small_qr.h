#pragma once

// Householder QR of a whole matrix in each lane; core/plans/qr.h has the conventions. The loops run
// on the CPU, and are unrolled by tracing for a GPU.

#include <cstddef>

#include "math/bundles.h"
#include "math/reflector.h"

namespace rushlight::math {

/// Matrices are stored column after column, `pitch` entries apart. Work goes through them a few
/// columns at a time, which stay in the cache while the reflectors pass. Complex locals are not
/// const here, since g++ would then keep them in memory.
template <class Entry>
class SmallQr {
 public:
  RUSHLIGHT_INLINE SmallQr(Entry* factors, Entry* tau, int rows, int reflectors, int pitch)
      : factors_(factors), tau_(tau), rows_(rows), reflectors_(reflectors), pitch_(pitch) {}

  /// Replaces a matrix by its factors.
  RUSHLIGHT_INLINE void factor(int columns) const {
    for (int first = 0; first < columns; first += kBlock) {
      const int end = least(first + kBlock, columns);
      for (int step = 0; step < least(end, reflectors_); ++step) {
        if (step >= first) {
          tau_[step] = Reflector<Entry>::in_place(column(step) + step, rows_ - step).tau();
        }
        reflect(step, true, factors_, step < first ? first : step + 1, end);
      }
    }
  }

  /// Replaces the factors by that many columns of Q.
  RUSHLIGHT_INLINE void form_q(int columns) const {
    for (int j = reflectors_; j < columns; ++j) {
      for (int i = 0; i < rows_; ++i) column(j)[i] = from_real<Entry>(i == j ? 1 : 0);
    }
    for (int end = columns; end > 0; end -= kBlock) {
      const int first = end - least(kBlock, end);
      for (int step = least(end, reflectors_) - 1; step >= 0; --step) {
        reflect(step, false, factors_, step < first ? first : step + 1, end);
        if (step >= first) expand(step);
      }
    }
  }

  /// Multiplies another matrix by Q, or by its adjoint.
  RUSHLIGHT_INLINE void apply(Entry* other, int columns, bool adjoint) const {
    for (int first = 0; first < columns; first += kBlock) {
      for (int i = 0; i < reflectors_; ++i) {
        const int step = adjoint ? i : reflectors_ - 1 - i;
        reflect(step, adjoint, other, first, least(first + kBlock, columns));
      }
    }
  }

  /// Copies the first rows of R, with its zeros. `to` may be the factors.
  RUSHLIGHT_INLINE void copy_r(Entry* to, int rows, int columns, int pitch) const {
    for (int j = 0; j < columns; ++j) {
      for (int i = 0; i < least(j + 1, rows); ++i) to[j * pitch + i] = column(j)[i];
      for (int i = j + 1; i < rows; ++i) to[j * pitch + i] = from_real<Entry>(0);
    }
  }

  /// Multiplies the columns from `begin` up to `end` by one reflector, or by its adjoint.
  RUSHLIGHT_SHARED void reflect(int step, bool adjoint, Entry* matrix, int begin, int end) const {
    Entry opposite = -tau_of(tau_[step], adjoint);
    in_bundles(begin, end, [&](std::ptrdiff_t first, auto count) {
      reflect_bundle<count>(column(step) + step, opposite, matrix + first * pitch_ + step,
                            rows_ - step, pitch_);
    });
  }

 private:
  static constexpr int kBlock = 4;

  RUSHLIGHT_INLINE static int least(int a, int b) { return a < b ? a : b; }
  RUSHLIGHT_INLINE Entry* column(std::ptrdiff_t j) const { return factors_ + j * pitch_; }

  /// Replaces a reflector by the column of H that has its head.
  RUSHLIGHT_INLINE void expand(int step) const {
    Entry* v = column(step);
    Entry opposite = -tau_[step];
    for (int i = 0; i < step; ++i) v[i] = from_real<Entry>(0);
    v[step] = from_real<Entry>(1) + opposite;
    for (int i = step + 1; i < rows_; ++i) v[i] = v[i] * opposite;
  }

  template <int kCount>
  RUSHLIGHT_INLINE static void reflect_bundle(const Entry* v, const Entry& opposite, Entry* y,
                                              int length, std::ptrdiff_t pitch) {
    Entry sums[kCount];
#pragma GCC unroll 4
    for (int j = 0; j < kCount; ++j) sums[j] = y[j * pitch];
    for (int i = 1; i < length; ++i) {
#pragma GCC unroll 4
      for (int j = 0; j < kCount; ++j) sums[j] = add_inner_term(sums[j], v[i], y[j * pitch + i]);
    }
#pragma GCC unroll 4
    for (int j = 0; j < kCount; ++j) {
      sums[j] = sums[j] * opposite;
      y[j * pitch] = y[j * pitch] + sums[j];
    }
    for (int i = 1; i < length; ++i) {
      Entry x = v[i];
#pragma GCC unroll 4
      for (int j = 0; j < kCount; ++j) {
        y[j * pitch + i] = multiply_add(sums[j], x, y[j * pitch + i]);
      }
    }
  }

  Entry* factors_;
  Entry* tau_;
  int rows_;
  int reflectors_;
  int pitch_;
};

}  // namespace rushlight::math
