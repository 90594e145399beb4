#include "compile/allocations.h"

#include <cstring>

#include "compile/obstacle.h"
#include "compile/passes.h"
#include "core/backend.h"
#include "core/dtypes.h"
#include "core/iteration.h"
#include "core/tensors.h"

namespace rushlight::tracing {

Allocations::Address Allocations::address_of(Device device, const std::byte* pointer) {
  return {device.type(), device.index(), reinterpret_cast<std::uintptr_t>(pointer)};
}

BufferId Allocations::add_buffer(Buffer buffer, const State& state) {
  program_.buffers.push_back(std::move(buffer));
  states_.push_back(state);
  return static_cast<BufferId>(states_.size() - 1);
}

void Allocations::add(const Storage& storage) {
  if (storage.data() == nullptr) return;
  if (storage.is_pinned()) {
    borrowed_.insert(&storage);
    return;
  }
  const Device device = storage.backend()->device();
  const BufferId buffer = add_buffer({device, storage.bytes()}, {&storage});
  live_[&storage] = buffer;
  by_address_[address_of(device, storage.data())] = buffer;
}

void Allocations::remove(const Storage& storage) noexcept {
  borrowed_.erase(&storage);
  const auto entry = live_.find(&storage);
  if (entry == live_.end()) return;
  states_[entry->second].storage = nullptr;
  by_address_.erase(address_of(storage.backend()->device(), storage.data()));
  live_.erase(entry);
}

std::optional<BufferId> Allocations::buffer_of(const Tensor& tensor) const {
  const auto entry = live_.find(&*TensorImpl::of(tensor).storage());
  return entry != live_.end() ? std::optional(entry->second) : std::nullopt;
}

BufferId Allocations::all_else_on(Device device) {
  for (const BufferId buffer : all_else_) {
    if (program_.buffers[buffer].device == device) return buffer;
  }
  return all_else_.emplace_back(add_buffer({device, 0, Buffer::Role::Outside}, {.varies = true}));
}

Place Allocations::place_of(Device device, const std::byte* address) {
  const auto number = reinterpret_cast<std::intptr_t>(address);
  if (auto entry = by_address_.upper_bound(address_of(device, address));
      entry != by_address_.begin()) {
    const auto& [start, buffer] = *--entry;
    const auto offset = number - static_cast<std::int64_t>(std::get<std::uintptr_t>(start));
    if (program_.buffers[buffer].device == device && offset < program_.buffers[buffer].bytes) {
      if (states_[buffer].is_hidden)
        throw Obstacle{"uses an operator whose parts cannot be replayed"};
      states_[buffer].is_used = true;
      if (const auto dtype = std::exchange(states_[buffer].host_dtype, std::nullopt))
        copy_from_host(buffer, *dtype);
      return {buffer, offset};
    }
  }
  return {all_else_on(device), number};
}

View Allocations::view_of(const Tensor& tensor) {
  const std::byte* first = TensorImpl::of(tensor).data();
  return {Geometry(tensor),
          first != nullptr ? std::optional(place_of(tensor.device(), first)) : std::nullopt};
}

void Allocations::copy_from_host(BufferId buffer, ScalarType dtype) {
  const Storage& storage = *states_[buffer].storage;
  if (storage.is_pinned()) throw Obstacle{"shares a tensor's memory with another library"};
  if (storage.bytes() % element_size(dtype) != 0) dtype = kByte;
  const Tensor content = allocate_tensor({storage.bytes() / element_size(dtype)}, dtype, kCPU);
  std::memcpy(elements_of(content).data, storage.data(), storage.bytes());
  const BufferId constant =
      add_buffer({kCPU, storage.bytes(), Buffer::Role::Constant, content}, {});
  program_.buffers[buffer].starts_as = constant;

  MapPlanner planner(content, compute_dtype(dtype), 1);
  planner.add(content);
  MapPlan& plan = planner.finish();
  plan.operands[0].data = storage.data();
  const auto place = [&](const std::byte* address) {
    return Place{address == storage.data() ? buffer : constant, 0};
  };
  if (auto pass = pass_of(kCPU, kCopyFunction, plan, place))
    program_.steps.emplace_back(*std::move(pass));
}

bool Allocations::lend_to_host(const Tensor& tensor) {
  if (tensor.numel() == 0 || borrowed_.contains(&*TensorImpl::of(tensor).storage())) return true;
  const std::optional<BufferId> buffer = buffer_of(tensor);
  if (!buffer || !tensor.is_cpu() || states_[*buffer].is_used) return false;
  states_[*buffer].host_dtype = tensor.dtype();
  return true;
}

void Allocations::mark_written(BufferId buffer, bool varies) {
  State& state = states_[buffer];
  state.host_dtype.reset();
  state.is_used = true;
  state.varies |= varies;
}

}  // namespace rushlight::tracing
