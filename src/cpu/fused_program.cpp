#include "cpu/fused_program.h"

#include <algorithm>

#include "core/divisions.h"
#include "cpu/fused_boxes.h"
#include "cpu/map.h"

namespace rushlight::cpu {
namespace {

using Kind = FusedPlan::Kind;
using Node = FusedPlan::Node;
using NodeId = FusedPlan::NodeId;
using Store = FusedPlan::Store;

bool is_same_reduction(const Node& a, const Node& b) {
  return a.inputs[0] == b.inputs[0] && a.reduction == b.reduction && a.compute == b.compute &&
         a.parameter == b.parameter;
}

/// Only the addresses of a run tell whether they do.
bool may_overlap(const FusedPlan::Operand& a, const FusedPlan::Operand& b) {
  return a.dtype == b.dtype && std::ranges::equal(a.strides, b.strides);
}

class Translator {
 public:
  Translator(const FusedPlan& plan, const RowReducers& reducers, Phase phase, StepBuilder& steps)
      : plan_(plan),
        reducers_(reducers),
        phase_(phase),
        steps_(steps),
        last_use_(plan.nodes.size(), kUnused),
        values_(plan.nodes.size()),
        has_states_(reducers.all.size(), phase == Phase::Ends) {
    for (const Store& store : plan.stores) {
      if (phase == Phase::Whole || is_stored_per_row(plan, store) == (phase == Phase::Ends)) {
        stores_.push_back(store);
      }
    }
    find_last_uses();
  }

  void translate() {
    for (std::size_t id = 0; id < plan_.nodes.size(); ++id) {
      if (phase_ == Phase::Parts && plan_.nodes[id].kind == Kind::Reduce) {
        make_states(id);
      } else if (last_use_[id] != kUnused) {
        values_[id] = evaluate(id);
      }
    }
    // What is stored as it was loaded is set aside first, since another store may overwrite it.
    for (const Store& store : stores_) {
      ValueId& value = values_[store.node];
      if (is_overwritable_load(value)) value = steps_.snapshot(value);
    }
    for (const Store& store : stores_) {
      if (values_[store.node] != store.operand) steps_.copy(store.operand, values_[store.node]);
    }
  }

 private:
  static constexpr std::size_t kUnused = 0;

  /// A copy that changes nothing is its input's memory, which therefore lives as long.
  void find_last_uses() {
    for (const Store& store : stores_) last_use_[store.node] = plan_.nodes.size();
    for (std::size_t id = plan_.nodes.size(); id-- > 0;) {
      const Node& node = plan_.nodes[id];
      if (node.kind == Kind::Reduce ? phase_ == Phase::Ends : last_use_[id] == kUnused) continue;
      const bool copies = node.kind == Kind::Apply && node.function == kCopyFunction;
      for (const NodeId input : node.inputs) {
        const bool shares = copies && plan_.nodes[input].dtype == node.dtype;
        last_use_[input] = std::max(last_use_[input], shares ? last_use_[id] : id);
      }
    }
  }

  bool is_overwritable_load(ValueId value) const {
    return value < plan_.operands.size() &&
           std::ranges::count(stores_, value, &Store::operand) == 0 &&
           std::ranges::any_of(
               stores_,
               [&](const Store& store) {
                 return may_overlap(plan_.operands[value], plan_.operands[store.operand]);
               });
  }

  /// Where the node is stored, unless a later node may need what lies there now.
  StepBuilder::Target target_of(std::size_t id) const {
    const auto store = std::ranges::find(stores_, id, &Store::node);
    if (store == stores_.end()) return std::nullopt;
    for (std::size_t other = 0; other < plan_.nodes.size(); ++other) {
      const Node& load = plan_.nodes[other];
      if (load.kind == Kind::Load && last_use_[other] > id &&
          may_overlap(plan_.operands[load.operand], plan_.operands[store->operand])) {
        return std::nullopt;
      }
    }
    return store->operand;
  }

  ValueId evaluate(std::size_t id) {
    const Node& node = plan_.nodes[id];
    switch (node.kind) {
      case Kind::Load: return steps_.with_flags_applied(node.operand);
      case Kind::Position: return steps_.converted(steps_.positions(node.operand), node.dtype);
      case Kind::Constant: return steps_.constant(node.constant, node.dtype);
      case Kind::Apply: return apply(node, target_of(id));
      case Kind::Reduce: break;
    }
    return steps_.converted(steps_.result_of(make_states(id), node.result), node.dtype,
                            target_of(id));
  }

  const RowReducer& make_states(std::size_t id) {
    const std::size_t index = reducers_.of_node[id];
    if (!has_states_[index])
      steps_.reduce(reducers_.all[index], values_[plan_.nodes[id].inputs[0]]);
    has_states_[index] = true;
    return reducers_.all[index];
  }

  ValueId apply(const Node& node, StepBuilder::Target target) {
    if (node.function == kCopyFunction) {
      return steps_.converted(values_[node.inputs[0]], node.dtype, target);
    }
    const ScalarType lanes = lanes_for(node);
    SmallVector<ValueId, kMaxMapInputs> inputs;
    for (const NodeId input : node.inputs)
      inputs.push_back(steps_.converted(values_[input], lanes));
    const ValueId result = steps_.applied(find_map_kernel(node.function, lanes), inputs, target);
    return steps_.converted(result, node.dtype, target);
  }

  ScalarType lanes_for(const Node& node) const {
    SmallVector<MapOperand, 1 + kMaxMapInputs> operands{{{.dtype = node.dtype}}};
    for (const NodeId id : node.inputs) {
      const Node& input = plan_.nodes[id];
      const bool is_number = input.kind == Kind::Constant && input.dtype == node.compute;
      operands.push_back({{.dtype = input.dtype},
                          is_number ? MapOperand::Source::Constant : MapOperand::Source::Memory,
                          &input.constant});
    }
    return narrowest_lanes(node.function, node.compute, operands);
  }

  const FusedPlan& plan_;
  const RowReducers& reducers_;
  Phase phase_;
  StepBuilder& steps_;
  std::vector<Store> stores_;
  /// For each node: the last that reads it, with stores counting as one beyond all.
  std::vector<std::size_t> last_use_;
  std::vector<ValueId> values_;
  std::vector<bool> has_states_;
};

}  // namespace

RowReducers::RowReducers(const FusedPlan& plan, std::int64_t rows) : of_node(plan.nodes.size()) {
  std::vector<const Node*> firsts;
  for (std::size_t id = 0; id < plan.nodes.size(); ++id) {
    const Node& node = plan.nodes[id];
    if (node.kind != Kind::Reduce) continue;
    const auto is_same = [&](const Node* first) { return is_same_reduction(*first, node); };
    of_node[id] = std::ranges::find_if(firsts, is_same) - firsts.begin();
    if (of_node[id] < firsts.size()) continue;
    const ReduceKernel& kernel = RUSHLIGHT_CHOSEN(find_reduce_kernel)(
        node.reduction, node.compute, plan.nodes[node.inputs[0]].dtype);
    firsts.push_back(&node);
    all.push_back({&kernel, node.compute, node.parameter, states_bytes});
    const std::int64_t blocks = divide_up(rows, ReduceKernel::kBlock);
    states_bytes += blocks * ReduceKernel::kBlock * kernel.state_bytes;
  }
}

BoxProgram make_box_program(const FusedPlan& plan, const RowReducers& reducers, Phase phase,
                            const DimVector& extents, std::optional<std::size_t> walked) {
  StepBuilder steps(plan, extents, walked);
  Translator(plan, reducers, phase, steps).translate();
  return std::move(steps).finish();
}

}  // namespace rushlight::cpu
