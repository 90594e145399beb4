#pragma once

// What the generator writes for an operator's `grad` formulas, and how a call is recorded with it.
// Bit i of each mask stands for parameter i; the results come after the parameters.

#include <cstdint>
#include <optional>

#include "core/call.h"
#include "core/tensor_impl.h"

namespace rushlight::autograd {

class OperatorNode;
struct MemoryLayout;
struct SavedArgument;

/// What a formula reads and writes. Each accessor takes the position of a parameter or a result.
class Backward {
 public:
  Backward(OperatorNode& node, const SavedArgument* saved, Tensor* incoming, std::uint32_t wanted,
           Tensor* outgoing)
      : node_(node), saved_(saved), incoming_(incoming), wanted_(wanted), outgoing_(outgoing) {}

  /// The gradient of a result, counted from the first.
  const Tensor& gradient(int result) const;
  bool wants(int position) const { return (wanted_ >> position & 1) != 0; }
  Tensor& gradient_of(int position) const;

  /// A number that was given for a tensor comes as a 0-d tensor on the CPU.
  Tensor tensor(int position) const;
  const MemoryLayout& layout(int position) const;
  IntArrayRef shape(int position) const;
  Scalar scalar(int position) const;
  std::optional<std::int64_t> optional_integer(int position) const;
  std::int64_t integer(int position) const { return *optional_integer(position); }
  bool flag(int position) const { return integer(position) != 0; }
  OptionalIntArrayRef optional_list(int position) const;
  IntArrayRef list(int position) const { return *optional_list(position); }

 private:
  OperatorNode& node_;
  const SavedArgument* saved_;
  Tensor* incoming_;
  std::uint32_t wanted_;
  Tensor* outgoing_;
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

}  // namespace rushlight::autograd
