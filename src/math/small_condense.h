#pragma once

// Householder's reductions to real tridiagonal and bidiagonal form (Golub and Van Loan, "Matrix
// Computations", 8.3.1 and 5.4.8), on a whole matrix in each lane. The loops run on the CPU, and
// are unrolled by tracing for a GPU. Complex locals are not const here, since g++ would then keep
// them in memory.

#include <cstddef>

#include "math/rescaling.h"
#include "math/small_qr.h"

namespace rushlight::math {

/// A dense matrix, column after column.
template <class Entry>
struct SmallColumns {
  Entry* entries = nullptr;
  int rows = 0;
  int columns = 0;

  RUSHLIGHT_INLINE Entry* operator[](std::ptrdiff_t j) const { return entries + j * rows; }
};

template <class Entry>
class SmallCondensation {
  using V = Part<Entry>;
  using Columns = SmallColumns<Entry>;

 public:
  /// The entries of `work` for a matrix of m rows and n columns.
  static constexpr std::int64_t work_size(std::int64_t m, std::int64_t n) { return m + 3 * n; }

  /// The results, of n entries each.
  V* diagonal;
  V* beside;
  Entry* work;

  /// Rescales the Hermitian `a`, of which the lower triangle counts, and finds a = Q T Q^H.
  /// Replaces it by Q if `vectors` are wanted.
  RUSHLIGHT_INLINE Rescaling<V> tridiagonalize(Columns a, bool vectors) const {
    const int n = a.rows;
    for (int j = 0; j < n; ++j) a[j][j] = from_real<Entry>(real_part(a[j][j]));
    const Rescaling<V> rescaling = rescale(a, n, /*lower=*/true);
    Entry* const taus = work + n;
    for (int k = 0; k + 1 < n; ++k) {
      diagonal[k] = real_part(a[k][k]);
      beside[k] = make_reflector(a[k] + k + 1, n - k - 1, taus[k + 1]);
      if (reflects(n - k - 1)) reflect_both_sides(a, k + 1, a[k], taus[k + 1]);
    }
    diagonal[n - 1] = real_part(a[n - 1][n - 1]);
    beside[n - 1] = 0;
    if (vectors) {
      for (int j = n - 1; j > 0; --j) {
        for (int i = j; i < n; ++i) a[j][i] = a[j - 1][i];
      }
      form_bordered_q(a, taus);
    }
    return rescaling;
  }

  /// Rescales the first n columns of `a`, and finds a = Q B P^T. Unless `right` is empty, it gets P
  /// and `a` is replaced by as many columns of Q as it has.
  RUSHLIGHT_INLINE Rescaling<V> bidiagonalize(Columns a, int n, Columns right) const {
    const int m = a.rows;
    const bool vectors = right.rows > 0;
    const Rescaling<V> rescaling = rescale(a, n, /*lower=*/false);
    Entry* const left_taus = work + m;
    Entry* const right_taus = left_taus + n;
    const SmallQr<Entry> left(a.entries, left_taus, m, n, m);
    for (int k = 0; k < n; ++k) {
      diagonal[k] = make_reflector(a[k] + k, m - k, left_taus[k]);
      if (k + 1 == n) break;
      left.reflect(k, true, a.entries, k + 1, n);
      Entry* const v = vectors ? right[k + 1] : right_taus + n;
      for (int j = k + 1; j < n; ++j) v[j] = a[j][k];
      beside[k] = make_reflector(v + k + 1, n - k - 1, right_taus[k + 1]);
      if (reflects(n - k - 1)) reflect_rows(a, k + 1, n, v, conjugated(right_taus[k + 1]));
    }
    beside[n - 1] = 0;
    if (vectors) {
      left.form_q(a.columns);
      form_bordered_q(right, right_taus);
    }
    return rescaling;
  }

 private:
  RUSHLIGHT_INLINE static Entry real(Element<V> x) { return from_real<Entry>(x); }

  /// A lone complex entry still has to be made real.
  RUSHLIGHT_INLINE static bool reflects(int length) { return length > 1 || !Lanes<Entry>; }

  RUSHLIGHT_INLINE static Rescaling<V> rescale(Columns a, int n, bool lower) {
    Signed<V> extent = 0;
    for (int j = 0; j < n; ++j) {
      for (int i = lower ? j : 0; i < a.rows; ++i) extent = larger(extent, extent_of(a[j][i]));
    }
    const auto rescaling = Rescaling<V>::of(extent);
    for (int j = 0; j < n; ++j) {
      for (int i = lower ? j : 0; i < a.rows; ++i) a[j][i] = rescaling.apply(a[j][i]);
    }
    return rescaling;
  }

  /// Replaces x by v, its leading one included. Returns what the reflector leaves of x.
  RUSHLIGHT_SHARED static V make_reflector(Entry* x, int length, Entry& tau) {
    V beta = real_part(x[0]);
    tau = real(0);
    if (reflects(length)) {
      auto reflector = Reflector<Entry>::in_place(x, length);
      beta = reflector.beta();
      tau = reflector.tau();
    }
    x[0] = real(1);
    return beta;
  }

  /// Multiplies each row of the corner that starts at (k, k), as a vector, by I - tau v v^H.
  RUSHLIGHT_INLINE void reflect_rows(Columns a, int k, int end, const Entry* v, Entry tau) const {
    Entry* const sums = work;
    for (int i = k; i < a.rows; ++i) sums[i] = a[k][i];
    for (int j = k + 1; j < end; ++j) {
      Entry weight = v[j];
      for (int i = k; i < a.rows; ++i) sums[i] = add_inner_term(sums[i], weight, a[j][i]);
    }
    for (int j = k; j < end; ++j) {
      Entry factor = -(tau * v[j]);
      for (int i = k; i < a.rows; ++i) a[j][i] = multiply_add(factor, sums[i], a[j][i]);
    }
  }

  /// H^H A H = A + v w^H + w v^H, for the corner that starts at (k, k).
  RUSHLIGHT_INLINE void reflect_both_sides(Columns a, int k, const Entry* v, Entry tau) const {
    const int n = a.rows;
    Entry* const w = work;
    for (int j = k; j < n; ++j) w[j] = v[j] * real_part(a[j][j]);
    Entry form = real(0);
    for (int j = k; j < n; ++j) {
      Entry weight = v[j];
      Entry sum = w[j];
      for (int i = j + 1; i < n; ++i) {
        w[i] = multiply_add(a[j][i], weight, w[i]);
        sum = add_inner_term(sum, a[j][i], v[i]);
      }
      w[j] = -(tau * sum);
      form = add_inner_term(form, w[j], weight);
    }
    const V correction = real_part(tau * form) * Element<V>{-0.5};
    for (int j = k; j < n; ++j) w[j] = w[j] + v[j] * correction;
    for (int j = k; j < n; ++j) {
      Entry of_v = conjugated(w[j]);
      Entry of_w = conjugated(v[j]);
      for (int i = j; i < n; ++i) {
        a[j][i] = multiply_add(w[i], of_w, multiply_add(v[i], of_v, a[j][i]));
      }
    }
  }

  /// Replaces the square `q` by the product of the reflectors in all its columns but the first.
  RUSHLIGHT_SHARED static void form_bordered_q(Columns q, Entry* taus) {
    const int n = q.rows;
    const int count = reflects(1) ? n - 1 : n - 2;
    if (n > 1) SmallQr<Entry>(q[1] + 1, taus + 1, n - 1, count, n).form_q(n - 1);
    for (int i = 1; i < n; ++i) q[0][i] = q[i][0] = real(0);
    q[0][0] = real(1);
  }
};

}  // namespace rushlight::math
