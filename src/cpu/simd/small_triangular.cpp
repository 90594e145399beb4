#include "cpu/small_triangular.h"

#include "cpu/simd/lane_matrices.h"
#include "math/small_triangular.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

template <class T>
[[gnu::flatten]] bool solve(const SmallTriangularSystems& systems, std::int64_t begin,
                            std::int64_t end, void* scratch) {
  const int n = systems.x.rows;
  const int k = systems.x.columns;
  auto* a = static_cast<LanesOf<T>*>(scratch);
  LanesOf<T>* x = a + n * n;
  for (std::int64_t first = begin; first < end; first += kLanes<T>) {
    if (first == begin || systems.a.batch_stride != 0)
      LaneMatrices<T>(systems.a, first, end).read(a, n);
    LaneMatrices<T>(systems.b, first, end).read(x, k);
    math::substitute(a, {systems.upper, systems.unitriangular}, x, n, k);
    LaneMatrices<T>(systems.x, first, end).write(x, k);
  }
  return false;
}

template <class T>
[[gnu::flatten]] bool factor(const SmallCholesky& work, std::int64_t begin, std::int64_t end,
                             void* scratch) {
  const int n = work.a.rows;
  // An odd pitch spreads a column over the sets of the cache.
  const int pitch = n | 1;
  auto* entries = static_cast<LanesOf<T>*>(scratch);
  bool failed = false;
  for (std::int64_t first = begin; first < end; first += kLanes<T>) {
    LaneMatrices<T>(work.a, first, end).read(entries, pitch);
    failed |= store_info(work.info, first, end, math::factor_cholesky(entries, n, pitch));
    LaneMatrices<T>(work.factor, first, end).write(entries, pitch);
  }
  return failed;
}

}  // namespace

LaneKernel<SmallTriangularSystems> small_triangular_kernel(ScalarType dtype) {
  return choose_lane_kernel(dtype, []<class T>(std::type_identity<T>) { return &solve<T>; });
}

LaneKernel<SmallCholesky> small_cholesky_kernel(ScalarType dtype) {
  return choose_lane_kernel(dtype, []<class T>(std::type_identity<T>) { return &factor<T>; });
}

}  // namespace rushlight::cpu::RUSHLIGHT_SET
