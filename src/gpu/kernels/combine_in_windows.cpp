// Divides a scatter among the groups of window_kernels.h.

#include <algorithm>

#include "core/dtypes.h"
#include "core/tensors.h"
#include "gpu/kernels/indexed.h"
#include "gpu/kernels/powers_of_two.h"
#include "gpu/kernels/window_kernels.h"

namespace rushlight::gpu {
namespace {

using Loops = IndexedLoops;

/// How the work is divided. Only sizes and the device's limits decide it.
class Division {
 public:
  Division(const Limits& limits, const Loops& loops, Combine combine)
      : loops_(loops),
        sets_(loops, [&](std::size_t loop) { return loops.collides(loop); }),
        combiner_{combine, is_count(loops, combine) ? kInt : compute_dtype(loops.table.dtype)},
        slot_stride_(common_table_unit(loops, {})),
        slots_((loops.index_reach() - 1) / slot_stride_ + 1),
        busy_(limits.compute_units * kStepsPerUnit) {
    const int most_bits = floor_log2(
        std::min(limits.max_shared_bytes - WindowKernel::kOtherSharedBytes, kMostWindowBytes) /
        element_size(combiner_.compute));
    const int for_neighbours = loops.collides(0) ? 0 : floor_log2(kNeighbours);
    const int for_full_tiles =
        floor_log2(kGroupSize * WindowKernel::kTilesPerLoad) - ceil_log2(sets_.first_count);
    line_bits_ =
        std::max(0, std::min({std::max(for_neighbours, for_full_tiles), floor_log2(kGroupSize),
                              ceil_log2(sets_.second_count), most_bits - ceil_log2(slots_)}));
    key_bits_ = std::min(std::max(ceil_log2(slots_) + line_bits_, kFewestKeyBits), most_bits);
    groups_.x = divide_up(sets_.second_count, std::int64_t{1} << line_bits_);
    groups_.z = divide_up(slots_, std::int64_t{1} << (key_bits_ - line_bits_));

    const std::int64_t per_group =
        std::clamp(loops.numel() / (limits.compute_units * kGroupsPerUnit),
                   std::max(kFewestSteps, std::int64_t{1} << key_bits_), kMostSteps);
    groups_.y = divide_up(sets_.first_count, per_group >> line_bits_);
  }

  /// Whether this is likely to beat atomics or a sort.
  bool pays() const {
    const std::int64_t steps = loops_.numel();
    const std::int64_t lines = sets_.second_count;
    if (slots_ >= kIndexLimit / lines) return false;
    if (is_sum_of_words(loops_, combiner_.combine)) {
      return groups_.z == 1 && steps / kCrowded > slots_ * lines;
    }
    const bool has_rows = loops_.is_run(0) && loops_.sizes[0] >= kNarrowestRow;
    if (has_rows && steps > busy_ / 4 && 1 << line_bits_ < kNarrowestRow) return false;
    return groups_.z * steps <= std::max(kMostWindows * steps, busy_) &&
           slots_ * lines <= std::max(kMostSlotsPerStep * steps, busy_);
  }

  void launch(GpuBackend& backend) const {
    const WindowTotals totals = {{loops_, sets_}, combiner_};
    Tensor partials;
    if (groups_.y > 1) {
      partials = allocate_tensor({groups_.y, slots_, sets_.second_count}, combiner_.compute,
                                 backend.device());
    }
    WindowKernel::Arguments arguments;
    bind(backend, arguments.totals, partials);
    arguments.line_bits = line_bits_;
    arguments.steps_per_part = static_cast<std::uint32_t>(divide_up(sets_.first_count, groups_.y));
    backend.launch(WindowKernel{totals, static_cast<std::uint8_t>(key_bits_), partials.defined()},
                   groups_, arguments);
    if (partials.defined()) combine_parts(backend, totals, partials);
  }

 private:
  /// Lines side by side that fill the memory transactions of a subgroup.
  static constexpr int kNeighbours = 32;
  static constexpr int kMostWindowBytes = 32768;
  static constexpr int kFewestKeyBits = 10;
  /// What a group takes. Each step may cost one thread a loop iteration.
  static constexpr std::int64_t kFewestSteps = 2048;
  static constexpr std::int64_t kMostSteps = 32768;
  static constexpr std::int64_t kGroupsPerUnit = 8;
  /// A multiprocessor does this many steps in the time that the launches of a sort take.
  static constexpr std::int64_t kStepsPerUnit = 32768;
  /// A sort costs each step about as much as these.
  static constexpr std::int64_t kMostWindows = 8;
  static constexpr std::int64_t kMostSlotsPerStep = 64;
  /// Rows this wide share a sorted index, and fill the memory transactions that they cause.
  static constexpr std::int64_t kNarrowestRow = 8;
  /// With this many steps for each slot, atomics in global memory would queue.
  static constexpr std::int64_t kCrowded = 16;

  static bool is_count(const Loops& loops, Combine combine) {
    return is_sum_of_words(loops, combine) && loops.is_constant &&
           Scalar::load(loops.constant.data(), loops.values.dtype) == 1;
  }

  void bind(const GpuBackend& backend, WindowTotals::Arguments& arguments,
            const Tensor& partials) const {
    arguments.indexed.bind(backend, loops_, sets_, slot_stride_);
    arguments.slots = static_cast<std::uint32_t>(slots_);
    arguments.slot_stride = slot_stride_;
    if (partials.defined()) arguments.partials = partials.data_ptr();
  }

  void combine_parts(GpuBackend& backend, const WindowTotals& totals,
                     const Tensor& partials) const {
    constexpr std::uint8_t kTeam = 16;
    const std::uint8_t team = groups_.y > kTeam ? kTeam : 1;
    PartsKernel::Arguments arguments;
    bind(backend, arguments.totals, partials);
    arguments.lines = static_cast<std::uint32_t>(sets_.second_count);
    arguments.parts = static_cast<std::uint32_t>(groups_.y);
    backend.launch(PartsKernel{totals, team},
                   {divide_up(slots_ * sets_.second_count, kGroupSize / team)}, arguments);
  }

  const Loops& loops_;
  LoopSets sets_;
  Combiner combiner_;
  std::int64_t slot_stride_;
  std::int64_t slots_;
  std::int64_t busy_;
  int line_bits_ = 0;
  int key_bits_ = 0;
  Groups groups_;
};

}  // namespace

bool combine_in_windows(GpuBackend& backend, const Loops& loops, Combine combine) {
  const Division division(backend.limits(), loops, combine);
  if (!division.pays()) return false;
  division.launch(backend);
  return true;
}

}  // namespace rushlight::gpu
