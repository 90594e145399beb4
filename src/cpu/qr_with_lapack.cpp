// Large matrices, in blocks of reflectors I - V T V^H (Schreiber and Van Loan, "A storage-efficient
// WY representation for products of Householder transformations", 1989). OpenBLAS has only the
// reference geqrf, orgqr and ormqr, which leave narrow matrices and each panel to matrix-vector
// products. The routines beneath them, and the recursive geqrt, run on matrix products throughout.

#include <algorithm>
#include <complex>
#include <tuple>

#include "core/matrices.h"
#include "core/qr_parts.h"
#include "cpu/lapack_parts.h"
#include "cpu/qr.h"

namespace rushlight::cpu {

/// In the manner of cpu/blas.h.
template <class T>
struct QrRoutines {
  using Int = const int*;
  using Flag = const char*;
  using Length = std::size_t;
  using Geqrt = void(Int m, Int n, Int block, T* a, Int lda, T* t, Int ldt, T* work, int* info);
  using Larft = void(Flag direction, Flag storage, Int m, Int k, const T* v, Int ldv, const T* tau,
                     T* t, Int ldt, Length, Length);
  using Larfb = void(Flag side, Flag op, Flag direction, Flag storage, Int m, Int n, Int k,
                     const T* v, Int ldv, const T* t, Int ldt, T* c, Int ldc, T* work, Int ldwork,
                     Length, Length, Length, Length);
  using Trmm = void(Flag side, Flag triangle, Flag op, Flag diagonal, Int m, Int n, const T* alpha,
                    const T* a, Int lda, T* b, Int ldb, Length, Length, Length, Length);

  Geqrt* geqrt;
  Larft* larft;
  Larfb* larfb;
  Trmm* trmm;
};

#pragma GCC visibility push(default)
extern "C" {

QrRoutines<float>::Geqrt sgeqrt_;
QrRoutines<float>::Larft slarft_;
QrRoutines<float>::Larfb slarfb_;
QrRoutines<float>::Trmm strmm_;
QrRoutines<double>::Geqrt dgeqrt_;
QrRoutines<double>::Larft dlarft_;
QrRoutines<double>::Larfb dlarfb_;
QrRoutines<double>::Trmm dtrmm_;
QrRoutines<std::complex<float>>::Geqrt cgeqrt_;
QrRoutines<std::complex<float>>::Larft clarft_;
QrRoutines<std::complex<float>>::Larfb clarfb_;
QrRoutines<std::complex<float>>::Trmm ctrmm_;
QrRoutines<std::complex<double>>::Geqrt zgeqrt_;
QrRoutines<std::complex<double>>::Larft zlarft_;
QrRoutines<std::complex<double>>::Larfb zlarfb_;
QrRoutines<std::complex<double>>::Trmm ztrmm_;
}
#pragma GCC visibility pop

namespace {

template <class T>
constexpr auto kRoutines = std::get<QrRoutines<T>>(
    std::tuple{QrRoutines<float>{sgeqrt_, slarft_, slarfb_, strmm_},
               QrRoutines<double>{dgeqrt_, dlarft_, dlarfb_, dtrmm_},
               QrRoutines<std::complex<float>>{cgeqrt_, clarft_, clarfb_, ctrmm_},
               QrRoutines<std::complex<double>>{zgeqrt_, zlarft_, zlarfb_, ztrmm_}});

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
class Blocks {
 public:
  Blocks(std::int64_t reflectors, std::int64_t columns, ScalarType dtype)
      : count_(lapack_int(reflectors)),
        width_(choose_width(reflectors, columns)),
        memory_(
            allocate_tensor(width_ * (reflectors + std::max(reflectors, columns)), dtype, kCPU)) {}

  template <class T>
  void factor(const Matrix& a, T* tau) const {
    int bad_argument = 0;
    kRoutines<T>.geqrt(&a.rows, &a.columns, &width_, a.at<T>(0, 0), &a.pitch, triangle<T>(0),
                       &width_, work<T>(), &bad_argument);
    for (int i = 0; tau != nullptr && i < count_; ++i) tau[i] = triangle<T>(i)[i % width_];
  }

  /// Finds the triangles for reflectors that were made elsewhere.
  template <class T>
  void gather(const Matrix& v, const T* tau) const {
    for (int first = 0; first < count_; first += width_) {
      const int rows = v.rows - first;
      const int k = size_at(first);
      kRoutines<T>.larft("F", "C", &rows, &k, v.at<T>(first, first), &v.pitch, tau + first,
                         triangle<T>(first), &width_, 1, 1);
    }
  }

  /// Q c or Q^H c from the left, and c Q^H or c Q from the right.
  template <class T>
  void apply(const Matrix& v, const Matrix& c, bool left, bool adjoint) const {
    for (int done = 0; done < count_; done += width_) {
      const int first = adjoint ? done : last() - done;
      reflect<T>(v, first, left, adjoint == left, c, left ? first : 0, left ? 0 : first);
    }
  }

  /// Replaces the reflectors in the first columns of `q` by Q.
  template <class T>
  void form_q(const Matrix& q) const {
    for (int j = count_; j < q.columns; ++j) {
      std::fill_n(q.at<T>(0, j), q.rows, T(0));
      *q.at<T>(j, j) = 1;
    }
    for (int first = last(); first >= 0; first -= width_) {
      const int end = first + size_at(first);
      if (end < q.columns) reflect<T>(q, first, true, false, q, first, end);
      expand<T>(q, first);
    }
  }

 private:
  /// Finding T costs as much as applying the block to a quarter as many columns.
  static int choose_width(std::int64_t reflectors, std::int64_t columns) {
    const std::int64_t wanted = columns >= 1536 ? 128 : columns >= 384 ? 64 : 32;
    return static_cast<int>(std::min({wanted, reflectors, std::max<std::int64_t>(columns, 4)}));
  }

  int last() const { return (count_ - 1) / width_ * width_; }
  int size_at(int first) const { return std::min(width_, count_ - first); }

  template <class T>
  T* triangle(std::int64_t column) const {
    return static_cast<T*>(memory_.data_ptr()) + column * width_;
  }
  template <class T>
  T* work() const {
    return triangle<T>(count_);
  }

  /// Applies the block that starts at `first` to the part of `c` from that row and column on.
  template <class T>
  void reflect(const Matrix& v, int first, bool left, bool adjoint, const Matrix& c, int row,
               int column) const {
    const int m = c.rows - row;
    const int n = c.columns - column;
    const int k = size_at(first);
    kRoutines<T>.larfb(left ? "L" : "R", adjoint ? "C" : "N", "F", "C", &m, &n, &k,
                       v.at<T>(first, first), &v.pitch, triangle<T>(first), &width_,
                       c.at<T>(row, column), &c.pitch, work<T>(), left ? &n : &m, 1, 1, 1, 1);
  }

  /// Replaces a block's V by its columns of I - V T V^H. Only the top of V matters to V^H there,
  /// and the product of T with that is triangular. It spoils T.
  template <class T>
  void expand(const Matrix& q, int first) const {
    const int rows = q.rows - first;
    const int k = size_at(first);
    T* v = q.at<T>(first, first);
    T* t = triangle<T>(first);
    for (int j = 0; j < k; ++j) {
      std::fill_n(q.at<T>(0, first + j), first + j, T(0));
      *q.at<T>(first + j, first + j) = 1;
      std::fill_n(triangle<T>(first + j) + j + 1, k - j - 1, T(0));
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

Tensor member_of(const Tensor& batch, std::int64_t member) {
  return batch.defined() ? section(batch, kBatchDim, member, member + 1) : batch;
}

void copy_reflectors(const Tensor& q, const Tensor& factors, std::int64_t count) {
  copy_unless_same(section(q, kColumnDim, 0, count), section(factors, kColumnDim, 0, count));
}

void factor_member(const QrPlan& plan, const Blocks& blocks) {
  const Tensor factors = room_for_factors(plan, /*q_may_serve=*/true);
  copy_unless_same(factors, plan.a);
  visit_matrix_dtype(factors.dtype(), [&]<class T>(std::type_identity<T>) {
    blocks.factor(Matrix(factors), plan.tau.defined() ? plan.tau.data_ptr<T>() : nullptr);
    if (plan.q.defined()) copy_reflectors(plan.q, factors, reflectors_in(factors));
    if (plan.r.defined()) copy_r<T>(Matrix(plan.r), Matrix(factors));
    if (plan.q.defined()) blocks.form_q<T>(Matrix(plan.q));
  });
}

void reflect_member(const ReflectorPlan& plan, const Blocks& blocks) {
  // A result that is stored by rows is its transpose to LAPACK, and Q^T is conj(Q)^H.
  const bool left = is_by_columns(plan.out);
  const Tensor tau = plain_contiguous(left ? plan.tau : with_opposite_conj(plan.tau));
  Tensor v = left ? plan.reflectors : with_opposite_conj(plan.reflectors);
  if (plan.c.defined()) {
    copy_unless_same(plan.out, plan.c);
    if (v.is_conj() || !is_by_columns(v)) v = column_major_copy(v);
  } else {
    copy_reflectors(plan.out, v, v.size(kColumnDim));
    v = plan.out;
  }
  visit_matrix_dtype(v.dtype(), [&]<class T>(std::type_identity<T>) {
    blocks.gather(Matrix(v), tau.data_ptr<T>());
    if (!plan.c.defined()) return blocks.form_q<T>(Matrix(v));
    blocks.apply<T>(Matrix(v), Matrix(left ? plan.out : transposed(plan.out)), left, plan.adjoint);
  });
}

}  // namespace

void factor_qr_with_lapack(const QrPlan& plan, std::int64_t begin, std::int64_t end) {
  const auto& [a, factors, tau, q, r] = plan;
  const std::int64_t columns = std::max(a.size(kColumnDim), q.defined() ? q.size(kColumnDim) : 0);
  const Blocks blocks(reflectors_in(a), columns, a.dtype());
  for (std::int64_t i = begin; i < end; ++i) {
    factor_member({member_of(a, i), member_of(factors, i), member_of(tau, i), member_of(q, i),
                   member_of(r, i)},
                  blocks);
  }
}

void apply_reflectors_with_lapack(const ReflectorPlan& plan, std::int64_t begin, std::int64_t end) {
  const auto& [out, reflectors, tau, c, adjoint] = plan;
  const Blocks blocks(reflectors.size(kColumnDim), out.size(kColumnDim), out.dtype());
  for (std::int64_t i = begin; i < end; ++i) {
    reflect_member(
        {member_of(out, i), member_of(reflectors, i), member_of(tau, i), member_of(c, i), adjoint},
        blocks);
  }
}

}  // namespace rushlight::cpu
