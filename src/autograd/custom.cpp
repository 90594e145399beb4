#include "autograd/custom.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>

#include "core/fail.h"
#include "core/overlap.h"
#include "core/tensors.h"
#include "core/trace_hook.h"
#include "rushlight/binding.h"

namespace rushlight {
namespace autograd {

tensor_list CustomNode::apply(tensor_list& gradients, const std::vector<bool>& wanted,
                              TakeSoFar /*take_so_far*/) {
  const std::shared_ptr<Saved> saved = saved_.get();
  if (saved == nullptr) throw_already_released(*this);
  tensor_list tensors;
  // With their history even if no graph is being made: the user's code may differentiate them.
  for (const SavedTensor& tensor : saved->tensors) tensors.push_back(tensor.unpack(*this, true));
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (saved->materialized[i] && !gradients[i].defined()) gradients[i] = outputs()[i].zeros();
  }

  tensor_list results = backward_(gradients, tensors);
  while (results.size() > wanted.size() && !results.back().defined()) results.pop_back();
  if (results.size() != wanted.size()) {
    fail("{} returned an incorrect number of gradients: {}; expected {}, one for each argument",
         name_, results.size(), wanted.size());
  }
  return results;
}

void CustomNode::release_saved() {
  const std::shared_ptr<Saved> saved = saved_.get();
  if (saved != nullptr && !saved->tensors.empty()) saved_.set(nullptr);
}

std::shared_ptr<GraphNode> CustomNode::copy(std::vector<Edge> next_edges, Resave resave) const {
  std::shared_ptr<Saved> saved = saved_.get();
  if (saved != nullptr) {
    saved = std::make_shared<Saved>(*saved);
    for (SavedTensor& tensor : saved->tensors) tensor = resave(tensor);
  }
  return make_node<CustomNode>(name_, std::move(next_edges), std::move(saved), backward_);
}

namespace {

/// The position of `tensor` in `list`, or the list's size.
std::size_t find(const tensor_list& list, const Tensor& tensor) {
  return std::find_if(list.begin(), list.end(),
                      [&](const Tensor& other) { return other.is_same(tensor); }) -
         list.begin();
}

bool contains(const tensor_list& list, const Tensor& tensor) {
  return find(list, tensor) < list.size();
}

bool gets_history(const detail::CustomForward& forward, const Tensor& output) {
  return output.defined() && is_differentiable(output.dtype()) &&
         !contains(forward.non_differentiable, output);
}

void check_dirty(const detail::CustomForward& forward) {
  for (const Tensor& tensor : forward.dirty) {
    if (!contains(forward.inputs, tensor) || !contains(forward.outputs, tensor)) {
      fail("a tensor marked dirty is not both an input and an output; expected all of them to be");
    }
    check_overwritable(tensor);
  }
}

SavedTensor save(const detail::CustomForward& forward, const Tensor& tensor) {
  if (!tensor.defined()) return {};
  const std::size_t output = find(forward.outputs, tensor);
  const bool is_unchanged_input =
      contains(forward.inputs, tensor) && !contains(forward.dirty, tensor);
  if (output < forward.outputs.size() && gets_history(forward, tensor) && !is_unchanged_input) {
    return {tensor, static_cast<std::uint32_t>(output)};
  }
  return {tensor, edge_of(tensor)};
}

/// The tensor that the caller gets for an output: a new one, as the old may have another history.
Tensor stand_in_for(const detail::CustomForward& forward, const Tensor& output, Edge edge) {
  const bool is_dirty = contains(forward.dirty, output);
  Tensor result = is_dirty ? output : alias(output);
  if (!gets_history(forward, output)) return result;
  if (is_dirty) {
    rewrite_history(result, std::move(edge));
    return result;
  }
  set_history(result, std::move(edge));
  const auto is_shared = [&](const Tensor& input) {
    return input.defined() && shares_storage(input, output);
  };
  if (std::any_of(forward.inputs.begin(), forward.inputs.end(), is_shared)) {
    state_of(result)->frozen_version = result._version();
  }
  return result;
}

}  // namespace
}  // namespace autograd

autograd::tensor_list detail::record_custom(const std::string& name, const CustomForward& forward,
                                            CustomBackward backward) {
  using namespace autograd;
  const auto needs_grad = [](const Tensor& input) {
    return input.defined() && input.requires_grad();
  };
  if (!GradMode::is_enabled() ||
      std::none_of(forward.inputs.begin(), forward.inputs.end(), needs_grad)) {
    tensor_list outputs = forward.outputs;
    for (Tensor& output : outputs) {
      if (needs_grad(output) && !contains(forward.dirty, output)) output = alias(output);
    }
    return outputs;
  }

  const ErrorContext context(name.c_str());
  check_dirty(forward);
  for (const Tensor& input : forward.inputs) note_use(input);
  std::vector<Edge> edges;
  for (const Tensor& input : forward.inputs)
    edges.push_back(input.defined() ? edge_of(input) : Edge());
  auto saved = std::make_shared<CustomNode::Saved>();
  for (const Tensor& tensor : forward.saved) saved->tensors.push_back(save(forward, tensor));
  for (const Tensor& output : forward.outputs) {
    saved->materialized.push_back(forward.materialize_grads && output.defined());
  }

  const auto node =
      make_node<CustomNode>(name, std::move(edges), std::move(saved), std::move(backward));
  tensor_list results;
  for (const Tensor& output : forward.outputs) {
    if (output.defined()) {
      results.push_back(stand_in_for(forward, output, node->add_output(output)));
    } else {
      node->add_output({}, kFloat, kCPU);
      results.emplace_back();
    }
  }
  return results;
}

std::string detail::name_of(const std::type_info& type) {
  const std::unique_ptr<char, decltype(&std::free)> name(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), &std::free);
  return name != nullptr ? name.get() : type.name();
}

}  // namespace rushlight
