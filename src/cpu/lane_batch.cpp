#include "cpu/lane_batch.h"

#include "core/matrices.h"
#include "cpu/threads.h"

namespace rushlight::cpu {

Matrices matrices_of(const Tensor& tensor) {
  return {.data = elements_of(tensor).data,
          .batch_stride = tensor.stride(kBatchDim),
          .row_stride = tensor.stride(kRowDim),
          .column_stride = tensor.stride(kColumnDim),
          .rows = static_cast<int>(tensor.size(kRowDim)),
          .columns = static_cast<int>(tensor.size(kColumnDim)),
          .conj = tensor.is_conj()};
}

void for_lane_ranges(std::int64_t batch, int lanes, ScalarType dtype, MemberCost cost,
                     FunctionRef<void(std::int64_t, std::int64_t, void*)> body) {
  constexpr std::int64_t kCyclesPerGrain = 40000;
  const std::int64_t cycles = 50 + 4 * cost.scratch_entries + 2 * cost.multiplications;
  const std::int64_t grain = (kCyclesPerGrain / cycles + 1) * lanes;
  parallel_for(batch, grain, [&](std::int64_t begin, std::int64_t end) {
    const Tensor scratch = allocate_tensor({cost.scratch_entries, lanes}, dtype, kCPU);
    body(begin, end, scratch.data_ptr());
  });
}

}  // namespace rushlight::cpu
