#include "compile/passes.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <unordered_map>

namespace rushlight::tracing {
namespace {

using Kind = FusedPlan::Kind;
using Node = FusedPlan::Node;
using NodeId = FusedPlan::NodeId;

std::size_t add_operand(Pass& pass, const Elements& elements, const DimVector& strides,
                        std::optional<Place> place) {
  pass.plan.operands.push_back({elements.dtype, elements.conj, elements.neg, strides});
  pass.places.push_back(place);
  return pass.places.size() - 1;
}

NodeId add_node(Pass& pass, const Node& node) {
  pass.plan.nodes.push_back(node);
  return static_cast<NodeId>(pass.plan.nodes.size() - 1);
}

bool moves_within_row(const FusedPlan& plan, std::size_t operand) {
  for (std::size_t dim = 0; dim < plan.dims.size(); ++dim) {
    if (plan.dims[dim].reduced && plan.operands[operand].strides[dim] != 0) return true;
  }
  return false;
}

bool has_operand(const Node& node) {
  return node.kind == Kind::Load || node.kind == Kind::Position;
}

void describe_node(const Pass& pass, const Node& node, Signature& signature) {
  signature.add(node.kind, node.dtype);
  if (has_operand(node)) {
    const FusedPlan::Operand& operand = pass.plan.operands[node.operand];
    const Place place = pass.places[node.operand].value_or(Place());
    signature.add(operand.conj, operand.neg, operand.strides, place.buffer, place.offset);
  } else {
    signature.add(node.constant, node.inputs, node.compute, node.function, node.reduction,
                  node.result, node.parameter);
  }
}

/// Every node that a store needs, once, and the operands of those.
void drop_needless(Pass& pass) {
  const FusedPlan& plan = pass.plan;
  std::vector<bool> is_needed(plan.nodes.size());
  for (const FusedPlan::Store& store : plan.stores) is_needed[store.node] = true;
  for (std::size_t id = plan.nodes.size(); id-- > 0;) {
    if (!is_needed[id]) continue;
    for (const NodeId input : plan.nodes[id].inputs) is_needed[input] = true;
  }

  Pass kept{pass.device,
            {.dims = plan.dims, .operands = {}, .nodes = {}, .stores = {}},
            {},
            pass.reduction};
  const auto keep_operand = [&](std::size_t operand) {
    kept.plan.operands.push_back(plan.operands[operand]);
    kept.places.push_back(pass.places[operand]);
    return kept.places.size() - 1;
  };
  for (const FusedPlan::Store& store : plan.stores) {
    kept.plan.stores.push_back({store.node, keep_operand(store.operand)});
  }
  std::vector<NodeId> new_ids(plan.nodes.size());
  std::unordered_map<std::string, NodeId> known;
  for (std::size_t id = 0; id < plan.nodes.size(); ++id) {
    if (!is_needed[id]) continue;
    Node node = plan.nodes[id];
    for (NodeId& input : node.inputs) input = new_ids[input];
    Signature signature;
    describe_node(pass, node, signature);
    const auto [entry, is_new] = known.try_emplace(signature.bytes());
    if (is_new) {
      if (has_operand(node)) node.operand = keep_operand(node.operand);
      entry->second = add_node(kept, node);
    }
    new_ids[id] = entry->second;
  }
  for (FusedPlan::Store& store : kept.plan.stores) store.node = new_ids[store.node];
  pass = std::move(kept);
}

/// The dimensions by the strides of the first operand that has one along each.
DimVector dimension_order(const FusedPlan& plan) {
  DimVector order(plan.dims.size(), 0);
  std::iota(order.begin(), order.end(), 0);
  const auto leader = std::ranges::find_if(plan.operands, [](const FusedPlan::Operand& operand) {
    return std::ranges::count(operand.strides, 0) == 0;
  });
  if (leader != plan.operands.end()) {
    std::ranges::stable_sort(order, {}, [&](std::int64_t dim) { return leader->strides[dim]; });
  }
  return order;
}

void merge_dimensions(FusedPlan& plan) {
  SmallVector<FusedPlan::Dim, kInlineRank> dims;
  std::vector<DimVector> strides(plan.operands.size());
  for (const std::int64_t dim : dimension_order(plan)) {
    if (plan.dims[dim].size == 1) continue;
    bool continues = !dims.empty() && dims.back().reduced == plan.dims[dim].reduced;
    for (std::size_t i = 0; i < strides.size() && continues; ++i) {
      continues = strides[i].back() * dims.back().size == plan.operands[i].strides[dim];
    }
    if (continues) {
      dims.back().size *= plan.dims[dim].size;
      continue;
    }
    dims.push_back(plan.dims[dim]);
    for (std::size_t i = 0; i < strides.size(); ++i)
      strides[i].push_back(plan.operands[i].strides[dim]);
  }
  plan.dims = dims.empty() ? decltype(dims){{.size = 1}} : dims;
  for (std::size_t i = 0; i < strides.size(); ++i) {
    plan.operands[i].strides = dims.empty() ? DimVector{1} : strides[i];
  }
}

void mark_rows(FusedPlan& plan) {
  for (Node& node : plan.nodes) {
    const auto is_per_row = [&](NodeId input) { return plan.nodes[input].is_per_row; };
    node.is_per_row = has_operand(node) ? !moves_within_row(plan, node.operand)
                                        : node.kind == Kind::Reduce ||
                                              std::ranges::all_of(node.inputs, is_per_row);
  }
}

std::optional<Pass> tidied(Pass pass) {
  return tidy(pass) ? std::optional(std::move(pass)) : std::nullopt;
}

}  // namespace

std::optional<Pass> pass_of(Device device, MapFunction function, const MapPlan& plan,
                            PlaceOf place_of) {
  const auto strides_of = [&](std::size_t operand) {
    DimVector strides;
    for (std::size_t dim = 0; dim < plan.sizes.size(); ++dim)
      strides.push_back(plan.stride(operand, dim));
    return strides;
  };
  const MapOperand& output = plan.operands[0];
  // A fill may be given an expanded tensor.
  if (plan.numel > 1 && std::ranges::count(strides_of(0), 0) > 0) return std::nullopt;

  Pass pass{device, {}, {}};
  for (const std::int64_t size : plan.sizes) pass.plan.dims.push_back({size});
  Node result{
      .kind = Kind::Apply, .dtype = output.dtype, .compute = plan.compute, .function = function};
  for (std::size_t i = 1; i < plan.operands.size(); ++i) {
    const MapOperand& input = plan.operands[i];
    Node node{.dtype = input.dtype};
    if (input.source == MapOperand::Source::Constant) {
      node.kind = Kind::Constant;
      node.constant = *input.constant;
    } else if (input.source == MapOperand::Source::Position) {
      node.kind = Kind::Position;
      node.operand = add_operand(pass, input, strides_of(i), std::nullopt);
    } else {
      node.operand = add_operand(pass, input, strides_of(i), place_of(input.data));
    }
    result.inputs.push_back(add_node(pass, node));
  }
  pass.plan.stores = {
      {add_node(pass, result), add_operand(pass, output, strides_of(0), place_of(output.data))}};
  return tidied(std::move(pass));
}

std::optional<Pass> pass_of(Device device, Reduction reduction, const ReducePlan& plan,
                            PlaceOf place_of) {
  if (plan.subtrahend || plan.mends || plan.reduced.empty() ||
      reduction == Reduction::FirstExtreme) {
    return std::nullopt;
  }
  Pass pass{device, {}, {}, plan};
  DimVector input_strides;
  DimVector output_strides;
  for (const auto* dims : {&plan.reduced, &plan.kept}) {
    for (const ReducePlan::Dim& dim : *dims) {
      pass.plan.dims.push_back({dim.size, dims == &plan.reduced});
      input_strides.push_back(dim.input_stride);
      output_strides.push_back(dim.output_stride);
    }
  }
  const NodeId terms = add_node(
      pass, {.dtype = plan.input.dtype,
             .operand = add_operand(pass, plan.input, input_strides, place_of(plan.input.data))});
  for (std::size_t result = 0; result < plan.outputs.size(); ++result) {
    const std::optional<Elements>& output = plan.outputs[result];
    if (!output) continue;
    const NodeId node = add_node(pass, {.kind = Kind::Reduce,
                                        .dtype = output->dtype,
                                        .inputs = {terms},
                                        .compute = plan.compute,
                                        .reduction = reduction,
                                        .result = static_cast<std::uint8_t>(result),
                                        .parameter = plan.parameter});
    pass.plan.stores.push_back(
        {node, add_operand(pass, *output, output_strides, place_of(output->data))});
  }
  return tidied(std::move(pass));
}

bool has_reduction(const FusedPlan& plan) {
  return std::ranges::count(plan.nodes, Kind::Reduce, &Node::kind) > 0;
}

bool is_one_map(const FusedPlan& plan) {
  return plan.stores.size() == 1 && plan.nodes.back().kind == Kind::Apply &&
         std::ranges::count(plan.nodes, Kind::Apply, &Node::kind) == 1 && !has_reduction(plan);
}

bool tidy(Pass& pass) {
  drop_needless(pass);
  FusedPlan& plan = pass.plan;
  if (!has_reduction(plan) && std::ranges::count(plan.dims, true, &FusedPlan::Dim::reduced) > 0) {
    for (const FusedPlan::Store& store : plan.stores) {
      if (!moves_within_row(plan, store.operand)) return false;
    }
    for (FusedPlan::Dim& dim : plan.dims) dim.reduced = false;
  }
  merge_dimensions(plan);
  mark_rows(plan);
  return true;
}

void describe(const Pass& pass, Signature& signature) {
  signature.add(pass.device, pass.plan.dims.size(), pass.plan.nodes.size());
  for (const FusedPlan::Dim& dim : pass.plan.dims) signature.add(dim.size, dim.reduced);
  for (const Node& node : pass.plan.nodes) describe_node(pass, node, signature);
  for (const FusedPlan::Store& store : pass.plan.stores) {
    signature.add(store.node, pass.plan.operands[store.operand].strides);
  }
}

}  // namespace rushlight::tracing
