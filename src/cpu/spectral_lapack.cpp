#include "cpu/spectral_lapack.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <optional>
#include <tuple>

#include "core/fail.h"
#include "core/matrices.h"
#include "core/qr_parts.h"
#include "cpu/blas.h"
#include "cpu/lapack_parts.h"
#include "cpu/qr.h"
#include "cpu/threads.h"

namespace {

using Int = const int*;

template <class R, class T = R>
using Hetrd = void(const char* triangle, Int n, T* a, Int lda, R* diagonal, R* beside, T* tau,
                   T* work, Int work_size, int* info, std::size_t);
template <class R>
using Stedc = void(const char* job, Int n, R* diagonal, R* beside, R* vectors, Int ld, R* work,
                   Int work_size, int* integers, Int integers_size, int* info, std::size_t);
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
Hetrd<float> ssytrd_;
Hetrd<double> dsytrd_;
Hetrd<float, std::complex<float>> chetrd_;
Hetrd<double, std::complex<double>> zhetrd_;
Stedc<float> sstedc_;
Stedc<double> dstedc_;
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

/// The routine for `T`, from those for the real types and perhaps the complex ones.
template <class T, class... Routine>
auto routine_for(Routine*... routines) {
  return std::get<(kIsReal<T> ? 0 : 2) + (sizeof(Real<T>) == 8 ? 1 : 0)>(std::tuple(routines...));
}

/// Sizes are reckoned in floating point, where they cannot overflow.
int lapack_size(double size) { return lapack_int(static_cast<std::int64_t>(size)); }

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

/// The steps of LAPACK's `syevd` but the last, which OpenBLAS's own threads gain little on.
template <class T>
class Eigensolver {
  using R = Real<T>;

 public:
  explicit Eigensolver(const EighPlan& plan)
      : plan_(plan),
        n_(lapack_int(plan.a.size(kRowDim))),
        beside_(plan.values.dtype(), n_),
        panel_(plan.a.dtype(), lapack_size(64.0 * n_)),
        reals_(plan.values.dtype(), plan.vectors.defined() ? lapack_size((n_ + 4.0) * n_ + 1) : 0),
        integers_(kInt, lapack_size(5.0 * n_ + 3)) {}

  /// Gives the values, the vectors of a tridiagonal matrix, and the reflectors that lead to it.
  void run(std::int64_t member, const Tensor& reflectors, T* tau) const {
    copy_elements(reflectors, member_of(plan_.a, member));
    T* const a = reflectors.data_ptr<T>();
    const std::optional<R> root = rescale(a);
    if (!root) {
      std::fill_n(tau, n_, T(0));
      return spoil({plan_.values, plan_.vectors}, member);
    }
    R* const values = plan_.values.data_ptr<R>() + member * n_;
    int info = 0;
    routine_for<T>(ssytrd_, dsytrd_, chetrd_, zhetrd_)("L", &n_, a, &n_, values, beside_.data<R>(),
                                                       tau, panel_.data<T>(), panel_.size(), &info,
                                                       1);
    check_converged(solve_tridiagonal(values, member), member);
    for (int i = 0; i < n_; ++i) values[i] = values[i] / *root / *root;
  }

 private:
  /// Brings the lower triangle near one, if it is finite. Returns the square root of the factor.
  std::optional<R> rescale(T* a) const {
    const auto column = [&](std::int64_t j) { return a + j * (n_ + 1); };
    R largest = std::numeric_limits<R>::min();
    for (int j = 0; j < n_; ++j) {
      T* const x = column(j);
      x[0] = std::real(x[0]);
      if (!all_finite(x, n_ - j)) return std::nullopt;
      for (int i = 0; i < n_ - j; ++i) {
        largest = std::max({largest, std::abs(std::real(x[i])), std::abs(std::imag(x[i]))});
      }
    }
    const R root = std::ldexp(R{1}, -std::ilogb(largest) / 2);
    for (int j = 0; j < n_; ++j) {
      T* const x = column(j);
      for (int i = 0; i < n_ - j; ++i) x[i] = x[i] * root * root;
    }
    return root;
  }

  /// Returns LAPACK's info.
  int solve_tridiagonal(R* values, std::int64_t member) const {
    const bool wanted = plan_.vectors.defined();
    const Tensor vectors = wanted ? member_of(plan_.vectors, member) : Tensor();
    const Tensor real =
        wanted && !kIsReal<T> ? allocate_by_columns(plan_.values, 1, n_, n_) : vectors;
    int info = 0;
    routine_for<R>(sstedc_, dstedc_)(
        wanted ? "I" : "N", &n_, values, beside_.data<R>(), wanted ? real.data_ptr<R>() : nullptr,
        &n_, reals_.data<R>(), reals_.size(), integers_.data<int>(), integers_.size(), &info, 1);
    if (wanted) copy_unless_same(vectors, real);
    return info;
  }

  const EighPlan& plan_;
  int n_;
  WorkArray beside_;
  WorkArray panel_;
  WorkArray reals_;
  WorkArray integers_;
};

/// Rounded up generously, since most of the work is not in matrix products.
double multiplications_for(const Tensor& a) {
  const auto n = static_cast<double>(a.size(kColumnDim));
  return n * n * (4 * static_cast<double>(a.size(kRowDim)) + 200);
}

template <class T>
void eigh_members(const EighPlan& plan, std::int64_t first, std::int64_t count) {
  const std::int64_t n = plan.a.size(kRowDim);
  const Tensor reflectors = allocate_by_columns(plan.a, count, n, n);
  const Tensor tau = allocate_tensor({count, n}, plan.a.dtype(), kCPU);
  for_blas_ranges(count, multiplications_for(plan.a), [&](std::int64_t begin, std::int64_t end) {
    const Eigensolver<T> solver(plan);
    for (std::int64_t i = begin; i < end; ++i) {
      solver.run(first + i, member_of(reflectors, i), tau.data_ptr<T>() + i * n);
    }
  });
  if (!plan.vectors.defined() || n == 1) return;
  const Tensor vectors =
      section(section(plan.vectors, kBatchDim, first, first + count), kRowDim, 1, n);
  apply_reflectors_with_lapack(
      {.out = vectors,
       .reflectors = section(section(reflectors, kRowDim, 1, n), kColumnDim, 0, n - 1),
       .tau = section(tau, 1, 0, n - 1),
       .c = vectors});
}

template <class T>
class SingularSolver {
 public:
  explicit SingularSolver(const SvdPlan& plan)
      : m_(lapack_int(plan.a.size(kRowDim))),
        n_(static_cast<int>(plan.a.size(kColumnDim))),
        job_(!plan.left.defined() ? "N" : (plan.left.size(kColumnDim) == n_ ? "S" : "A")),
        integers_(kInt, lapack_size(8.0 * n_)),
        reals_(plan.values.dtype(), kIsReal<T> ? 0 : reals_size(m_, n_, plan.left.defined())),
        work_(plan.a.dtype(), work_size(plan.left.defined()), m_) {}

  /// Spoils `a`. Returns LAPACK's info.
  int run(T* a, Real<T>* values, T* u, T* vh) const {
    return call(a, values, u, vh, work_.data<T>(), work_.size());
  }

 private:
  static int reals_size(double m, double n, bool vectors) {
    if (!vectors) return lapack_size(7 * n);
    // Beyond twice its width a matrix is first reduced by QR.
    return lapack_size(std::max(5 * n * n + 5 * n, m >= 2 * n ? 0 : 2 * m * n + 2 * n * n + n));
  }

  int work_size(bool vectors) const {
    // The query's own arithmetic overflows beyond this.
    if (vectors) lapack_size((4.0 * n_ + 7) * n_ + m_);
    const int query = -1;
    T answer = 0;
    Real<T> value = 0;
    call(&answer, &value, &answer, &answer, &answer, &query);
    return asked_size(answer);
  }

  int call(T* a, Real<T>* values, T* u, T* vh, T* work, Int size) const {
    const auto routine = routine_for<T>(sgesdd_, dgesdd_, cgesdd_, zgesdd_);
    int info = 0;
    if constexpr (kIsReal<T>) {
      routine(job_, &m_, &n_, a, &m_, values, u, &m_, vh, &n_, work, size, integers_.data<int>(),
              &info, 1);
    } else {
      routine(job_, &m_, &n_, a, &m_, values, u, &m_, vh, &n_, work, size, reals_.data<Real<T>>(),
              integers_.data<int>(), &info, 1);
    }
    return info;
  }

  int m_;
  int n_;
  const char* job_;
  WorkArray integers_;
  WorkArray reals_;
  WorkArray work_;
};

template <class T>
void svd_members(const SvdPlan& plan, std::int64_t begin, std::int64_t end) {
  const std::int64_t n = plan.a.size(kColumnDim);
  const SingularSolver<T> solver(plan);
  const Tensor copy = allocate_with_spare_column(plan.a, plan.a.size(kRowDim), n);
  const Tensor vh = plan.left.defined() ? allocate_with_spare_column(plan.a, n, n) : Tensor();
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
    T* const left = member_of(plan.left, member).data_ptr<T>();
    check_converged(solver.run(a, values, left, vh.data_ptr<T>()), member);
    copy_elements(member_of(plan.right, member), transposed(vh));
  }
}

}  // namespace

void eigh_with_lapack(const EighPlan& plan) {
  constexpr std::int64_t kEntriesPerThread = 1 << 18;
  const std::int64_t batch = plan.a.size(kBatchDim);
  const std::int64_t n = plan.a.size(kRowDim);
  const std::int64_t step = thread_count() * (kEntriesPerThread / (n * n) + 1);
  visit_matrix_dtype(plan.a.dtype(), [&]<class T>(std::type_identity<T>) {
    for (std::int64_t first = 0; first < batch; first += step) {
      eigh_members<T>(plan, first, std::min(step, batch - first));
    }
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
