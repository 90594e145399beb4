#include "cpu/triangular.h"

#include <algorithm>

#include "core/blas_substitution.h"
#include "core/matrices.h"
#include "cpu/blas.h"
#include "cpu/blas_triangular.h"
#include "cpu/cache_lines.h"
#include "cpu/lane_batch.h"
#include "cpu/small_triangular.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

template <class T>
void call_blas(const BlasSubstitution& s, std::int64_t member) {
  const char* triangle = s.upper ? "U" : "L";
  const char* diagonal = s.unitriangular ? "U" : "N";
  const auto op = static_cast<char>(s.a.op);
  const T* a = reinterpret_cast<const T*>(s.a.data) + member * s.a.batch_stride;
  T* x = reinterpret_cast<T*>(s.x.data) + member * s.x.batch_stride;
  if (s.has_one_vector()) {
    const int adjacent = 1;
    kTrsv<T>(triangle, &op, diagonal, &s.rows, a, &s.a.leading, x, &adjacent, 1, 1, 1);
  } else {
    const T one = 1;
    kTrsm<T>(s.from_right ? "R" : "L", triangle, &op, diagonal, &s.rows, &s.columns, &one, a,
             &s.a.leading, x, &s.x.leading, 1, 1, 1, 1);
  }
}

void solve_members(TriangularSystems systems, std::int64_t begin, std::int64_t end) {
  for (Tensor* part : {&systems.x, &systems.a, &systems.b})
    *part = section(*part, kBatchDim, begin, end);
  substitute_with_blas(systems, [&](const BlasSubstitution& described) {
    visit_matrix_dtype(systems.x.dtype(), [&]<class T>(std::type_identity<T>) {
      for (std::int64_t member = 0; member < end - begin; ++member) call_blas<T>(described, member);
    });
  });
}

/// The right-hand sides from `first` on, up to `count` of them.
BlasSubstitution some_sides(BlasSubstitution s, std::int64_t first, std::int64_t count,
                            std::int64_t element_bytes) {
  int& sides = s.from_right ? s.rows : s.columns;
  sides = static_cast<int>(std::min(count, sides - first));
  s.x.data += first * (s.from_right ? 1 : s.x.leading) * element_bytes;
  return s;
}

/// For a few large systems: the pool's threads share out the right-hand sides.
void solve_in_strips(const TriangularSystems& systems) {
  const Tensor& x = systems.x;
  const std::int64_t batch = x.size(kBatchDim);
  const std::int64_t k = x.size(kColumnDim);
  const std::int64_t line = kCacheLine / x.element_size();
  const std::int64_t width =
      ((k - 1) / (std::max<std::int64_t>(thread_count() / batch, 1) * line) + 1) * line;
  const std::int64_t strips = (k - 1) / width + 1;
  substitute_with_blas(systems, [&](const BlasSubstitution& whole) {
    for_blas_pieces(batch * strips, [&](std::int64_t piece) {
      visit_matrix_dtype(x.dtype(), [&]<class T>(std::type_identity<T>) {
        call_blas<T>(some_sides(whole, piece % strips * width, width, sizeof(T)), piece / strips);
      });
    });
  });
}

void solve_with_blas(const TriangularSystems& systems) {
  // Members are copied a few at a time, so that they stay in the cache.
  constexpr std::int64_t kCopiedBytes = 128 << 10;
  const std::int64_t n = systems.x.size(kRowDim);
  const std::int64_t k = systems.x.size(kColumnDim);
  const std::int64_t step = kCopiedBytes / systems.x.element_size() / n / (n + k) + 1;
  const double multiplications = 0.5 * n * n * k;
  if (multiplications > 1e6 && 2 * systems.x.size(kBatchDim) <= thread_count()) {
    solve_in_strips(systems);
    return;
  }
  for_blas_ranges(systems.x.size(kBatchDim), multiplications,
                  [&](std::int64_t begin, std::int64_t end) {
                    for (std::int64_t first = begin; first < end; first += step)
                      solve_members(systems, first, std::min(first + step, end));
                  });
}

/// The BLAS catches up once a call is long enough to repay its overhead.
bool suits_lanes(const TriangularSystems& systems, int lanes) {
  const std::int64_t n = systems.x.size(kRowDim);
  const std::int64_t k = systems.x.size(kColumnDim);
  const std::int64_t filled_lanes = std::min<std::int64_t>(systems.x.size(kBatchDim), lanes);
  return n + k <= 12 || (n + k / 4) * lanes <= 44 * filled_lanes;
}

}  // namespace

void solve_triangular(const TriangularSystems& systems) {
  const auto& [x, a, b, upper, unitriangular] = systems;
  const auto kernel = RUSHLIGHT_CHOSEN(small_triangular_kernel)(x.dtype());
  if (!suits_lanes(systems, kernel.lanes)) {
    solve_with_blas(systems);
    return;
  }
  const std::int64_t n = x.size(kRowDim);
  const std::int64_t k = x.size(kColumnDim);
  run_in_lanes(kernel, {matrices_of(x), matrices_of(a), matrices_of(b), upper, unitriangular},
               x.size(kBatchDim), x.dtype(),
               {.scratch_entries = n * (n + k), .multiplications = n * n * k / 2});
}

}  // namespace rushlight::cpu
