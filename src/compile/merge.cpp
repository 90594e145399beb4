// Two passes have each merged their dimensions as their own operands allowed. Memory that both
// reach tells which of their points correspond: so [6] is split to meet [2, 3], and a transposed
// view turns one space into the other. They become one pass if all that either writes of what the
// other touches is then the same element at the same point.

#include "compile/merge.h"

#include <algorithm>
#include <array>

#include "compile/passes.h"

namespace rushlight::tracing {
namespace {

using Kind = FusedPlan::Kind;
using NodeId = FusedPlan::NodeId;

/// A step along a common dimension is `steps` along a pass's own `dim`, or none.
struct Share {
  std::size_t dim = 0;
  std::int64_t steps = 0;
};

struct CommonDim {
  FusedPlan::Dim dim;
  std::array<Share, 2> shares;
};
using Space = SmallVector<CommonDim, kInlineRank>;

/// Walks the dimensions along which an operand moves, from its smallest stride up.
class Walk {
 public:
  Walk(const FusedPlan& plan, std::size_t operand)
      : plan_(plan), strides_(plan.operands[operand].strides) {
    for (std::size_t dim = 0; dim < plan.dims.size(); ++dim) {
      if (plan.dims[dim].size > 1) (strides_[dim] != 0 ? ahead_ : still_).push_back(dim);
    }
    std::ranges::sort(ahead_, std::greater(), [&](std::size_t dim) { return strides_[dim]; });
  }

  bool is_done() const { return ahead_.empty(); }
  Share share() const { return {ahead_.back(), taken_}; }
  std::int64_t stride() const { return strides_[ahead_.back()] * taken_; }
  std::int64_t size() const { return plan_.dims[ahead_.back()].size / taken_; }
  bool is_reduced() const { return plan_.dims[ahead_.back()].reduced; }

  void take(std::int64_t count) {
    taken_ *= count;
    if (size() > 1) return;
    ahead_.pop_back();
    taken_ = 1;
  }

  /// The dimensions along which the operand does not move.
  ArrayRef<std::size_t> still() const { return still_; }
  bool is_one_per_row() const {
    const auto is_reduced = [&](std::size_t dim) { return plan_.dims[dim].reduced; };
    return std::ranges::all_of(still_, is_reduced) &&
           std::ssize(still_) == std::ranges::count(plan_.dims, true, &FusedPlan::Dim::reduced);
  }

 private:
  const FusedPlan& plan_;
  const DimVector& strides_;
  SmallVector<std::size_t, kInlineRank> ahead_;
  SmallVector<std::size_t, kInlineRank> still_;
  std::int64_t taken_ = 1;
};

/// The space in which an operand of each plan has the same strides. Either both have an element
/// for each point, or one has an element for each row and the other plan's points are those rows.
std::optional<Space> common_space(const std::array<const FusedPlan*, 2>& plans,
                                  std::array<Walk, 2> walks) {
  const std::array reduces = {has_reduction(*plans[0]), has_reduction(*plans[1])};
  Space space;
  for (const int side : {0, 1}) {
    if (walks[side].still().empty()) continue;
    if (!walks[side].is_one_per_row() || reduces[1 - side]) return std::nullopt;
    for (const std::size_t dim : walks[side].still()) {
      space.push_back({plans[side]->dims[dim], {}});
      space.back().shares[side] = {dim, 1};
    }
  }
  auto& [first, second] = walks;
  while (!first.is_done() && !second.is_done()) {
    const std::int64_t size = std::min(first.size(), second.size());
    const bool rows_differ = reduces[0] && reduces[1] && first.is_reduced() != second.is_reduced();
    if (first.stride() != second.stride() || std::max(first.size(), second.size()) % size != 0 ||
        rows_differ) {
      return std::nullopt;
    }
    space.push_back(
        {{size, first.is_reduced() || second.is_reduced()}, {first.share(), second.share()}});
    first.take(size);
    second.take(size);
  }
  return first.is_done() && second.is_done() ? std::optional(space) : std::nullopt;
}

Pass in_space(const Pass& pass, const Space& space, int side) {
  Pass moved{pass.device, pass.plan, pass.places};
  moved.plan.dims.clear();
  for (const CommonDim& common : space) moved.plan.dims.push_back(common.dim);
  for (FusedPlan::Operand& operand : moved.plan.operands) {
    const DimVector own = operand.strides;
    operand.strides.clear();
    for (const CommonDim& common : space) {
      operand.strides.push_back(own[common.shares[side].dim] * common.shares[side].steps);
    }
  }
  return moved;
}

enum class Meeting : std::uint8_t { Never, AtTheSamePoint, Elsewhere };

Meeting meeting(const Pass& first, std::size_t i, const Pass& second, std::size_t j) {
  if (!first.places[i] || !second.places[j] ||
      first.places[i]->buffer != second.places[j]->buffer ||
      !access_of(first, i).overlaps(access_of(second, j))) {
    return Meeting::Never;
  }
  const FusedPlan::Operand& one = first.plan.operands[i];
  const FusedPlan::Operand& other = second.plan.operands[j];
  const bool is_same = first.places[i] == second.places[j] && one.dtype == other.dtype &&
                       IntArrayRef(one.strides) == IntArrayRef(other.strides);
  return is_same ? Meeting::AtTheSamePoint : Meeting::Elsewhere;
}

bool are_independent_by_point(const Pass& first, const Pass& second) {
  const auto clashes = [](const Pass& writer, const Pass& other) {
    for (const FusedPlan::Store& store : writer.plan.stores) {
      for (std::size_t operand = 0; operand < other.places.size(); ++operand) {
        if (meeting(writer, store.operand, other, operand) == Meeting::Elsewhere) return true;
      }
    }
    return false;
  };
  return !clashes(first, second) && !clashes(second, first);
}

/// For passes in one space. What `second` loads of the stores of `first` comes straight from them.
std::optional<Pass> joined(const Pass& first, const Pass& second) {
  if (!are_independent_by_point(first, second)) return std::nullopt;
  const auto is_same_as = [&](std::size_t operand) {
    return [&, operand](const FusedPlan::Store& store) {
      return meeting(first, store.operand, second, operand) != Meeting::Never;
    };
  };
  Pass pass = first;
  FusedPlan& plan = pass.plan;
  const std::size_t shift = plan.operands.size();
  plan.operands.insert(plan.operands.end(), second.plan.operands.begin(),
                       second.plan.operands.end());
  pass.places.insert(pass.places.end(), second.places.begin(), second.places.end());

  std::vector<NodeId> ids;
  for (FusedPlan::Node node : second.plan.nodes) {
    const auto source = node.kind == Kind::Load
                            ? std::ranges::find_if(plan.stores, is_same_as(node.operand))
                            : plan.stores.end();
    if (source != plan.stores.end()) {
      const FusedPlan::Operand& operand = second.plan.operands[node.operand];
      if (operand.conj || operand.neg) return std::nullopt;
      ids.push_back(source->node);
      continue;
    }
    node.operand += shift;
    for (NodeId& input : node.inputs) input = ids[input];
    ids.push_back(static_cast<NodeId>(plan.nodes.size()));
    plan.nodes.push_back(node);
  }
  for (const FusedPlan::Store& store : second.plan.stores)
    std::erase_if(plan.stores, is_same_as(store.operand));
  for (const FusedPlan::Store& store : second.plan.stores) {
    plan.stores.push_back({ids[store.node], store.operand + shift});
  }
  return pass;
}

}  // namespace

bool offer_merged(const Pass& first, const Pass& second, FunctionRef<bool(Pass&)> accept) {
  for (std::size_t i = 0; i < first.places.size(); ++i) {
    for (std::size_t j = 0; j < second.places.size(); ++j) {
      if (!first.places[i] || first.places[i] != second.places[j]) continue;
      const std::optional<Space> space =
          common_space({&first.plan, &second.plan}, {Walk(first.plan, i), Walk(second.plan, j)});
      if (!space) continue;
      std::optional<Pass> pass = joined(in_space(first, *space, 0), in_space(second, *space, 1));
      if (pass && accept(*pass)) return true;
    }
  }
  return false;
}

}  // namespace rushlight::tracing
