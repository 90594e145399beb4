#include "gpu/kernels/solve.h"

#include "core/matrices.h"
#include "gpu/kernels/failures.h"

namespace rushlight::gpu {
namespace {

LinearSystems piece_of(LinearSystems systems, int dim, std::int64_t begin, std::int64_t end) {
  systems.x = section(systems.x, dim, begin, end);
  systems.b = section(systems.b, dim, begin, end);
  if (dim == kBatchDim) {
    systems.a = section(systems.a, dim, begin, end);
    systems.info = section(systems.info, dim, begin, end);
  }
  return systems;
}

void queue_solve(GpuBackend& backend, const LinearSystems& systems, std::byte* signal) {
  const std::int64_t batch = systems.x.size(kBatchDim);
  if (batch * systems.x.size(kColumnDim) >= kIndexLimit) {
    const int dim = batch > 1 ? kBatchDim : kColumnDim;
    const std::int64_t size = systems.x.size(dim);
    queue_solve(backend, piece_of(systems, dim, 0, size / 2), signal);
    queue_solve(backend, piece_of(systems, dim, size / 2, size), signal);
  } else if (suits_threads(systems)) {
    solve_in_threads(backend, systems, signal);
  } else if (suits_teams(systems, backend.limits())) {
    solve_in_teams(backend, systems, signal);
  } else {
    solve_in_blocks(backend, systems, signal);
  }
}

}  // namespace

bool solve(GpuBackend& backend, const LinearSystems& systems) {
  return watch_for_failures(backend, systems.checked,
                            [&](std::byte* signal) { queue_solve(backend, systems, signal); });
}

}  // namespace rushlight::gpu
