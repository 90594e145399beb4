#include <tuple>
#include <vector>

#include "core/matrices.h"
#include "core/plans/on_host.h"
#include "cpu/blas.h"
#include "cpu/lapack_parts.h"

namespace rushlight::host {

template <class T>
using RealGeev = void(const char* left_job, const char* right_job, const int* n, T* a,
                      const int* lda, T* real_parts, T* imaginary_parts, T* left, const int* ldl,
                      T* right, const int* ldr, T* work, const int* work_size, int* info,
                      std::size_t, std::size_t);
template <class Real, class T = std::complex<Real>>
using ComplexGeev = void(const char* left_job, const char* right_job, const int* n, T* a,
                         const int* lda, T* values, T* left, const int* ldl, T* right,
                         const int* ldr, T* work, const int* work_size, Real* real_work, int* info,
                         std::size_t, std::size_t);

#pragma GCC visibility push(default)
extern "C" {
RealGeev<float> sgeev_;
RealGeev<double> dgeev_;
ComplexGeev<float> cgeev_;
ComplexGeev<double> zgeev_;
}
#pragma GCC visibility pop

namespace {

/// LAPACK's `geev` with its workspaces, for matrices of one size.
template <class T>
class Geev {
 public:
  using Real = decltype(std::real(T()));
  using Complex = std::complex<Real>;

  Geev(int n, bool with_vectors)
      : n_(n),
        job_(with_vectors ? "V" : "N"),
        reals_(2 * n_),
        real_vectors_(kIsReal && with_vectors ? n_ * n_ : 1),
        work_(1) {
    T no_matrix;
    Complex no_result;
    call(&no_matrix, &no_result, &no_result, /*work_size=*/-1);
    work_.resize(cpu::asked_size(work_[0]));
  }

  /// `vectors` is null unless they are wanted. Returns LAPACK's info.
  int run(T* a, Complex* values, Complex* vectors) {
    if (!cpu::all_finite(a, n_ * n_)) {
      cpu::fill_with_nan(values, n_);
      if (vectors != nullptr) cpu::fill_with_nan(vectors, n_ * n_);
      return 0;
    }
    const int info = call(a, values, vectors, static_cast<int>(work_.size()));
    if constexpr (kIsReal) {
      for (std::int64_t j = 0; j < n_; ++j) values[j] = {reals_[j], reals_[n_ + j]};
      if (vectors != nullptr && info == 0) unpack_vectors(values, vectors);
    }
    return info;
  }

 private:
  static constexpr bool kIsReal = std::is_same_v<T, Real>;

  int call(T* a, Complex* values, Complex* vectors, int work_size) {
    const auto n = static_cast<int>(n_);
    int info = 0;
    if constexpr (kIsReal) {
      std::get<RealGeev<T>*>(std::tuple(&sgeev_, &dgeev_))(
          "N", job_, &n, a, &n, reals_.data(), reals_.data() + n, nullptr, &n, real_vectors_.data(),
          &n, work_.data(), &work_size, &info, 1, 1);
    } else {
      std::get<ComplexGeev<Real>*>(std::tuple(&cgeev_, &zgeev_))(
          "N", job_, &n, a, &n, values, nullptr, &n, vectors, &n, work_.data(), &work_size,
          reals_.data(), &info, 1, 1);
    }
    return info;
  }

  /// A conjugate pair has the real and the imaginary part of its first vector in two columns.
  void unpack_vectors(const Complex* values, Complex* vectors) const {
    for (std::int64_t j = 0; j < n_; ++j) {
      const bool is_pair = values[j].imag() != 0 && j + 1 < n_;
      for (std::int64_t i = j * n_; i < (j + 1) * n_; ++i) {
        vectors[i] = {real_vectors_[i], is_pair ? real_vectors_[i + n_] : 0};
        if (is_pair) vectors[i + n_] = std::conj(vectors[i]);
      }
      if (is_pair) ++j;
    }
  }

  std::int64_t n_;
  const char* job_;
  std::vector<Real> reals_;
  std::vector<Real> real_vectors_;
  std::vector<T> work_;
};

template <class T>
void eig_of_members(const EigPlan& plan, std::int64_t begin, std::int64_t end) {
  using Complex = typename Geev<T>::Complex;
  const std::int64_t n = plan.a.size(kRowDim);
  Geev<T> geev(static_cast<int>(n), plan.vectors.defined());
  for (std::int64_t i = begin; i < end; ++i) {
    plan.info.data_ptr<int>()[i] =
        geev.run(plan.a.data_ptr<T>() + i * n * n, plan.values.data_ptr<Complex>() + i * n,
                 plan.vectors.defined() ? plan.vectors.data_ptr<Complex>() + i * n * n : nullptr);
  }
}

}  // namespace

void eig(const EigPlan& plan) {
  // Small matrices take far longer than their arithmetic.
  const double n = plan.a.size(kRowDim);
  cpu::for_blas_ranges(plan.a.size(kBatchDim), n * n * (10 * n + 1000),
                       [&](std::int64_t begin, std::int64_t end) {
                         visit_matrix_dtype(plan.a.dtype(), [&]<class T>(std::type_identity<T>) {
                           eig_of_members<T>(plan, begin, end);
                         });
                       });
}

}  // namespace rushlight::host
