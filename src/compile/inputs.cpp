#include "compile/inputs.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <tuple>

#include "autograd/derivative.h"
#include "autograd/history.h"
#include "compile/gradient_graph.h"
#include "core/fork.h"
#include "core/fork_delay.h"

namespace rushlight::tracing {

namespace {

/// Sets the address of the input's buffer, unless another input has given it a different one.
bool locate(const Input& input, const Tensor* tensor, std::span<std::byte*> bases) {
  if (!input.place) return true;
  std::byte* const base = TensorImpl::of(*tensor).data() - input.place->offset;
  const std::byte* const known = std::exchange(bases[input.place->buffer], base);
  return known == nullptr || known == base;
}

bool is_view_that_ignores_base(const Tensor& tensor) {
  return tensor.is_view() && !TensorImpl::of(tensor).follows_base;
}

}  // namespace

Form::Form(const Tensor& tensor)
    : geometry(tensor),
      requires_grad(tensor.requires_grad()),
      is_leaf(tensor.is_leaf()),
      is_read_only(TensorImpl::of(tensor).storage()->is_read_only()),
      counts_writes(TensorImpl::of(tensor).counts_writes),
      ignores_base(is_view_that_ignores_base(tensor)) {}

bool Form::describes(const Tensor& tensor) const {
  const TensorImpl& impl = TensorImpl::of(tensor);
  return geometry.describes(tensor) && autograd::needs_grad(tensor) == requires_grad &&
         (!requires_grad || tensor.is_leaf() == is_leaf) &&
         impl.storage()->is_read_only() == is_read_only && impl.counts_writes == counts_writes &&
         (is_view_that_ignores_base(tensor) == ignores_base || !thread_modes.grad_enabled);
}

Kinship kinship_of(const Tensor& first, const Tensor& second) {
  if (first.is_same(second)) return Kinship::Identity;
  return owner_of(first) == owner_of(second) ? Kinship::Base : Kinship::None;
}

const TensorImpl* owner_of(const Tensor& tensor) {
  return &TensorImpl::of(tensor.is_view() ? tensor._base() : tensor);
}

std::shared_ptr<const Tensor> share_captured(const Tensor& tensor) {
  struct Registry {
    std::mutex mutex;
    HeldAcrossForks held{mutex};
    std::map<const TensorImpl*, std::weak_ptr<const Tensor>> handles;
  };
  Registry& registry = made_once([] { return Registry(); });
  const TensorImpl* key = &TensorImpl::of(tensor);
  // Made and, if there is one already, dropped outside the lock; see rushlight/binding.h.
  std::shared_ptr<const Tensor> fresh(new Tensor(tensor), [key, &registry](const Tensor* handle) {
    const std::unique_ptr<const Tensor> owned(handle);
    const std::lock_guard lock(registry.mutex);
    const auto entry = registry.handles.find(key);
    if (entry != registry.handles.end() && entry->second.expired()) registry.handles.erase(entry);
  });
  const std::lock_guard lock(registry.mutex);
  std::weak_ptr<const Tensor>& entry = registry.handles[key];
  if (std::shared_ptr<const Tensor> known = entry.lock()) return known;
  entry = fresh;
  return fresh;
}

bool has_hooks(const Tensor& tensor) {
  return tensor.requires_grad() && has_hooks(node_of(autograd::edge_of(tensor)));
}

Inputs::Inputs(std::vector<Input> inputs, std::span<const Buffer> buffers, Needs needs)
    : inputs_(std::move(inputs)),
      needs_(std::move(needs)),
      tensors_(inputs_.size()),
      gradients_(inputs_.size()) {
  std::map<BufferId, std::int64_t> starts;
  for (const Input& input : inputs_) {
    if (!input.place) continue;
    const auto start = starts.try_emplace(input.place->buffer, input.place->offset).first;
    start->second = std::min(start->second, input.place->offset);
  }
  for (const auto& [buffer, start] : starts) {
    regions_.push_back({buffer, buffers[buffer].device, start, buffers[buffer].bytes});
  }
}

bool Inputs::are_abandoned(const detail::Invocation& invocation) const {
  return std::ranges::any_of(inputs_, [&](const Input& input) {
    const std::int64_t handles = input.captured ? TensorImpl::of(*input.captured).use_count() : 0;
    return handles == 1 || (handles == 2 && invocation.is_wrapper_forgotten(*input.captured));
  });
}

bool Inputs::bind(TensorList arguments, std::span<std::byte*> bases) {
  if (!needs_.are_flags_unchanged()) return false;
  for (const Region& region : regions_) bases[region.buffer] = nullptr;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    tensors_[i] = find(i, arguments);
    if (!admits(inputs_[i], tensors_[i]) || !locate(inputs_[i], tensors_[i], bases)) return false;
  }
  return are_apart(bases);
}

bool Inputs::bind_again(std::span<std::byte*> bases) {
  for (const Region& region : regions_) bases[region.buffer] = nullptr;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const Tensor* tensor = tensors_[i];
    const std::optional<Form>& form = inputs_[i].form;
    if (tensor == nullptr || !form) continue;
    if (!form->geometry.describes(*tensor) || !locate(inputs_[i], tensor, bases)) return false;
  }
  return true;
}

const Tensor* Inputs::find(std::size_t input, TensorList arguments) {
  const Input& wanted = inputs_[input];
  if (wanted.source == Input::Source::Argument) return &arguments[wanted.index];
  if (wanted.source == Input::Source::Captured) return wanted.captured.get();
  gradients_[input] = autograd::stored_grad(*tensors_[wanted.index]);
  return gradients_[input].get();
}

bool Inputs::admits(const Input& input, const Tensor* tensor) const {
  if (!input.form || tensor == nullptr) return !input.form && tensor == nullptr;
  const auto is_as_close = [&](const std::pair<std::size_t, Kinship>& neighbour) {
    return kinship_of(*tensor, *tensors_[neighbour.first]) == neighbour.second;
  };
  return input.form->describes(*tensor) && tensor->is_same(*tensors_[input.twin]) &&
         std::ranges::all_of(input.neighbours, is_as_close) &&
         ((byte_offset(*tensor) ^ input.offset) & needs_.offset_bits) == 0 &&
         !(needs_.no_hooks && has_hooks(*tensor));
}

bool Inputs::are_apart(std::span<std::byte*> bases) {
  const auto position = [&](const Region& region, std::int64_t offset) {
    return std::tuple(region.device.type(), region.device.index(),
                      reinterpret_cast<std::uintptr_t>(bases[region.buffer]) + offset);
  };
  const auto are_in_order = [&] {
    return std::ranges::adjacent_find(regions_, [&](const Region& first, const Region& second) {
             return position(first, first.end) > position(second, second.begin);
           }) == regions_.end();
  };
  if (are_in_order()) return true;
  std::ranges::sort(regions_, {},
                    [&](const Region& region) { return position(region, region.begin); });
  return are_in_order();
}

void Inputs::release_gradient(std::size_t input) {
  tensors_[input] = nullptr;
  gradients_[input].reset();
}

void Inputs::release() {
  for (std::shared_ptr<Tensor>& gradient : gradients_) gradient.reset();
}

}  // namespace rushlight::tracing
