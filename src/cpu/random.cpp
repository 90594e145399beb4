#include "cpu/random.h"

#include <algorithm>

#include "cpu/convert.h"
#include "cpu/threads.h"

namespace rushlight::cpu {

void random(const RandomPlan& plan) {
  constexpr std::int64_t kBlock = 16 * kDrawUnit;
  const auto draw = RUSHLIGHT_CHOSEN(draw);
  const ScalarType dtype = plan.output.dtype;
  const ScalarType drawn = drawn_dtype(plan.law.distribution, dtype);
  parallel_for(plan.numel, 16 * kBlock, [&](std::int64_t begin, std::int64_t end) {
    alignas(64) std::byte buffer[kBlock * sizeof(double)];
    for (std::int64_t first = begin; first < end; first += kBlock) {
      std::byte* output = plan.output.data + first * element_size(dtype);
      const std::int64_t count = std::min(kBlock, end - first);
      if (count == kBlock && dtype == drawn) {
        draw(output, plan, first, count);
      } else {
        draw(buffer, plan, first, (count + kDrawUnit - 1) / kDrawUnit * kDrawUnit);
        find_converter(drawn, dtype)(output, buffer, count);
      }
    }
  });
}

}  // namespace rushlight::cpu
