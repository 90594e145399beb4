#include "cpu/fused_boxes.h"

#include <algorithm>

#include "cpu/map_blocks.h"
#include "cpu/reduce_kernel.h"

namespace rushlight::cpu {
namespace {

using Kind = FusedPlan::Kind;

// All sizes are those of one value in a box.
/// Small, so that memory is not left idle for long while the steps between loads and stores run.
constexpr std::int64_t kBoxBytes = 2 << 10;
/// For a box that has much to do but once: steps for whole rows, dear states to combine, or copies
/// in many short pieces.
constexpr std::int64_t kLargeBoxBytes = 8 << 10;
/// A few of these fit the second-level cache.
constexpr std::int64_t kMostWholeRowsBytes = 256 << 10;
/// Runs of memory: the shortest in which fusing pays, and the longest that gain speed.
constexpr std::int64_t kShortRunBytes = 512;
constexpr std::int64_t kLongRunBytes = 8 << 10;
/// The sides of a tile in which an operand is transposed.
constexpr std::int64_t kTileWidthBytes = 1 << 10;
constexpr std::int64_t kTileHeightBytes = 256;
/// Where lanes are results, each takes this many terms before its state is combined with another.
constexpr std::int64_t kFewestTermsAcross = 8;

bool needs_whole_rows(const FusedPlan& plan) {
  SmallVector<bool, 256> follows_reduction;
  for (const FusedPlan::Node& node : plan.nodes) {
    const bool follows = std::ranges::any_of(
        node.inputs, [&](FusedPlan::NodeId input) { return follows_reduction[input]; });
    if (follows && (node.kind == Kind::Reduce || !node.is_per_row)) return true;
    follows_reduction.push_back(follows || node.kind == Kind::Reduce);
  }
  return std::ranges::any_of(plan.stores, [&](const FusedPlan::Store& store) {
    return follows_reduction[store.node] && !is_stored_per_row(plan, store);
  });
}

/// Whether it has a reduction whose states take much longer to combine than its terms to add.
bool has_dear_reduction(const FusedPlan& plan) {
  constexpr Reduction kDear[] = {Reduction::Product, Reduction::Norm2, Reduction::NormP,
                                 Reduction::Moments, Reduction::LogSumExp};
  return std::ranges::any_of(plan.nodes, [&](const FusedPlan::Node& node) {
    return node.kind == Kind::Reduce && std::ranges::count(kDear, node.reduction) > 0;
  });
}

std::int64_t widest_element(const FusedPlan& plan) {
  std::int64_t widest = 1;
  for (const FusedPlan::Node& node : plan.nodes) {
    if (node.kind != Kind::Constant) widest = std::max(widest, element_size(node.dtype));
    if (!node.inputs.empty()) widest = std::max(widest, element_size(node.compute));
  }
  return widest;
}

/// The dimension in which some operand's elements lie closest, if not the innermost; or zero.
std::size_t find_transposed_dim(const FusedPlan& plan) {
  for (const FusedPlan::Operand& operand : plan.operands) {
    std::size_t closest = 0;
    for (std::size_t dim = 1; dim < plan.dims.size(); ++dim) {
      const std::int64_t stride = operand.strides[dim];
      if (stride > 0 && stride < operand.strides[closest]) closest = dim;
    }
    if (closest > 0) return closest;
  }
  return 0;
}

/// Starts as one point, and only grows.
class GrowingBox {
 public:
  explicit GrowingBox(const FusedPlan& plan) : plan_(plan), extents_(plan.dims.size(), 1) {}

  const DimVector& extents() const { return extents_; }
  std::int64_t volume() const { return volume_; }

  /// To about `wanted`: in whole vectors, and leaving no sliver of a short dimension.
  void extend(std::size_t dim, std::int64_t wanted) {
    constexpr std::int64_t kLanes = ReduceKernel::kBlock;
    const std::int64_t size = plan_.dims[dim].size;
    if (wanted > kLanes) wanted -= wanted % kLanes;
    const std::int64_t extent = std::max(extents_[dim], size < 2 * wanted ? size : wanted);
    volume_ = volume_ / extents_[dim] * extent;
    extents_[dim] = extent;
  }

  /// Extends the dimensions that `counts`, innermost first, until they have about so many points.
  template <class Predicate>
  void fill(std::int64_t points, const Predicate& counts) {
    std::int64_t held = 1;
    for (std::size_t dim = 0; dim < extents_.size(); ++dim) held *= counts(dim) ? extents_[dim] : 1;
    for (std::size_t dim = 0; dim < extents_.size(); ++dim) {
      if (!counts(dim)) continue;
      held /= extents_[dim];
      extend(dim, points / held);
      held *= extents_[dim];
    }
  }

  /// Extends the innermost dimensions until about so many points follow each other in memory.
  void lengthen_runs(std::int64_t points) {
    for (std::size_t dim = 0; dim < extents_.size() && points > 1; points /= extents_[dim++]) {
      extend(dim, points);
    }
  }

 private:
  const FusedPlan& plan_;
  DimVector extents_;
  std::int64_t volume_ = 1;
};

}  // namespace

bool is_stored_per_row(const FusedPlan& plan, const FusedPlan::Store& store) {
  for (std::size_t dim = 0; dim < plan.dims.size(); ++dim) {
    if (plan.dims[dim].reduced && plan.operands[store.operand].strides[dim] != 0) return false;
  }
  return true;
}

std::optional<DimVector> choose_box_extents(const FusedPlan& plan) {
  const std::int64_t size = widest_element(plan);
  const bool reduces = std::ranges::count(plan.nodes, Kind::Reduce, &FusedPlan::Node::kind) > 0;
  const bool has_whole_rows = reduces && needs_whole_rows(plan);
  const bool is_dear = has_dear_reduction(plan);
  const bool is_splintered =
      plan.dims.size() > 2 && plan.dims[0].size * plan.dims[1].size < kLongRow;
  const auto is_reduced = [&](std::size_t dim) { return plan.dims[dim].reduced; };

  GrowingBox box(plan);
  if (has_whole_rows) {
    for (std::size_t dim = 0; dim < plan.dims.size(); ++dim) {
      if (is_reduced(dim)) box.extend(dim, plan.dims[dim].size);
    }
    box.lengthen_runs(kShortRunBytes / size);
  } else if (reduces && !is_reduced(0)) {
    box.lengthen_runs(kLongRunBytes / size);
    box.fill((is_dear ? 2 : 1) * kFewestTermsAcross, is_reduced);
  }
  if (const std::size_t across = find_transposed_dim(plan); across > 0) {
    box.lengthen_runs((has_whole_rows ? kShortRunBytes : kTileWidthBytes) / size);
    box.extend(across, kTileHeightBytes / size);
  }
  box.fill((has_whole_rows || is_dear || is_splintered ? kLargeBoxBytes : kBoxBytes) / size,
           [](std::size_t /*dim*/) { return true; });
  if (has_whole_rows && box.volume() > kMostWholeRowsBytes / size) return std::nullopt;
  return box.extents();
}

}  // namespace rushlight::cpu
