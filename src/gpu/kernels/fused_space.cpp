#include "gpu/kernels/fused_space.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace rushlight::gpu {
namespace {

using Order = SmallVector<std::size_t, kInlineRank>;
using Role = FusedSpace::Role;

/// Whether the points and offsets of the dimensions from `first` on stay within the limit.
bool fits(const FusedSpace& space, std::size_t first, std::int64_t limit) {
  const std::int64_t points = space.row_length() * (first == 0 ? space.rows() : 1);
  return points <= limit && std::ranges::all_of(space.operands, [&](const auto& operand) {
           std::int64_t last = 0;
           for (std::size_t dim = first; dim < space.sizes.size(); ++dim) {
             last += (space.sizes[dim] - 1) * operand.strides[dim];
           }
           return last < limit;
         });
}

/// The kept dimension along which some operand reaches farthest.
std::size_t farthest_dimension(const FusedSpace& space) {
  Order dims(space.kept_rank, 0);
  std::iota(dims.begin(), dims.end(), 0);
  return *std::ranges::max_element(dims, {}, [&](std::size_t dim) {
    std::int64_t stride = 0;
    for (const auto& operand : space.operands) stride = std::max(stride, operand.strides[dim]);
    return (space.sizes[dim] - 1) * stride;
  });
}

}  // namespace

std::int64_t FusedSpace::rows() const {
  return std::reduce(sizes.begin(), sizes.begin() + kept_rank, std::int64_t{1}, std::multiplies());
}

std::int64_t FusedSpace::row_length() const {
  return std::reduce(sizes.begin() + kept_rank, sizes.end(), std::int64_t{1}, std::multiplies());
}

bool FusedSpace::is_full(const Operand& operand) const {
  for (std::size_t dim = 0; dim < sizes.size(); ++dim) {
    if (sizes[dim] > 1 && operand.strides[dim] == 0) return false;
  }
  return operand.is_memory();
}

FusedSpace FusedSpace::with_dimensions(ArrayRef<std::size_t> order, std::size_t kept) const {
  FusedSpace space = *this;
  const auto arrange = [&](const DimVector& values, std::int64_t filler) {
    DimVector arranged;
    for (std::size_t i = 0; i <= order.size(); ++i) {
      if (i == kept && arranged.empty()) arranged.push_back(filler);
      if (i == kept) space.kept_rank = arranged.size();
      if (i < order.size() && sizes[order[i]] > 1) arranged.push_back(values[order[i]]);
    }
    return arranged;
  };
  space.sizes = arrange(sizes, 1);
  for (Operand& operand : space.operands) operand.strides = arrange(operand.strides, 0);
  return space;
}

FusedSpace FusedSpace::with_row_length(std::int64_t length) const {
  FusedSpace space = *this;
  space.is_dense_along_kept = false;
  space.sizes.resize(kept_rank);
  space.sizes.push_back(length);
  for (Operand& operand : space.operands) {
    operand.strides.resize(kept_rank);
    operand.strides.push_back(0);
  }
  return space;
}

bool FusedSpace::can_be_cut() const {
  return fits(*this, 0, kIndexLimit) || fits(*this, kept_rank, kIndexLimit / 2);
}

void FusedSpace::for_each_piece(FunctionRef<void(const FusedSpace&)> visit) const {
  if (fits(*this, 0, kIndexLimit)) {
    Order order(sizes.size(), 0);
    std::iota(order.begin(), order.end(), 0);
    return visit(with_dimensions(order, kept_rank));
  }
  const std::size_t dim = farthest_dimension(*this);
  const std::int64_t first = first_half(sizes[dim]);
  FusedSpace piece = *this;
  for (const std::int64_t size : {first, sizes[dim] - first}) {
    piece.sizes[dim] = size;
    piece.for_each_piece(visit);
    for (Operand& operand : piece.operands) operand.origin += size * operand.strides[dim];
  }
}

FusedSpace space_of(const FusedPlan& plan, const FusedGraph& graph) {
  FusedSpace space;
  for (const FusedPlan::Dim& dim : plan.dims) space.sizes.push_back(dim.size);
  space.operands.reserve(plan.operands.size());
  for (const FusedPlan::Operand& operand : plan.operands) {
    space.operands.push_back(
        {Role::Unused, {operand.dtype, operand.conj, operand.neg}, 0, operand.strides});
  }
  for (const FusedGraph::Node& node : graph.nodes) {
    if (node.kind == FusedGraph::Kind::Load) space.operands[node.source].role = Role::Load;
    if (node.kind == FusedGraph::Kind::Position) space.operands[node.source].role = Role::Position;
  }
  for (const FusedGraph::Store& store : graph.stores) {
    space.operands[store.operand].role = Role::Store;
  }

  Order order(plan.dims.size(), 0);
  std::iota(order.begin(), order.end(), 0);
  if (graph.reductions.empty()) {
    // Loads can be turned in a tile and stores cannot, so a store decides the order.
    const DimVector& strides = plan.operands[graph.stores[0].operand].strides;
    for (const std::size_t dim : order) {
      if (strides[dim] == 0) space.sizes[dim] = 1;
    }
    std::ranges::sort(order, {}, [&](std::size_t dim) { return strides[dim]; });
    return space.with_dimensions(order, order.size());
  }
  const auto reduced = std::ranges::stable_partition(
      order, [&](std::size_t dim) { return !plan.dims[dim].reduced; });
  space.is_dense_along_kept = !plan.dims[0].reduced;
  return space.with_dimensions(order, order.size() - reduced.size());
}

}  // namespace rushlight::gpu
