#include "cpu/lane_batch.h"

#include <atomic>

#include "core/matrix_geometry.h"
#include "core/tensors.h"
#include "cpu/threads.h"

namespace rushlight::cpu {

Matrices matrices_of(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  const MatrixGeometry geometry = geometry_of(tensor);
  return {.data = elements_of(tensor).data,
          .batch_stride = geometry.batch_stride,
          .row_stride = geometry.row_stride,
          .column_stride = geometry.column_stride,
          .rows = static_cast<int>(geometry.rows),
          .columns = static_cast<int>(geometry.columns),
          .conj = tensor.is_conj()};
}

bool for_lane_ranges(std::int64_t batch, int lanes, ScalarType dtype, MemberCost cost,
                     FunctionRef<bool(std::int64_t, std::int64_t, void*)> body) {
  constexpr std::int64_t kCyclesPerGrain = 40000;
  const std::int64_t cycles = 50 + 4 * cost.scratch_entries + 2 * cost.multiplications;
  const std::int64_t grain = (kCyclesPerGrain / cycles + 1) * lanes;
  std::atomic<bool> failed = false;
  parallel_for(batch, grain, [&](std::int64_t begin, std::int64_t end) {
    const Tensor scratch = allocate_tensor({cost.scratch_entries, lanes}, dtype, kCPU);
    if (body(begin, end, scratch.data_ptr())) failed = true;
  });
  return failed;
}

}  // namespace rushlight::cpu
