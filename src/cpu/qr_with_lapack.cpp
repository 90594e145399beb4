// Large matrices, in blocks of reflectors I - V T V^H (Schreiber and Van Loan, "A storage-efficient
// WY representation for products of Householder transformations", 1989). OpenBLAS has only the
// reference geqrf, orgqr and ormqr, which leave narrow matrices and each panel to matrix-vector
// products. The routines beneath them, and the recursive geqrt3, run on matrix products throughout.

#include <algorithm>
#include <complex>
#include <tuple>

#include "core/matrices.h"
#include "core/qr_parts.h"
#include "cpu/blas.h"
#include "cpu/lapack_parts.h"
#include "cpu/qr.h"
#include "cpu/threads.h"

namespace rushlight::cpu {

/// In the manner of cpu/blas.h.
template <class T>
struct QrRoutines {
  using Int = const int*;
  using Flag = const char*;
  using Length = std::size_t;
  using Geqrt3 = void(Int m, Int n, T* a, Int lda, T* t, Int ldt, int* info);
  using Larft = void(Flag direction, Flag storage, Int m, Int k, const T* v, Int ldv, const T* tau,
                     T* t, Int ldt, Length, Length);
  using Larfb = void(Flag side, Flag op, Flag direction, Flag storage, Int m, Int n, Int k,
                     const T* v, Int ldv, const T* t, Int ldt, T* c, Int ldc, T* work, Int ldwork,
                     Length, Length, Length, Length);
  using Trmm = void(Flag side, Flag triangle, Flag op, Flag diagonal, Int m, Int n, const T* alpha,
                    const T* a, Int lda, T* b, Int ldb, Length, Length, Length, Length);

  Geqrt3* geqrt3;
  Larft* larft;
  Larfb* larfb;
  Trmm* trmm;
};

#pragma GCC visibility push(default)
extern "C" {

QrRoutines<float>::Geqrt3 sgeqrt3_;
QrRoutines<float>::Larft slarft_;
QrRoutines<float>::Larfb slarfb_;
QrRoutines<float>::Trmm strmm_;
QrRoutines<double>::Geqrt3 dgeqrt3_;
QrRoutines<double>::Larft dlarft_;
QrRoutines<double>::Larfb dlarfb_;
QrRoutines<double>::Trmm dtrmm_;
QrRoutines<std::complex<float>>::Geqrt3 cgeqrt3_;
QrRoutines<std::complex<float>>::Larft clarft_;
QrRoutines<std::complex<float>>::Larfb clarfb_;
QrRoutines<std::complex<float>>::Trmm ctrmm_;
QrRoutines<std::complex<double>>::Geqrt3 zgeqrt3_;
QrRoutines<std::complex<double>>::Larft zlarft_;
QrRoutines<std::complex<double>>::Larfb zlarfb_;
QrRoutines<std::complex<double>>::Trmm ztrmm_;
}
#pragma GCC visibility pop

namespace {

template <class T>
constexpr auto kRoutines = std::get<QrRoutines<T>>(
    std::tuple{QrRoutines<float>{sgeqrt3_, slarft_, slarfb_, strmm_},
               QrRoutines<double>{dgeqrt3_, dlarft_, dlarfb_, dtrmm_},
               QrRoutines<std::complex<float>>{cgeqrt3_, clarft_, clarfb_, ctrmm_},
               QrRoutines<std::complex<double>>{zgeqrt3_, zlarft_, zlarfb_, ztrmm_}});

/// A batch of one, stored by columns.
struct Matrix {
  explicit Matrix(const Tensor& member)
      : data(member.data_ptr()),
        rows(lapack_int(member.size(kRowDim))),
        columns(lapack_int(member.size(kColumnDim))),
        pitch(columns > 1 ? lapack_int(member.stride(kColumnDim)) : rows) {}

  template <class T>
  T* at(std::int64_t row, std::int64_t column) const {
    return static_cast<T*>(data) + column * pitch + row;
  }

  void* data;
  int rows;
  int columns;
  int pitch;
};

/// The triangles T side by side, and the room that LAPACK needs to apply one to so many columns.
/// Unless it `spreads` columns over the pool, its caller has been admitted to the BLAS.
template <class T>
class Blocks {
 public:
  Blocks(std::int64_t reflectors, std::int64_t columns, ScalarType dtype, bool spreads)
      : count_(lapack_int(reflectors)),
        width_(choose_width(reflectors, columns)),
        spreads_(spreads),
        memory_(allocate_tensor(width_ * (reflectors + columns), dtype, kCPU)) {}

  void factor(const Matrix& a) const {
    in_pieces(0, width_, [&](int, int) { factor_panel(a, 0); });
    for (int first = 0; first < count_; first += width_) {
      const int next = first + size_at(first);
      // The next panel is factored as soon as it is ready, while other threads do the rest.
      in_pieces(next, a.columns, [&](int begin, int end) {
        reflect(a, first, a, true, true, begin, end);
        if (begin == next && next < count_) factor_panel(a, next);
      });
    }
  }

  void copy_tau(T* tau) const {
    for (int i = 0; i < count_; ++i) tau[i] = triangle(i)[i % width_];
  }

  /// Finds the triangles for reflectors that were made elsewhere.
  void gather(const Matrix& v, const T* tau) const {
    in_pieces(0, count_, [&](int begin, int end) {
      for (int first = begin; first < end; first += width_) {
        const int rows = v.rows - first;
        const int k = size_at(first);
        kRoutines<T>.larft("F", "C", &rows, &k, v.at<T>(first, first), &v.pitch, tau + first,
                           triangle(first), &width_, 1, 1);
      }
    });
  }

  /// Q c or Q^H c from the left, and c Q^H or c Q from the right.
  void apply(const Matrix& v, const Matrix& c, bool left, bool adjoint) const {
    in_pieces(0, left ? c.columns : c.rows, [&](int begin, int end) {
      for (int done = 0; done < count_; done += width_) {
        reflect(v, adjoint ? done : last() - done, c, left, adjoint == left, begin, end);
      }
    });
  }

  /// Replaces the reflectors in the first columns of `q` by Q.
  void form_q(const Matrix& q) const {
    for (int j = count_; j < q.columns; ++j) {
      std::fill_n(q.at<T>(0, j), q.rows, T(0));
      *q.at<T>(j, j) = 1;
    }
    for (int first = last(); first >= 0; first -= width_) {
      const int next = first + size_at(first);
      in_pieces(next, q.columns, [&](int begin, int end) {
        if (begin == next && next < count_) expand(q, next);
        reflect(q, first, q, true, false, begin, end);
      });
    }
    in_pieces(0, width_, [&](int, int) { expand(q, 0); });
  }

 private:
  /// Finding T costs as much as applying the block to a quarter as many columns.
  static int choose_width(std::int64_t reflectors, std::int64_t columns) {
    const std::int64_t wanted = columns >= 1536 ? 128 : columns >= 384 ? 64 : 32;
    return static_cast<int>(std::min({wanted, reflectors, std::max<std::int64_t>(columns, 4)}));
  }

  int last() const { return (count_ - 1) / width_ * width_; }
  int size_at(int first) const { return std::min(width_, count_ - first); }

  T* triangle(std::int64_t column) const { return memory_.data_ptr<T>() + column * width_; }

  /// Covers a range of columns with whole blocks of them, of which the first goes by itself.
  void in_pieces(int begin, int end, FunctionRef<void(int begin, int end)> body) const {
    if (begin == end) return;
    if (!spreads_) return body(begin, end);
    const std::int64_t blocks = (end - begin - 1) / width_ + 1;
    const std::int64_t step = std::max<std::int64_t>(blocks / (3 * thread_count()), 1);
    const auto border = [&](std::int64_t piece) {
      const std::int64_t before = piece == 0 ? 0 : 1 + (piece - 1) * step;
      return static_cast<int>(std::min<std::int64_t>(begin + before * width_, end));
    };
    for_blas_pieces(1 + (blocks + step - 2) / step,
                    [&](std::int64_t piece) { body(border(piece), border(piece + 1)); });
  }

  void factor_panel(const Matrix& a, int first) const {
    const int rows = a.rows - first;
    const int k = size_at(first);
    int bad_argument = 0;
    kRoutines<T>.geqrt3(&rows, &k, a.at<T>(first, first), &a.pitch, triangle(first), &width_,
                        &bad_argument);
  }

  /// Applies the block that starts at `first` to some columns of `c`, or from the right to some
  /// rows.
  void reflect(const Matrix& v, int first, const Matrix& c, bool left, bool adjoint, int begin,
               int end) const {
    const int length = v.rows - first;
    const int lines = end - begin;
    const int k = size_at(first);
    kRoutines<T>.larfb(left ? "L" : "R", adjoint ? "C" : "N", "F", "C", left ? &length : &lines,
                       left ? &lines : &length, &k, v.at<T>(first, first), &v.pitch,
                       triangle(first), &width_,
                       left ? c.at<T>(first, begin) : c.at<T>(begin, first), &c.pitch,
                       triangle(std::int64_t{count_} + begin), &lines, 1, 1, 1, 1);
  }

  /// Replaces a block's V by its columns of I - V T V^H. Only the top of V matters to V^H there,
  /// and the product of T with that is triangular. It spoils T.
  void expand(const Matrix& q, int first) const {
    const int rows = q.rows - first;
    const int k = size_at(first);
    T* v = q.at<T>(first, first);
    T* t = triangle(first);
    for (int j = 0; j < k; ++j) {
      std::fill_n(q.at<T>(0, first + j), first + j, T(0));
      *q.at<T>(first + j, first + j) = 1;
      std::fill_n(triangle(first + j) + j + 1, k - j - 1, T(0));
    }
    const T one = 1;
    const T minus_one = -1;
    kRoutines<T>.trmm("R", "L", "C", "U", &k, &k, &one, v, &q.pitch, t, &width_, 1, 1, 1, 1);
    kRoutines<T>.trmm("R", "U", "N", "N", &rows, &k, &minus_one, t, &width_, v, &q.pitch, 1, 1, 1,
                      1);
    for (int j = first; j < first + k; ++j) *q.at<T>(j, j) += one;
  }

  int count_;
  int width_;
  bool spreads_;
  Tensor memory_;
};

/// `r` may be the factors.
template <class T>
void copy_r(const Matrix& r, const Matrix& factors) {
  for (int j = 0; j < r.columns; ++j) {
    const int kept = std::min(j + 1, r.rows);
    if (r.data != factors.data) std::copy_n(factors.at<T>(0, j), kept, r.at<T>(0, j));
    std::fill_n(r.at<T>(kept, j), r.rows - kept, T(0));
  }
}

void copy_reflectors(const Tensor& q, const Tensor& factors, std::int64_t count) {
  copy_unless_same(section(q, kColumnDim, 0, count), section(factors, kColumnDim, 0, count));
}

void factor_member(const QrPlan& plan, bool spreads) {
  const Tensor factors = room_for_factors(plan, /*q_may_serve=*/true);
  const std::int64_t k = reflectors_in(factors);
  const std::int64_t columns = std::max(factors.size(kColumnDim), size_if_any(plan.q, kColumnDim));
  copy_unless_same(factors, plan.a);
  visit_matrix_dtype(factors.dtype(), [&]<class T>(std::type_identity<T>) {
    const Blocks<T> blocks(k, columns, factors.dtype(), spreads);
    blocks.factor(Matrix(factors));
    if (plan.tau.defined()) blocks.copy_tau(plan.tau.data_ptr<T>());
    if (plan.q.defined()) copy_reflectors(plan.q, factors, k);
    if (plan.r.defined()) copy_r<T>(Matrix(plan.r), Matrix(factors));
    if (plan.q.defined()) blocks.form_q(Matrix(plan.q));
  });
}

void reflect_member(const ReflectorPlan& plan, bool spreads) {
  // A result that is stored by rows is its transpose to LAPACK, and Q^T is conj(Q)^H.
  const bool left = is_by_columns(plan.out);
  const Tensor tau = plain_contiguous(left ? plan.tau : with_opposite_conj(plan.tau));
  Tensor v = left ? plan.reflectors : with_opposite_conj(plan.reflectors);
  if (plan.c.defined()) {
    copy_unless_same(plan.out, plan.c);
    if (v.is_conj() || !is_by_columns(v)) v = column_major_copy(v);
  } else {
    copy_reflectors(plan.out, v, tau.numel());
    v = plan.out;
  }
  visit_matrix_dtype(v.dtype(), [&]<class T>(std::type_identity<T>) {
    const Blocks<T> blocks(tau.numel(), plan.out.size(kColumnDim), v.dtype(), spreads);
    blocks.gather(Matrix(v), tau.data_ptr<T>());
    if (!plan.c.defined()) return blocks.form_q(Matrix(v));
    blocks.apply(Matrix(v), Matrix(left ? plan.out : transposed(plan.out)), left, plan.adjoint);
  });
}

/// Threads share out the members if those are many, or else the columns of each if those are.
/// What is left is narrow, and goes to the BLAS's own threads if it is tall enough.
void for_each_member(const Tensor& matrices, FunctionRef<void(std::int64_t, bool spreads)> body) {
  const std::int64_t batch = matrices.size(kBatchDim);
  const std::int64_t columns = matrices.size(kColumnDim);
  if (batch >= std::min<std::int64_t>(thread_count(), std::max<std::int64_t>(columns / 128, 2))) {
    for_blas_pieces(batch, [&](std::int64_t member) { body(member, false); });
  } else if (columns >= 128) {
    for (std::int64_t member = 0; member < batch; ++member) body(member, true);
  } else {
    const auto multiplications = static_cast<double>(matrices.numel());
    for_blas_ranges(1, multiplications, [&](std::int64_t, std::int64_t) { body(0, false); });
  }
}

}  // namespace

void factor_qr_with_lapack(const QrPlan& plan) {
  for_each_member(plan.a, [&](std::int64_t i, bool spreads) {
    factor_member({member_of(plan.a, i), member_of(plan.factors, i), member_of(plan.tau, i),
                   member_of(plan.q, i), member_of(plan.r, i)},
                  spreads);
  });
}

void apply_reflectors_with_lapack(const ReflectorPlan& plan) {
  for_each_member(plan.out, [&](std::int64_t i, bool spreads) {
    reflect_member({member_of(plan.out, i), member_of(plan.reflectors, i), member_of(plan.tau, i),
                    member_of(plan.c, i), plan.adjoint},
                   spreads);
  });
}

}  // namespace rushlight::cpu
