// Plans the launches of a sort. Rows that fit a tile take one. Longer rows take three for each
// digit, from the lowest up, unless so few ranks are wanted that selection shortens them first.

#include "gpu/kernels/sort.h"

#include <algorithm>
#include <optional>

#include "core/fail.h"
#include "core/plans/scan.h"
#include "core/tensors.h"
#include "gpu/kernels/indexing.h"
#include "gpu/kernels/sort_kernels.h"

namespace rushlight::gpu {
namespace {

using Goal = SelectInStretches::Goal;

/// A thread has 1, 4 or 16 items.
constexpr int kItemsFactor = 4;
/// A round of selection leaves no more than one element in so many, unless it is the last.
constexpr std::int64_t kShrinkage = 4;

std::uint32_t narrow(std::int64_t count) { return static_cast<std::uint32_t>(count); }

TileShape largest_tile(const Limits& limits, ScalarType dtype) {
  // A wide group's counters alone fill the least shared memory that a device may have.
  const int threads = limits.max_shared_bytes > 16384 ? wide_group_size(limits) : kGroupSize;
  // Without subgroups as wide as a team, each item costs three barriers of the whole group.
  const bool has_teams = limits.subgroup_shuffle && limits.subgroup_size >= TileShape::kTeam;
  return {static_cast<std::uint16_t>(threads), static_cast<std::uint8_t>(has_teams ? 16 : 4),
          dtype};
}

/// Rows between two launches.
class Workspace {
 public:
  Workspace(const GpuBackend& backend, const SortPlan& plan, std::int64_t length)
      : length_(length),
        elements_(allocate_tensor({plan.rows * length}, plan.input.dtype, backend.device())),
        origins_(allocate_tensor({plan.indices != nullptr ? plan.rows * length : 0}, kUInt32,
                                 backend.device())) {}

  std::int64_t length() const { return length_; }
  std::byte* elements() const { return elements_of(elements_).data; }
  /// Null unless the plan wants indices.
  std::byte* origins() const { return elements_of(origins_).data; }
  SortTarget as_target() const { return {elements(), origins(), nullptr, 0, narrow(length_)}; }

 private:
  std::int64_t length_;
  Tensor elements_;
  Tensor origins_;
};

/// Sorts at most `kIndexLimit` elements.
class Sorter {
 public:
  Sorter(GpuBackend& backend, const SortPlan& plan)
      : backend_(backend), plan_(plan), shape_(largest_tile(backend.limits(), plan.input.dtype)) {
    const std::int64_t bits =
        std::clamp<std::int64_t>(plan.key_bits, 1, 8 * element_size(shape_.dtype));
    passes_ = narrow(divide_up(bits, shape_.digit_bits()));
  }

  /// Writes one element of each row, if selection finds it sooner than sorting would.
  bool try_to_select(Goal goal, const SortTarget& target) {
    if (!selection_pays(length())) return false;
    backend_.launch(SelectInStretches{shape_, goal}, {1, plan_.rows},
                    {source(), target, narrow(length()), narrow(plan_.first + 1), passes_});
    return true;
  }

  /// Shortens the rows for as long as that pays, keeping their first `needed` ranks.
  void keep_leaders(std::int64_t needed) {
    const std::int64_t stretch =
        std::min(kIndexLimit, divide_up(kShrinkage * needed, shape_.size()) * shape_.size());
    while (2 * needed <= length() && selection_pays(std::min(stretch, length()))) {
      const std::int64_t whole = length() / stretch;
      Workspace next(backend_, plan_, whole * needed + std::min(needed, length() % stretch));
      backend_.launch(SelectInStretches{shape_}, {divide_up(length(), stretch), plan_.rows},
                      {source(), next.as_target(), narrow(stretch), narrow(needed), passes_});
      current_ = std::move(next);
    }
  }

  void sort_into(const SortTarget& target) {
    if (length() <= shape_.size()) {
      sort_tiles(target);
      return;
    }
    for (std::uint32_t pass = 0; pass + 1 < passes_; ++pass) {
      Workspace next(backend_, plan_, length());
      order_by_digit(pass, next.as_target());
      current_ = std::move(next);
    }
    order_by_digit(passes_ - 1, target);
  }

 private:
  std::int64_t length() const { return current_ ? current_->length() : plan_.length; }
  std::int64_t tiles() const { return divide_up(length(), shape_.size()); }

  SortSource source() const {
    return {current_ ? current_->elements() : plan_.input.data,
            current_ ? current_->origins() : nullptr, narrow(length()),
            plan_.descending ? ~0U : 0U};
  }

  /// A group reads its stretch once for each digit, so only many groups may have long ones.
  bool selection_pays(std::int64_t stretch) const {
    const std::int64_t groups = plan_.rows * divide_up(length(), stretch);
    const std::int64_t most_tiles = 2 * groups >= backend_.limits().compute_units ? 1024 : 8;
    return 2 * stretch > shape_.size() && stretch <= most_tiles * shape_.size();
  }

  std::int64_t rows_in(TileShape shape) const {
    return std::min<std::int64_t>(shape.size() / length(), shape.threads);
  }

  /// Smaller tiles finish sooner, as long as the device takes all of them at once.
  void sort_tiles(const SortTarget& target) {
    TileShape shape = shape_;
    while (shape.items > 1) {
      TileShape smaller = shape;
      smaller.items /= kItemsFactor;
      const std::int64_t at_once = rows_in(smaller) * backend_.limits().compute_units;
      if (rows_in(smaller) < rows_in(shape) && plan_.rows > at_once) break;
      shape = smaller;
    }
    backend_.launch(
        SortTiles{shape}, {divide_up(plan_.rows, rows_in(shape))},
        {source(), target, narrow(length()), narrow(plan_.rows), narrow(rows_in(shape)), passes_});
  }

  void order_by_digit(std::uint32_t pass, const SortTarget& target) {
    const Groups groups = {tiles(), plan_.rows};
    const Tensor counts =
        allocate_tensor({plan_.rows, tiles(), shape_.threads}, kInt, backend_.device());
    const CountDigits::Arguments counted = {source(), counts.data_ptr(), narrow(tiles()), pass};
    backend_.launch(CountDigits{shape_}, groups, counted);
    backend_.scan({.lines = {plan_.rows, tiles(), shape_.threads},
                   .output = elements_of(counts),
                   .input = elements_of(counts)});
    backend_.launch(ScatterByDigit{shape_, plan_.indices != nullptr}, groups, {counted, target});
  }

  GpuBackend& backend_;
  const SortPlan& plan_;
  TileShape shape_;
  std::uint32_t passes_ = 0;
  /// What the last launch wrote.
  std::optional<Workspace> current_;
};

void sort_batch(GpuBackend& backend, const SortPlan& plan) {
  using Wanted = SortPlan::Wanted;
  Sorter sorter(backend, plan);
  if (plan.count == 1 && plan.wanted != Wanted::Mode) {
    const Goal median = plan.wanted == Wanted::Median ? Goal::Median : Goal::MedianOfNumbers;
    const Goal goal = plan.wanted == Wanted::Ranks ? Goal::Rank : median;
    if (sorter.try_to_select(goal, {plan.values, nullptr, plan.indices, 0, 1})) return;
  }
  if (plan.wanted == Wanted::Ranks) {
    sorter.keep_leaders(plan.first + plan.count);
    sorter.sort_into({plan.values, nullptr, plan.indices, narrow(plan.first), narrow(plan.count)});
    return;
  }
  const Workspace sorted(backend, plan, plan.length);
  sorter.sort_into(sorted.as_target());
  SortPlan rest = plan;
  rest.input.data = sorted.elements();
  pick_from_sorted(backend, rest, sorted.origins());
}

}  // namespace

void sort(GpuBackend& backend, const SortPlan& plan) {
  if (plan.length > kIndexLimit) {
    fail<NotImplementedError>("the dimension has {} elements; expected at most {} on a GPU",
                              plan.length, kIndexLimit);
  }
  const std::int64_t size = element_size(plan.input.dtype);
  SortPlan batch = plan;
  for (std::int64_t done = 0; done < plan.rows; done += batch.rows) {
    batch.rows = std::min(plan.rows - done, kIndexLimit / plan.length);
    batch.input.data = plan.input.data + done * plan.length * size;
    if (plan.values != nullptr) batch.values = plan.values + done * plan.count * size;
    if (plan.indices != nullptr) {
      batch.indices = plan.indices + done * plan.count * element_size(kLong);
    }
    sort_batch(backend, batch);
  }
}

}  // namespace rushlight::gpu
