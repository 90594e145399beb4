#pragma once

// What the generator writes for an operator's `grad` formulas, and how a call is recorded with it.
// Bit i of each mask stands for parameter i; the results come after the parameters.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "core/call.h"
#include "core/function_ref.h"
#include "core/tensor_impl.h"

namespace rushlight::autograd {

class OperatorNode;
struct MemoryLayout;
struct SavedArgument;

/// What a formula reads and writes. Each accessor takes the position of a parameter or a result.
class Backward {
 public:
  Backward(OperatorNode& node, const SavedArgument* saved, Tensor* incoming, std::uint32_t wanted,
           Tensor* outgoing, FunctionRef<Tensor(std::size_t)> take_so_far)
      : node_(node),
        saved_(saved),
        incoming_(incoming),
        wanted_(wanted),
        outgoing_(outgoing),
        take_so_far_(take_so_far) {}

  /// The gradient of a result, counted from the first.
  const Tensor& gradient(int result) const;
  /// The same, but undefined instead of zeros if nothing depends on the result.
  const Tensor& gradient_if_any(int result) const { return incoming_[result]; }
  /// Those of all results.
  TensorList gradients() const;
  bool wants(int position) const { return (wanted_ >> position & 1) != 0; }
  /// See `GraphNode::TakeSoFar`.
  Tensor gradient_so_far(int position) const;
  Tensor& gradient_of(int position) const;
  void set_gradients_of(int position, std::vector<Tensor> gradients) const;

  /// A number that was given for a tensor comes as a 0-d tensor on the CPU.
  Tensor tensor(int position) const;
  std::optional<Tensor> optional_tensor(int position) const;
  std::optional<Tensor> tensor_if_intact(int position) const;
  std::vector<Tensor> tensors(int position) const;
  const MemoryLayout& layout(int position) const;
  std::span<const MemoryLayout> layouts(int position) const;
  IntArrayRef shape(int position) const;

  std::optional<Scalar> optional_scalar(int position) const;
  std::optional<std::int64_t> optional_integer(int position) const;
  std::optional<double> optional_real(int position) const;
  std::optional<bool> optional_flag(int position) const;
  std::optional<std::string_view> optional_text(int position) const;
  OptionalIntArrayRef optional_list(int position) const;
  Scalar scalar(int position) const { return *optional_scalar(position); }
  std::int64_t integer(int position) const { return *optional_integer(position); }
  double real(int position) const { return *optional_real(position); }
  bool flag(int position) const { return *optional_flag(position); }
  std::string_view text(int position) const { return *optional_text(position); }
  IntArrayRef list(int position) const { return *optional_list(position); }

 private:
  OperatorNode& node_;
  const SavedArgument* saved_;
  Tensor* incoming_;
  std::uint32_t wanted_;
  Tensor* outgoing_;
  FunctionRef<Tensor(std::size_t)> take_so_far_;
};

struct Formula {
  /// The parameters whose gradients it gives.
  std::uint32_t gives;
  /// What it needs the values of, and the tensors that it needs only the shape or layout of.
  std::uint32_t reads;
  std::uint32_t reads_layout;
  /// Null if the gradient is zero.
  void (*compute)(const Backward& backward);
};

struct Derivative {
  const char* name;
  ArrayRef<Formula> formulas;
};

inline bool needs_grad(const Tensor& tensor) {
  const TensorImpl& impl = TensorImpl::of(tensor);
  return impl.requires_grad || impl.inherits_grad();
}
inline bool needs_grad(const Operand& operand) {
  return operand.is_tensor() && needs_grad(operand.tensor());
}

template <class Argument>
bool needs_grad(const Argument& argument) {
  return std::ranges::any_of(tensors_in(argument), [](const Tensor& tensor) {
    return tensor.defined() && needs_grad(tensor);
  });
}

/// Spans the work of a call that has no derivative, so that its parts are not recorded either.
class Unrecorded {
 public:
  Unrecorded() : was_recording_(std::exchange(thread_modes.is_recording, true)) {}
  Unrecorded(const Unrecorded&) = delete;
  Unrecorded& operator=(const Unrecorded&) = delete;
  ~Unrecorded() { thread_modes.is_recording = was_recording_; }

 private:
  bool was_recording_;
};

/// Spans the work of a call, and then enters it in the graph. It costs one branch if no input
/// needs a gradient.
class Recording {
 public:
  Recording(const Call& call, const Derivative& derivative, bool any_needs_grad) {
    if (any_needs_grad) [[unlikely]] {
      start(call, derivative);
    }
  }
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() {
    if (pending_ != nullptr) [[unlikely]] {
      stop();
    }
  }

  void finish(ArrayRef<const Tensor*> results) {
    if (pending_ != nullptr) [[unlikely]] {
      enter(results);
    }
  }
  void finish_list(const std::vector<Tensor>& results) {
    if (pending_ != nullptr) [[unlikely]] {
      enter(addresses_of(results));
    }
  }

 private:
  struct Pending;

  void start(const Call& call, const Derivative& derivative);
  void enter(ArrayRef<const Tensor*> results);
  void stop() noexcept;

  /// Owned; a smart pointer to this incomplete type would need a call to destroy it when null.
  Pending* pending_ = nullptr;
};

/// `out` forms are not differentiable: throws if a gradient would be lost.
void check_out_needs_no_grad(bool any_needs_grad);

/// The tensor, or a copy of it if the graph may want its values after it has been overwritten.
Tensor spared_from_write(const Tensor& tensor, bool any_needs_grad);

}  // namespace rushlight::autograd
