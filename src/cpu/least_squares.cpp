#include "core/plans/least_squares.h"

#include <algorithm>
#include <complex>
#include <tuple>
#include <type_traits>
#include <vector>

#include "core/matrices.h"
#include "core/qr_parts.h"
#include "cpu/blas.h"
#include "cpu/lapack_parts.h"

namespace rushlight::host {

/// In the manner of cpu/blas.h. The complex routines take one more workspace, of real numbers.
template <class T, class Real, class... RealWork>
struct Drivers {
  using Int = const int*;
  using Gelsy = void(Int m, Int n, Int k, T* a, Int lda, T* b, Int ldb, int* pivots,
                     const Real* rcond, int* rank, T* work, Int work_size, RealWork..., int* info);
  using Gelsd = void(Int m, Int n, Int k, T* a, Int lda, T* b, Int ldb, Real* values,
                     const Real* rcond, int* rank, T* work, Int work_size, RealWork...,
                     int* integer_work, int* info);
  using Gelss = void(Int m, Int n, Int k, T* a, Int lda, T* b, Int ldb, Real* values,
                     const Real* rcond, int* rank, T* work, Int work_size, RealWork..., int* info);

  Gelsy* gelsy;
  Gelsd* gelsd;
  Gelss* gelss;
};

template <class T, class Real = decltype(std::real(T()))>
using DriversFor =
    std::conditional_t<std::is_same_v<T, Real>, Drivers<T, Real>, Drivers<T, Real, Real*>>;

#pragma GCC visibility push(default)
extern "C" {

DriversFor<float>::Gelsy sgelsy_;
DriversFor<float>::Gelsd sgelsd_;
DriversFor<float>::Gelss sgelss_;
DriversFor<double>::Gelsy dgelsy_;
DriversFor<double>::Gelsd dgelsd_;
DriversFor<double>::Gelss dgelss_;
DriversFor<std::complex<float>>::Gelsy cgelsy_;
DriversFor<std::complex<float>>::Gelsd cgelsd_;
DriversFor<std::complex<float>>::Gelss cgelss_;
DriversFor<std::complex<double>>::Gelsy zgelsy_;
DriversFor<std::complex<double>>::Gelsd zgelsd_;
DriversFor<std::complex<double>>::Gelss zgelss_;
}
#pragma GCC visibility pop

namespace {

using Driver = LeastSquaresPlan::Driver;

template <class T>
constexpr auto kDrivers = std::get<DriversFor<T>>(std::tuple{
    DriversFor<float>{sgelsy_, sgelsd_, sgelss_}, DriversFor<double>{dgelsy_, dgelsd_, dgelss_},
    DriversFor<std::complex<float>>{cgelsy_, cgelsd_, cgelss_},
    DriversFor<std::complex<double>>{zgelsy_, zgelsd_, zgelss_}});

/// One thread's copies and workspaces, for one member after another.
class Solver {
 public:
  explicit Solver(const LeastSquaresPlan& plan)
      : plan_(plan),
        m_(cpu::lapack_int(plan.a.size(kRowDim))),
        n_(cpu::lapack_int(plan.a.size(kColumnDim))),
        k_(cpu::lapack_int(plan.b.size(kColumnDim))),
        a_(cpu::allocate_with_spare_column(plan.a, m_, n_)),
        sides_(cpu::allocate_with_spare_column(plan.a, std::max(m_, n_), k_)),
        work_(plan.a.dtype(), 1),
        real_work_(allocate_tensor(std::int64_t{5} * n_, to_real(plan.a.dtype()), kCPU)),
        integers_(n_) {
    visit_matrix_dtype(a_.dtype(), [&]<class T>(std::type_identity<T>) { size_workspaces<T>(); });
  }

  void solve(std::int64_t member) {
    copy_elements(a_, cpu::member_of(plan_.a, member));
    // LAPACK reads the rows that the solution adds.
    if (m_ < n_) fill_elements(sides_, 0);
    copy_elements(section(sides_, kRowDim, 0, m_), cpu::member_of(plan_.b, member));
    // A pivot that is not zero would fix its column in place.
    std::fill_n(integers_.begin(), n_, 0);
    visit_matrix_dtype(a_.dtype(),
                       [&]<class T>(std::type_identity<T>) { call<T>(member, *work_.size()); });
    copy_elements(cpu::member_of(plan_.x, member), section(sides_, kRowDim, 0, n_));
  }

 private:
  /// LAPACK reckons its workspaces in `int`. With 2^26 columns or right sides the size of a panel
  /// overflows, so that a query asks for too little. That does no harm to a matrix which is too
  /// thin for panels, if it gets this much. Throws for sizes that overflow in the work itself.
  int least_workspace() const {
    constexpr std::int64_t kPanel = 32;
    const std::int64_t order = std::min(m_, n_);
    const std::int64_t columns = n_;
    const std::int64_t panels = order > kPanel ? (kPanel + 2) * (columns + k_) : 0;
    const std::int64_t solutions = cpu::lapack_int(columns * k_);
    cpu::lapack_int(order * (order + 512) + 3 * solutions + panels + m_ + 8192);
    return cpu::lapack_int(3 * (columns + order) + k_);
  }

  template <class T>
  void size_workspaces() {
    const int least = least_workspace();
    call<T>(0, -1);
    const int asked = cpu::asked_size(*work_.data<T>());
    work_ = cpu::WorkArray(a_.dtype(), std::max(asked, least), std::max(m_, n_));
    if (plan_.driver != Driver::Gelsd) return;
    integers_.resize(std::max(integers_[0], n_));
    if (!a_.is_complex()) return;
    using Real = decltype(std::real(T()));
    real_work_ =
        allocate_tensor(cpu::asked_size(*real_work_.data_ptr<Real>()), real_work_.dtype(), kCPU);
  }

  /// A `work_size` of -1 only asks for the sizes of the workspaces.
  template <class T>
  void call(std::int64_t member, int work_size) {
    using Real = decltype(std::real(T()));
    const int height = std::max(m_, n_);
    const auto rcond = static_cast<Real>(plan_.rcond);
    int rank = 0;
    int info = 0;
    const auto run = [&](auto* driver, auto* second_result, auto*... rest) {
      const auto with = [&](auto*... workspaces) {
        driver(&m_, &n_, &k_, a_.data_ptr<T>(), &m_, sides_.data_ptr<T>(), &height, second_result,
               &rcond, &rank, work_.data<T>(), &work_size, workspaces..., &info);
      };
      if constexpr (std::is_same_v<T, Real>) {
        with(rest...);
      } else {
        with(real_work_.data_ptr<Real>(), rest...);
      }
    };
    Real* values = plan_.singular_values.data_ptr<Real>() + member * std::min(m_, n_);
    switch (plan_.driver) {
      case Driver::Gelsy: run(kDrivers<T>.gelsy, integers_.data()); break;
      case Driver::Gelsd: run(kDrivers<T>.gelsd, values, integers_.data()); break;
      case Driver::Gelss: run(kDrivers<T>.gelss, values); break;
    }
    if (work_size < 0) return;
    plan_.rank.data_ptr<std::int64_t>()[member] = rank;
    plan_.info.data_ptr<std::int32_t>()[member] = info;
  }

  const LeastSquaresPlan& plan_;
  int m_;
  int n_;
  int k_;
  Tensor a_;
  /// The right-hand sides, and then the solutions.
  Tensor sides_;
  cpu::WorkArray work_;
  Tensor real_work_;
  std::vector<int> integers_;
};

}  // namespace

void least_squares(const LeastSquaresPlan& plan) {
  const auto size = [](const Tensor& matrices, int dim) {
    return static_cast<double>(matrices.size(dim));
  };
  const double multiplications = 4 * size(plan.a, kRowDim) * size(plan.a, kColumnDim) *
                                 (size(plan.singular_values, 1) + size(plan.b, kColumnDim));
  cpu::for_blas_ranges(plan.a.size(kBatchDim), multiplications,
                       [&](std::int64_t begin, std::int64_t end) {
                         Solver solver(plan);
                         for (std::int64_t member = begin; member < end; ++member) {
                           solver.solve(member);
                         }
                       });
}

}  // namespace rushlight::host
