#include "cpu/small_lu.h"

#include "cpu/simd/lane_matrices.h"
#include "math/small_solve.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

template <class T>
[[gnu::flatten]] bool solve(const SmallSystems& systems, std::int64_t begin, std::int64_t end,
                            void* scratch) {
  using System = math::SmallSystem<LanesOf<T>>;
  const int n = systems.b.rows;
  const int width = n + systems.b.columns;
  auto* entries = static_cast<LanesOf<T>*>(scratch);
  bool singular = false;
  for (std::int64_t first = begin; first < end; first += kLanes<T>) {
    LaneMatrices<T>(systems.a, first, end).read(entries, width);
    LaneMatrices<T>(systems.b, first, end).read(entries + n, width);
    singular |= store_info(systems.info, first, end, System(entries, n, systems.b.columns).solve());
    LaneMatrices<T>(systems.x, first, end).write(entries + n, width);
  }
  return singular;
}

}  // namespace

LaneKernel<SmallSystems> small_solve_kernel(ScalarType dtype) {
  return choose_lane_kernel(dtype, []<class T>(std::type_identity<T>) { return &solve<T>; });
}

}  // namespace rushlight::cpu::RUSHLIGHT_SET
