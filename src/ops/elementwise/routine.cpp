#include "ops/elementwise/routine.h"

#include "core/backend.h"
#include "core/dtypes.h"
#include "core/iteration.h"
#include "core/tensors.h"
#include "core/trace_hook.h"

namespace rushlight::ops {
namespace {

using Kind = FusedPlan::Kind;
using NodeId = FusedPlan::NodeId;

/// The tensors that a plan's operands stand for: the results, and then each load's argument.
using Operands = std::vector<const Tensor*>;

Operands operands_of(const Program& program, TensorList arguments, TensorList results) {
  Operands operands;
  operands.reserve(results.size() + arguments.size());
  for (const Tensor& result : results) operands.push_back(&result);
  for (const FusedPlan::Node& node : program.nodes) {
    if (node.kind != Kind::Load) break;
    operands.push_back(&arguments[node.operand]);
  }
  return operands;
}

/// Sets the plan's dimensions and operands.
void lay_out(FusedPlan& plan, const Operands& tensors) {
  for (const Tensor* tensor : tensors) {
    plan.operands.push_back({tensor->dtype(), tensor->is_conj(), tensor->is_neg()});
  }
  const Tensor& result = *tensors[0];
  for (const std::int64_t dim : innermost_first(result.strides())) {
    const std::int64_t size = result.sizes()[dim];
    if (size == 1) continue;
    const auto stride_of = [&](std::size_t i) {
      return broadcast_stride(*tensors[i], result.dim(), dim);
    };
    bool merges = !plan.dims.empty();
    for (std::size_t i = 0; merges && i < tensors.size(); ++i) {
      merges = stride_of(i) == plan.operands[i].strides.back() * plan.dims.back().size;
    }
    if (merges) {
      plan.dims.back().size *= size;
      continue;
    }
    plan.dims.push_back({size});
    for (std::size_t i = 0; i < tensors.size(); ++i)
      plan.operands[i].strides.push_back(stride_of(i));
  }
  if (plan.dims.empty()) {
    plan.dims.push_back({1});
    for (FusedPlan::Operand& operand : plan.operands) operand.strides.push_back(1);
  }
}

/// Sets the nodes and stores of a plan that has its operands: the program, between conversions.
void add_nodes(FusedPlan& plan, const Program& program) {
  const auto add = [&](FusedPlan::Node node) {
    node.is_per_row = true;  // Nothing is reduced.
    plan.nodes.push_back(node);
    return static_cast<NodeId>(plan.nodes.size() - 1);
  };
  const auto copy = [&](NodeId id, ScalarType dtype) {
    const ScalarType compute = compute_dtype(plan.nodes[id].dtype);
    return add({.kind = Kind::Apply, .dtype = dtype, .inputs = {id}, .compute = compute});
  };

  std::vector<NodeId> ids;
  std::size_t next_operand = program.results.size();
  for (FusedPlan::Node node : program.nodes) {
    const ScalarType dtype = node.dtype;
    if (node.kind == Kind::Load) {
      node.operand = next_operand++;
      node.dtype = plan.operands[node.operand].dtype;
    }
    for (NodeId& input : node.inputs) input = ids[input];
    const NodeId id = add(node);
    ids.push_back(node.dtype == dtype ? id : copy(id, dtype));
  }
  for (std::size_t i = 0; i < program.results.size(); ++i) {
    const NodeId id = ids[program.results[i]];
    const ScalarType dtype = plan.operands[i].dtype;
    const bool is_stored = i > 0 && plan.stores[0].node == id;
    const bool fits = plan.nodes[id].kind == Kind::Apply && plan.nodes[id].dtype == dtype;
    plan.stores.push_back({fits && !is_stored ? id : copy(id, dtype), i});
  }
}

/// All that a kernel depends on, beside its program.
std::vector<std::int64_t> key_of(const FusedPlan& plan, Device device) {
  std::vector<std::int64_t> key = {static_cast<int>(device.type()), device.index()};
  key.reserve(2 + (plan.dims.size() + 1) * (plan.operands.size() + 1));
  for (const FusedPlan::Dim& dim : plan.dims) key.push_back(dim.size);
  for (const FusedPlan::Operand& operand : plan.operands) {
    key.push_back(4 * static_cast<int>(operand.dtype) + 2 * operand.conj + operand.neg);
    key.insert(key.end(), operand.strides.begin(), operand.strides.end());
  }
  return key;
}

/// Runs each node as a map of its own, which a trace fuses with the work around it.
void run_node_by_node(const FusedPlan& plan, const Operands& tensors) {
  std::vector<Tensor> values(plan.nodes.size());
  std::vector<std::size_t> last_reader(plan.nodes.size());
  for (std::size_t id = 0; id < plan.nodes.size(); ++id) {
    for (const NodeId input : plan.nodes[id].inputs) last_reader[input] = id;
  }
  for (const auto [node, operand] : plan.stores) values[node] = *tensors[operand];

  const Tensor& model = *tensors[0];
  for (std::size_t id = 0; id < plan.nodes.size(); ++id) {
    const FusedPlan::Node& node = plan.nodes[id];
    if (node.kind == Kind::Load) values[id] = *tensors[node.operand];
    if (node.kind != Kind::Apply) continue;
    if (!values[id].defined()) {
      values[id] = allocate_tensor(model.sizes(), model.strides(), node.dtype, model.device());
    }
    MapPlanner planner(values[id], node.compute, node.inputs.size());
    for (const NodeId input : node.inputs) {
      if (plan.nodes[input].kind == Kind::Constant) {
        planner.add(plan.nodes[input].constant);
      } else {
        planner.add(values[input]);
      }
    }
    run_map(values[id], node.function, planner.finish());
    for (const NodeId input : node.inputs) {
      if (last_reader[input] == id) values[input] = Tensor();
    }
  }
}

}  // namespace

void Routine::run(TensorList arguments, TensorList results) {
  const Operands tensors = operands_of(program_, arguments, results);
  FusedPlan plan;
  lay_out(plan, tensors);
  if (trace_hook() != nullptr) {
    add_nodes(plan, program_);
    return run_node_by_node(plan, tensors);
  }

  const auto kernel = kernels_.get(key_of(plan, results[0].device()), [&] {
    Backend& backend = backend_of(results[0]);
    add_nodes(plan, program_);
    for (const FusedPlan::Node& node : plan.nodes) check_device_holds(backend, node.dtype);
    return backend.fuse(plan);
  });
  SmallVector<std::byte*, 8> addresses;
  for (const Tensor* tensor : tensors) addresses.push_back(TensorImpl::of(*tensor).data());
  kernel->run({addresses.data(), addresses.size()});
}

}  // namespace rushlight::ops
