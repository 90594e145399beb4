// What a `StepBuilder` decides once it has all steps: where buffers lie, and what is fetched ahead.

#include <algorithm>
#include <map>

#include "core/divisions.h"
#include "cpu/fused_steps.h"

namespace rushlight::cpu {
namespace {

/// Fetching ahead only costs time if the operands are in a cache already, or if a step must wait
/// for more requests than a core can have under way.
constexpr std::int64_t kFewestPointsFetched = 1 << 20;
constexpr std::int64_t kMostBytesFetched = 40 * kCacheLine;

}  // namespace

BoxProgram StepBuilder::finish() && {
  std::ranges::stable_sort(emitted_, {}, &Emitted::moves);
  place_buffers();
  for (Emitted& emitted : emitted_) {
    (emitted.moves ? program_.body : program_.setup).push_back(std::move(emitted.step));
  }
  if (walked_) list_streams(*walked_);
  program_.value_count = values_.size();
  return std::move(program_);
}

/// Those operands of which the box has one run of memory.
void StepBuilder::list_streams(std::size_t walked) {
  std::int64_t points = 1;
  for (const FusedPlan::Dim& dim : plan_.dims) points *= dim.size;
  if (points < kFewestPointsFetched) return;
  std::vector<bool> is_touched(values_.size());
  for (const Emitted& emitted : emitted_) {
    for (const ValueId value : emitted.touched) is_touched[value] = true;
  }
  const std::int64_t steps = std::ssize(program_.body);
  std::int64_t fetched = 0;
  for (ValueId operand = 0; operand < plan_.operands.size(); ++operand) {
    const Axes axes = axes_of(operand);
    if (!is_touched[operand] || !values_[operand].moves || merged_stride(operand, axes) != 1)
      continue;
    const std::int64_t size = element_size(values_[operand].dtype);
    const std::int64_t share = round_up(divide_up(volume(axes) * size, steps), kCacheLine);
    const std::int64_t next = extents_[walked] * plan_.operands[operand].strides[walked] * size;
    program_.streams.push_back({operand, next, share});
    fetched += share;
  }
  if (fetched > kMostBytesFetched) program_.streams.clear();
}

/// A buffer is reused once its last step has run, the most recent first, since that is in the
/// cache.
void StepBuilder::place_buffers() {
  constexpr std::int64_t kUnplaced = -1;
  std::vector<const Emitted*> last_use(values_.size());
  for (const Emitted& emitted : emitted_) {
    for (const ValueId value : emitted.touched) {
      const bool serves_next_box = emitted.moves && !values_[value].moves;
      last_use[value] = serves_next_box ? nullptr : &emitted;
    }
  }
  std::vector<std::int64_t> offsets(values_.size(), kUnplaced);
  std::map<std::int64_t, std::vector<std::int64_t>> vacant_by_size;
  for (const Emitted& emitted : emitted_) {
    for (const ValueId value : emitted.touched) {
      const std::int64_t bytes = values_[value].buffer_bytes;
      if (bytes == 0 || offsets[value] != kUnplaced) continue;
      std::vector<std::int64_t>& vacant = vacant_by_size[bytes];
      if (vacant.empty()) {
        vacant.push_back(std::exchange(program_.scratch_bytes, program_.scratch_bytes + bytes));
      }
      offsets[value] = vacant.back();
      vacant.pop_back();
      program_.buffers.push_back({value, offsets[value]});
    }
    for (const ValueId value : emitted.touched) {
      if (offsets[value] == kUnplaced || last_use[value] != &emitted) continue;
      vacant_by_size[values_[value].buffer_bytes].push_back(offsets[value]);
      last_use[value] = nullptr;
    }
  }
}

}  // namespace rushlight::cpu
