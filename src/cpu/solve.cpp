#include "cpu/solve.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "core/matrices.h"
#include "cpu/blas.h"
#include "cpu/lane_batch.h"
#include "cpu/small_lu.h"

namespace rushlight::cpu {
namespace {

std::int64_t multiplications_in_solve(std::int64_t n, std::int64_t right_sides) {
  return n * n * (n / 3 + right_sides);
}

bool solve_in_lanes(const LinearSystems& systems, const LaneKernel<SmallSystems>& kernel) {
  const SmallSystems small{.x = matrices_of(systems.x),
                           .a = matrices_of(systems.a),
                           .b = matrices_of(systems.b),
                           .info = systems.info.data_ptr<std::int32_t>()};
  const int n = small.b.rows;
  const int k = small.b.columns;
  return run_in_lanes(
      kernel, small, systems.x.size(kBatchDim), systems.x.dtype(),
      {.scratch_entries = n * (n + k), .multiplications = multiplications_in_solve(n, k)});
}

/// Overwrites the column-major `a` by its factors and `b` by the solution. Returns LAPACK's info.
template <class T>
int factor_and_solve(int n, std::int64_t right_sides, T* a, T* b, int* pivots) {
  int info = 0;
  blas<T>().getrf(&n, &n, a, &n, pivots, &info);
  constexpr std::int64_t kLargest = std::numeric_limits<int>::max();
  for (std::int64_t first = 0; first < right_sides; first += kLargest) {
    const auto count = static_cast<int>(std::min(kLargest, right_sides - first));
    int bad_argument = 0;
    blas<T>().getrs("N", &n, &count, a, &n, pivots, b + first * n, &n, &bad_argument, 1);
  }
  return info;
}

void solve_members(const LinearSystems& systems, std::int64_t begin, std::int64_t end) {
  const Tensor a = column_major_copy(section(systems.a, kBatchDim, begin, end));
  const Tensor b = column_major_copy(section(systems.b, kBatchDim, begin, end));
  const auto n = static_cast<int>(b.size(kRowDim));
  const std::int64_t k = b.size(kColumnDim);
  std::int32_t* info = systems.info.data_ptr<std::int32_t>() + begin;
  std::vector<int> pivots(n);
  visit_matrix_dtype(a.dtype(), [&]<class T>(std::type_identity<T>) {
    for (std::int64_t i = 0; i < end - begin; ++i) {
      info[i] = factor_and_solve(n, k, a.data_ptr<T>() + i * n * n, b.data_ptr<T>() + i * n * k,
                                 pivots.data());
    }
  });
  copy_elements(section(systems.x, kBatchDim, begin, end), b);
}

bool solve_with_lapack(const LinearSystems& systems) {
  // LAPACK works on copies, which are made a few at a time so that they stay in the cache.
  constexpr std::int64_t kCopiedBytes = 128 << 10;
  const std::int64_t batch = systems.x.size(kBatchDim);
  const std::int64_t n = systems.x.size(kRowDim);
  const std::int64_t k = systems.x.size(kColumnDim);
  const std::int64_t step = kCopiedBytes / systems.x.element_size() / n / (n + k) + 1;
  for_blas_ranges(batch, multiplications_in_solve(n, k), [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t first = begin; first < end; first += step) {
      solve_members(systems, first, std::min(first + step, end));
    }
  });
  const std::int32_t* info = systems.info.data_ptr<std::int32_t>();
  return std::any_of(info, info + batch, [](std::int32_t position) { return position != 0; });
}

/// With every lane in use, lanes are about 144 / (n + k) times as fast as LAPACK for each member,
/// until a hundred right-hand sides level that off. Larger systems outgrow the cache.
bool suits_lanes(const LinearSystems& systems, int lanes) {
  constexpr std::int64_t kMaxScratchBytes = 1 << 20;
  const std::int64_t batch = systems.x.size(kBatchDim);
  const std::int64_t n = systems.x.size(kRowDim);
  const std::int64_t k = systems.x.size(kColumnDim);
  if (n + k <= 20) return true;
  if (n > 96 || n * (n + k) > kMaxScratchBytes / lanes / systems.x.element_size()) return false;
  const std::int64_t filled_lanes = std::min<std::int64_t>(batch, lanes);
  return 144 * filled_lanes >= (n + std::min<std::int64_t>(k, 100)) * lanes;
}

}  // namespace

bool solve(const LinearSystems& systems) {
  const auto kernel = RUSHLIGHT_CHOSEN(small_solve_kernel)(systems.x.dtype());
  return suits_lanes(systems, kernel.lanes) ? solve_in_lanes(systems, kernel)
                                            : solve_with_lapack(systems);
}

}  // namespace rushlight::cpu
