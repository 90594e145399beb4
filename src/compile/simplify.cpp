#include <algorithm>
#include <array>
#include <numeric>
#include <string>
#include <unordered_map>

#include "compile/optimize.h"
#include "compile/passes.h"
#include "core/backend.h"
#include "core/tensors.h"

namespace rushlight::tracing {
namespace {

using Kind = FusedPlan::Kind;
using Role = Buffer::Role;

/// The value of all elements of a buffer.
struct Filling {
  Scalar value;
  ScalarType dtype;
};

Scalar rounded(const Scalar& value, ScalarType dtype) {
  std::array<double, 2> element = {};
  value.store(element.data(), dtype);
  return Scalar::load(element.data(), dtype);
}

/// What a pass leaves in the whole of a buffer, if it does no more than that.
std::optional<Filling> filling_of(const Pass& pass, const Program& program) {
  const FusedPlan& plan = pass.plan;
  if (!is_one_map(plan) || plan.nodes[0].kind != Kind::Constant ||
      plan.nodes.back().function != kCopyFunction) {
    return std::nullopt;
  }
  const ScalarType dtype = plan.nodes.back().dtype;
  const std::int64_t bytes = program.buffers[pass.places[0]->buffer].bytes;
  if (plan.dims.size() > 1 || plan.dims[0].size * element_size(dtype) != bytes) return std::nullopt;
  return Filling{rounded(rounded(plan.nodes[0].constant, plan.nodes[0].dtype), dtype), dtype};
}

void insert_constants(Pass& pass, const std::vector<std::optional<Filling>>& fillings) {
  if (!is_one_map(pass.plan)) return;
  const ScalarType compute = pass.plan.nodes.back().compute;
  Pass changed = pass;
  for (FusedPlan::Node& node : changed.plan.nodes) {
    if (node.kind != Kind::Load) continue;
    const FusedPlan::Operand& operand = pass.plan.operands[node.operand];
    const std::optional<Filling>& filling = fillings[pass.places[node.operand]->buffer];
    if (!filling || filling->dtype != node.dtype || operand.conj || operand.neg ||
        kind_of(node.dtype) > kind_of(compute)) {
      continue;
    }
    node = {.kind = Kind::Constant, .dtype = compute, .constant = filling->value};
  }
  if (tidy(changed)) pass = std::move(changed);
}

std::vector<int> count_writers(const Program& program) {
  const bool pauses = std::ranges::any_of(
      program.steps, [](const Step& step) { return std::holds_alternative<Pause>(step); });
  std::vector<int> writers;
  writers.reserve(program.buffers.size());
  for (const Buffer& buffer : program.buffers)
    writers.push_back(pauses && buffer.role == Role::Lasting ? 1 : 0);
  for (const Step& step : program.steps) {
    for (const Access& access : accesses_of(step))
      writers[access.place.buffer] += access.writes ? 1 : 0;
  }
  return writers;
}

/// False for a call that does more than give results.
bool describe(const WholeCall& whole, Signature& signature) {
  signature.add(whole.call.signature().bytes(), whole.modes.keeps_full_precision);
  for (const WholeCall::Argument& argument : whole.arguments) {
    if (argument.is_written) return false;
    signature.add(argument.view.has_value());
    if (!argument.view) continue;
    const auto& [geometry, place] = *argument.view;
    signature.add(geometry.dtype, geometry.conj, geometry.neg, geometry.sizes, geometry.strides,
                  place.value_or(Place()).buffer, place.value_or(Place()).offset);
  }
  return !whole.needs_host;
}

void drop_marked(Program& program, const std::vector<bool>& is_dropped) {
  std::vector<Step> kept;
  for (std::size_t i = 0; i < program.steps.size(); ++i) {
    if (!is_dropped[i]) kept.push_back(std::move(program.steps[i]));
  }
  program.steps = std::move(kept);
}

/// A call with no results checks its arguments, and one that draws moves its generator on.
bool has_effect_of_its_own(const Step& step, const Accesses& accesses) {
  if (std::holds_alternative<Pass>(step)) return false;
  const auto* whole = std::get_if<WholeCall>(&step);
  return whole == nullptr || whole->needs_host || std::ranges::none_of(accesses, &Access::writes);
}

void drop_dead_stores(Pass& pass, const std::vector<bool>& is_live) {
  if (pass.reduction || pass.plan.stores.size() == 1) return;
  Pass leaner = pass;
  const auto is_dead = [&](const FusedPlan::Store& store) {
    return !is_live[pass.places[store.operand]->buffer];
  };
  if (std::erase_if(leaner.plan.stores, is_dead) > 0 && tidy(leaner) &&
      backend_for(pass.device).can_fuse(leaner.plan)) {
    pass = std::move(leaner);
  }
}

}  // namespace

void propagate_constants(Program& program) {
  const std::vector<int> writers = count_writers(program);
  for (Step& step : program.steps) {
    move_places(step, [&](const Access& access) {
      const std::optional<BufferId> constant = program.buffers[access.place.buffer].starts_as;
      const bool stays = constant && writers[access.place.buffer] == 1 && !access.writes;
      return stays ? Place{*constant, access.place.offset} : access.place;
    });
  }

  std::vector<std::optional<Filling>> fillings(program.buffers.size());
  for (std::size_t id = 0; id < fillings.size(); ++id) {
    const Tensor& content = program.buffers[id].content;
    if (content.defined() && content.numel() == 1) fillings[id] = {content.item(), content.dtype()};
  }
  for (Step& step : program.steps) {
    auto* pass = std::get_if<Pass>(&step);
    if (pass != nullptr) insert_constants(*pass, fillings);
    for (const Access& access : accesses_of(step)) {
      if (!access.writes || program.buffers[access.place.buffer].role == Role::Outside) continue;
      fillings[access.place.buffer] = pass != nullptr ? filling_of(*pass, program) : std::nullopt;
    }
    if (!std::holds_alternative<Pause>(step)) continue;
    for (std::size_t id = 0; id < fillings.size(); ++id) {
      if (program.buffers[id].role == Role::Lasting) fillings[id].reset();
    }
  }
}

void remove_repeated_work(Program& program) {
  const std::vector<int> writers = count_writers(program);
  std::vector<BufferId> substitutes(program.buffers.size());
  std::iota(substitutes.begin(), substitutes.end(), 0);
  std::vector<int> versions(program.buffers.size());
  std::unordered_map<std::string, Accesses> done;
  std::vector<bool> is_repeated(program.steps.size());

  for (std::size_t i = 0; i < program.steps.size(); ++i) {
    Step& step = program.steps[i];
    if (std::holds_alternative<Pause>(step)) done.clear();
    move_places(step, [&](const Access& access) {
      return Place{substitutes[access.place.buffer], access.place.offset};
    });

    Signature signature;
    const auto* whole = std::get_if<WholeCall>(&step);
    // Its results must be all that their buffers ever hold.
    bool is_pure = whole == nullptr || describe(*whole, signature);
    if (const auto* pass = std::get_if<Pass>(&step)) describe(*pass, signature);
    Accesses results;
    for (const Access& access : accesses_of(step)) {
      const BufferId id = access.place.buffer;
      if (access.writes) {
        is_pure = is_pure && writers[id] == 1 && program.buffers[id].role != Role::Outside;
        signature.add(program.buffers[id].device, program.buffers[id].bytes, access.place.offset);
        results.push_back(access);
      }
      signature.add(access.writes ? versions[id]++ : versions[id]);
    }
    if (!is_pure || results.empty()) continue;

    const auto [earlier, is_first] = done.try_emplace(signature.bytes(), results);
    is_repeated[i] = !is_first && std::ranges::all_of(results, [&](const Access& result) {
      return program.buffers[result.place.buffer].role == Role::Temporary;
    });
    for (std::size_t result = 0; result < results.size() && is_repeated[i]; ++result) {
      substitutes[results[result].place.buffer] = earlier->second[result].place.buffer;
    }
  }
  drop_marked(program, is_repeated);
}

void remove_dead_work(Program& program) {
  std::vector<bool> is_live;
  is_live.reserve(program.buffers.size());
  for (const Buffer& buffer : program.buffers) is_live.push_back(buffer.role != Role::Temporary);
  std::vector<bool> is_dead(program.steps.size());
  for (std::size_t i = program.steps.size(); i-- > 0;) {
    Step& step = program.steps[i];
    const Accesses accesses = accesses_of(step);
    const auto is_wanted = [&](const Access& access) {
      return access.writes && is_live[access.place.buffer];
    };
    is_dead[i] =
        std::ranges::none_of(accesses, is_wanted) && !has_effect_of_its_own(step, accesses);
    if (is_dead[i]) continue;
    auto* pass = std::get_if<Pass>(&step);
    if (pass != nullptr) drop_dead_stores(*pass, is_live);
    for (const Access& access : accesses_of(step)) {
      if (!access.writes || pass == nullptr) is_live[access.place.buffer] = true;
    }
  }
  drop_marked(program, is_dead);
}

}  // namespace rushlight::tracing
