#pragma once

// What a tracer must know beyond the calls of operators, and how a replay places their memory.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "core/modes.h"

namespace rushlight {

class Storage;
class Tensor;
class TensorImpl;
struct MapPlan;
struct ReducePlan;
enum class MapFunction : std::uint16_t;
enum class Reduction : std::uint8_t;

namespace autograd {
class GraphNode;
struct TensorState;
}  // namespace autograd

/// What the host gets of a tensor.
enum class Exposure : std::uint8_t {
  /// Its values, or something that depends on them.
  Values,
  /// Its address, through which it may also write.
  Address,
};

/// Is told what its thread does while it is `ThreadModes::trace_hook`.
class TraceHook {
 public:
  virtual ~TraceHook() = default;

  virtual void made(const Storage& storage) = 0;
  virtual void freed(const Storage& storage) noexcept = 0;
  virtual void made(const TensorImpl& tensor) = 0;
  virtual void freed(const TensorImpl& tensor) noexcept = 0;
  /// The tensor is given to something that is no operator.
  virtual void used(const Tensor& tensor) = 0;
  virtual void written(const Tensor& tensor) = 0;

  virtual void mapped(Device device, MapFunction function, const MapPlan& plan) = 0;
  virtual void reduced(Device device, Reduction reduction, const ReducePlan& plan) = 0;
  /// The running operator does work that neither of those describes.
  virtual void worked() = 0;
  virtual void drew_random_numbers() = 0;

  /// Whether the tensor would hold the same values in every call.
  virtual bool is_constant(const Tensor& tensor) = 0;
  virtual void exposed(const Tensor& tensor, Exposure exposure) = 0;
  /// Something happens that no replay could repeat. `what` completes "the function ...".
  virtual void obstructed(const char* what) = 0;

  /// The `grad` of a tensor is about to be read or replaced.
  virtual void touches_grad(const Tensor& tensor) = 0;
  virtual void touches_grad(const autograd::TensorState& state) = 0;
  /// A backward pass is about to run the node.
  virtual void differentiates(const autograd::GraphNode& node) = 0;
};

/// Supplies the memory of new tensors while it is `ThreadModes::placer`.
class Placer {
 public:
  virtual ~Placer() = default;
  /// Memory that outlives its use, or null to leave it to the allocator.
  virtual std::byte* place(Device device, std::int64_t bytes) = 0;
  /// Is given what owns other memory that the work refers to.
  virtual void keep(std::shared_ptr<void> owner) = 0;
};

inline TraceHook* trace_hook() {
  return is_any_thread_watched() ? thread_modes.trace_hook : nullptr;
}
inline Placer* placer() { return is_any_thread_watched() ? thread_modes.placer : nullptr; }

/// Hides what its thread does from the trace hook.
class Untraced {
 public:
  Untraced() : hook_(std::exchange(thread_modes.trace_hook, nullptr)) {}
  Untraced(const Untraced&) = delete;
  Untraced& operator=(const Untraced&) = delete;
  ~Untraced() { thread_modes.trace_hook = hook_; }

 private:
  TraceHook* hook_;
};

inline void expose_to_host(const Tensor& tensor, Exposure exposure) {
  if (TraceHook* hook = trace_hook()) hook->exposed(tensor, exposure);
}

inline void note_use(const Tensor& tensor) {
  if (TraceHook* hook = trace_hook()) hook->used(tensor);
}

/// Whether reading the tensor's values would end a trace, so that they had better stay in memory.
inline bool is_traced_variable(const Tensor& tensor) {
  TraceHook* hook = trace_hook();
  return hook != nullptr && !hook->is_constant(tensor);
}

inline void obstruct_trace(const char* what) {
  if (TraceHook* hook = trace_hook()) hook->obstructed(what);
}

}  // namespace rushlight
