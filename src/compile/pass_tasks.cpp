// A pass that is still the work of one operator goes back to that operator's kernel.

#include <algorithm>

#include "compile/passes.h"
#include "compile/tasks.h"
#include "core/backend.h"

namespace rushlight::tracing {
namespace {

using Kind = FusedPlan::Kind;

std::byte* address_of(const std::optional<Place>& place, Bases bases) {
  return place ? bases[place->buffer] + place->offset : nullptr;
}

class FusedTask final : public Task {
 public:
  explicit FusedTask(Pass pass)
      : kernel_(backend_for(pass.device).fuse(pass.plan)),
        places_(std::move(pass.places)),
        addresses_(places_.size()) {}

  void run(Bases bases) override {
    for (std::size_t i = 0; i < places_.size(); ++i) addresses_[i] = address_of(places_[i], bases);
    kernel_->run(addresses_);
  }

 private:
  std::unique_ptr<FusedKernel> kernel_;
  std::vector<std::optional<Place>> places_;
  std::vector<std::byte*> addresses_;
};

class MapTask final : public Task {
 public:
  explicit MapTask(Pass pass) : backend_(backend_for(pass.device)), pass_(std::move(pass)) {
    const FusedPlan& fused = pass_.plan;
    const FusedPlan::Node& result = fused.nodes.back();
    plan_.compute = result.compute;
    add_operand({.dtype = result.dtype, .operand = fused.stores[0].operand});
    for (const FusedPlan::NodeId input : result.inputs) add_operand(fused.nodes[input]);

    plan_.numel = 1;
    for (std::size_t dim = 0; dim < fused.dims.size(); ++dim) {
      plan_.sizes.push_back(fused.dims[dim].size);
      plan_.numel *= fused.dims[dim].size;
      for (const std::optional<std::size_t>& source : sources_) {
        plan_.strides.push_back(source ? fused.operands[*source].strides[dim] : 0);
      }
    }
  }

  void run(Bases bases) override {
    for (std::size_t i = 0; i < sources_.size(); ++i) {
      if (const auto& source = sources_[i])
        plan_.operands[i].data = address_of(pass_.places[*source], bases);
    }
    backend_.map(pass_.plan.nodes.back().function, plan_);
  }

 private:
  void add_operand(const FusedPlan::Node& node) {
    using Source = MapOperand::Source;
    if (node.kind == Kind::Constant) {
      plan_.operands.push_back({{.dtype = plan_.compute}, Source::Constant, &node.constant});
      sources_.emplace_back();
      return;
    }
    const FusedPlan::Operand& operand = pass_.plan.operands[node.operand];
    plan_.operands.push_back({{nullptr, operand.dtype, operand.conj, operand.neg},
                              node.kind == Kind::Position ? Source::Position : Source::Memory});
    sources_.emplace_back(node.operand);
  }

  Backend& backend_;
  Pass pass_;
  MapPlan plan_;
  /// For each operand of the plan but a constant, that of the pass.
  std::vector<std::optional<std::size_t>> sources_;
};

class ReduceTask final : public Task {
 public:
  ReduceTask(const ReducePlan& plan, Pass pass)
      : backend_(backend_for(pass.device)), plan_(plan), pass_(std::move(pass)) {}

  void run(Bases bases) override {
    const std::vector<FusedPlan::Node>& nodes = pass_.plan.nodes;
    plan_.input.data = address_of(pass_.places[nodes.front().operand], bases);
    for (const auto& [node, operand] : pass_.plan.stores) {
      if (auto& output = plan_.outputs[nodes[node].result])
        output->data = address_of(pass_.places[operand], bases);
    }
    backend_.reduce(nodes.back().reduction, plan_);
  }

 private:
  Backend& backend_;
  ReducePlan plan_;
  Pass pass_;
};

}  // namespace

std::unique_ptr<Task> make_task(Pass pass) {
  if (const std::optional<ReducePlan> plan = pass.reduction)
    return std::make_unique<ReduceTask>(*plan, std::move(pass));
  if (is_one_map(pass.plan)) return std::make_unique<MapTask>(std::move(pass));
  return std::make_unique<FusedTask>(std::move(pass));
}

}  // namespace rushlight::tracing
