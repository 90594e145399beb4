#include "cpu/spectral_lapack.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <tuple>

#include "core/fail.h"
#include "core/matrices.h"
#include "core/qr_parts.h"
#include "cpu/blas.h"
#include "cpu/lapack_parts.h"

namespace {

using Int = const int*;

template <class R>
using Syevd = void(const char* job, const char* triangle, Int n, R* a, Int lda, R* values, R* work,
                   Int work_size, int* integers, Int integers_size, int* info, std::size_t,
                   std::size_t);
template <class R, class T = std::complex<R>>
using Heevd = void(const char* job, const char* triangle, Int n, T* a, Int lda, R* values, T* work,
                   Int work_size, R* reals, Int reals_size, int* integers, Int integers_size,
                   int* info, std::size_t, std::size_t);
template <class R>
using RealGesdd = void(const char* job, Int m, Int n, R* a, Int lda, R* values, R* u, Int ldu,
                       R* vh, Int ldvh, R* work, Int work_size, int* integers, int* info,
                       std::size_t);
template <class R, class T = std::complex<R>>
using ComplexGesdd = void(const char* job, Int m, Int n, T* a, Int lda, R* values, T* u, Int ldu,
                          T* vh, Int ldvh, T* work, Int work_size, R* reals, int* integers,
                          int* info, std::size_t);

}  // namespace

#pragma GCC visibility push(default)
extern "C" {
Syevd<float> ssyevd_;
Syevd<double> dsyevd_;
Heevd<float> cheevd_;
Heevd<double> zheevd_;
RealGesdd<float> sgesdd_;
RealGesdd<double> dgesdd_;
ComplexGesdd<float> cgesdd_;
ComplexGesdd<double> zgesdd_;
}
#pragma GCC visibility pop

namespace rushlight::cpu {
namespace {

template <class T>
using Real = decltype(std::real(T()));

template <class T>
constexpr bool kIsReal = std::is_same_v<T, Real<T>>;

/// The one of four routines that is for `T`.
template <class T, class... Routine>
auto routine_for(Routine*... routines) {
  return std::get<(kIsReal<T> ? 0 : 2) + (sizeof(Real<T>) == 8 ? 1 : 0)>(std::tuple(routines...));
}

/// Sizes are reckoned in floating point, where they cannot overflow.
int lapack_size(double size) { return lapack_int(static_cast<std::int64_t>(std::max(size, 1.0))); }

/// LAPACK answers a query in a floating-point number, which it may have rounded down.
template <class T>
double rounded_up(T answer) {
  return std::ceil(std::real(answer) * (1.0 + std::numeric_limits<Real<T>>::epsilon()));
}

template <class T>
class WorkArray {
 public:
  explicit WorkArray(double size)
      : size_(lapack_size(size)),
        bytes_(allocate_tensor({size_, std::int64_t{sizeof(T)}}, kUInt8, kCPU)) {}

  T* data() const { return static_cast<T*>(bytes_.data_ptr()); }
  Int size() const { return &size_; }

 private:
  int size_;
  Tensor bytes_;
};

Tensor member_of(const Tensor& batch, std::int64_t member) {
  return section(batch, kBatchDim, member, member + 1);
}

void spoil(std::initializer_list<Tensor> results, std::int64_t member) {
  for (const Tensor& result : results) {
    if (!result.defined()) continue;
    fill_elements(member_of(result, member), std::numeric_limits<double>::quiet_NaN());
  }
}

void check_converged(int info, std::int64_t member) {
  if (info != 0) {
    fail<linalg::LinAlgError>("LAPACK did not converge for batch element {} (its info is {})",
                              member, info);
  }
}

template <class T>
class Eigensolver {
 public:
  Eigensolver(double n, bool vectors)
      : n_(lapack_size(n)),
        job_(vectors ? "V" : "N"),
        // What LAPACK documents, and room for blocks of reflectors, which its query leaves out.
        work_((vectors ? (kIsReal<T> ? 2 : 1) * n * n : 0) + 70 * n + 65 * 64 + 1),
        reals_(kIsReal<T> ? 0 : (vectors ? 2 * n * n : 0) + 5 * n + 1),
        integers_(5 * n + 3) {}

  /// Replaces the lower triangle by the vectors, if they are wanted. Returns LAPACK's info.
  int run(T* a, Real<T>* values) const {
    const auto routine = routine_for<T>(ssyevd_, dsyevd_, cheevd_, zheevd_);
    int info = 0;
    if constexpr (kIsReal<T>) {
      routine(job_, "L", &n_, a, &n_, values, work_.data(), work_.size(), integers_.data(),
              integers_.size(), &info, 1, 1);
    } else {
      routine(job_, "L", &n_, a, &n_, values, work_.data(), work_.size(), reals_.data(),
              reals_.size(), integers_.data(), integers_.size(), &info, 1, 1);
    }
    return info;
  }

 private:
  int n_;
  const char* job_;
  WorkArray<T> work_;
  WorkArray<Real<T>> reals_;
  WorkArray<int> integers_;
};

template <class T>
void eigh_members(const EighPlan& plan, std::int64_t begin, std::int64_t end) {
  const std::int64_t n = plan.a.size(kRowDim);
  const bool vectors = plan.vectors.defined();
  const Eigensolver<T> solver(static_cast<double>(n), vectors);
  const Tensor spare = vectors ? Tensor() : allocate_by_columns(plan.a, 1, n, n);
  for (std::int64_t member = begin; member < end; ++member) {
    const Tensor copy = vectors ? member_of(plan.vectors, member) : spare;
    copy_elements(copy, member_of(plan.a, member));
    T* const a = copy.data_ptr<T>();
    bool finite = true;
    for (std::int64_t j = 0; j < n; ++j) {
      T* const diagonal = a + j * (n + 1);
      *diagonal = std::real(*diagonal);
      finite = finite && all_finite(diagonal, n - j);
    }
    if (finite) {
      check_converged(solver.run(a, plan.values.data_ptr<Real<T>>() + member * n), member);
    } else {
      spoil({plan.values, plan.vectors}, member);
    }
  }
}

template <class T>
class SingularSolver {
 public:
  explicit SingularSolver(const SvdPlan& plan)
      : m_(lapack_int(plan.a.size(kRowDim))),
        n_(static_cast<int>(plan.a.size(kColumnDim))),
        job_(!plan.left.defined() ? "N" : (plan.left.size(kColumnDim) == n_ ? "S" : "A")),
        integers_(8.0 * n_),
        reals_(kIsReal<T> ? 0 : reals_size(m_, n_, plan.left.defined())),
        work_(work_size(plan.left.defined())) {}

  /// Spoils `a`. Returns LAPACK's info.
  int run(T* a, Real<T>* values, T* u, T* vh) const {
    return call(a, values, u, vh, work_.data(), work_.size());
  }

 private:
  static double reals_size(double m, double n, bool vectors) {
    if (!vectors) return 7 * n;
    // Beyond twice its width a matrix is first reduced by QR.
    return std::max(5 * n * n + 5 * n, m >= 2 * n ? 0 : 2 * m * n + 2 * n * n + n);
  }

  double work_size(bool vectors) const {
    // The query's own arithmetic overflows beyond this.
    if (vectors) lapack_size((4.0 * n_ + 7) * n_ + m_);
    const int query = -1;
    T answer = 0;
    Real<T> value = 0;
    call(&answer, &value, &answer, &answer, &answer, &query);
    return rounded_up(answer);
  }

  int call(T* a, Real<T>* values, T* u, T* vh, T* work, Int size) const {
    const auto routine = routine_for<T>(sgesdd_, dgesdd_, cgesdd_, zgesdd_);
    int info = 0;
    if constexpr (kIsReal<T>) {
      routine(job_, &m_, &n_, a, &m_, values, u, &m_, vh, &n_, work, size, integers_.data(), &info,
              1);
    } else {
      routine(job_, &m_, &n_, a, &m_, values, u, &m_, vh, &n_, work, size, reals_.data(),
              integers_.data(), &info, 1);
    }
    return info;
  }

  int m_;
  int n_;
  const char* job_;
  WorkArray<int> integers_;
  WorkArray<Real<T>> reals_;
  WorkArray<T> work_;
};

template <class T>
void svd_members(const SvdPlan& plan, std::int64_t begin, std::int64_t end) {
  const std::int64_t n = plan.a.size(kColumnDim);
  const SingularSolver<T> solver(plan);
  const Tensor copy = allocate_by_columns(plan.a, 1, plan.a.size(kRowDim), n);
  T* const a = copy.data_ptr<T>();
  for (std::int64_t member = begin; member < end; ++member) {
    copy_elements(copy, member_of(plan.a, member));
    if (!all_finite(a, copy.numel())) {
      spoil({plan.values, plan.left, plan.right}, member);
      continue;
    }
    Real<T>* const values = plan.values.data_ptr<Real<T>>() + member * n;
    if (!plan.left.defined()) {
      check_converged(solver.run(a, values, nullptr, nullptr), member);
      continue;
    }
    const Tensor right = member_of(plan.right, member);
    T* const left = member_of(plan.left, member).data_ptr<T>();
    check_converged(solver.run(a, values, left, right.data_ptr<T>()), member);
    // LAPACK gave the transpose, and `copy` is free now.
    const Tensor stage = section(copy, kRowDim, 0, n);
    copy_elements(stage, right);
    copy_elements(right, transposed(stage));
  }
}

/// Rounded up generously, since most of the work is not in matrix products.
double multiplications_for(const Tensor& a) {
  const auto n = static_cast<double>(a.size(kColumnDim));
  return n * n * (4 * static_cast<double>(a.size(kRowDim)) + 200);
}

}  // namespace

void eigh_with_lapack(const EighPlan& plan) {
  visit_matrix_dtype(plan.a.dtype(), [&]<class T>(std::type_identity<T>) {
    for_blas_ranges(
        plan.a.size(kBatchDim), multiplications_for(plan.a),
        [&](std::int64_t begin, std::int64_t end) { eigh_members<T>(plan, begin, end); });
  });
}

void svd_with_lapack(const SvdPlan& plan) {
  visit_matrix_dtype(plan.a.dtype(), [&]<class T>(std::type_identity<T>) {
    for_blas_ranges(
        plan.a.size(kBatchDim), multiplications_for(plan.a),
        [&](std::int64_t begin, std::int64_t end) { svd_members<T>(plan, begin, end); });
  });
}

}  // namespace rushlight::cpu
