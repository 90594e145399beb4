#pragma once

// The one point that every operator call passes, for error messages, tracing and profiling.

#include <cstdint>
#include <optional>
#include <vector>

#include "core/modes.h"
#include "generated/parameter_type.h"
#include "rushlight/array_ref.h"
#include "rushlight/tensor.h"

namespace rushlight {

struct ParameterInfo {
  const char* name;
  /// codegen/signature.py gives the C++ type of each.
  ParameterType type;
};

enum class CallForm : std::uint8_t { Functional, Inplace, Out };

struct Call;

/// Describes one generated function.
struct OperatorInfo {
  const char* name;
  const char* overload;
  CallForm form;
  ArrayRef<ParameterInfo> parameters;
  /// Calls it and appends the results that are not arguments. Null if it gives a bool, or is only a
  /// view or a map.
  void (*invoke)(const Call& call, std::vector<Tensor>& results) = nullptr;
  /// Whether the shapes of its results follow from those of its arguments, whatever they hold.
  bool has_fixed_shapes = false;
};

/// The tensors that an argument holds.
inline TensorList tensors_in(const Tensor& tensor) { return tensor; }
inline TensorList tensors_in(TensorList tensors) { return tensors; }
inline TensorList tensors_in(OptionalRef<Tensor> tensor) { return tensor ? *tensor : TensorList(); }
inline TensorList tensors_in(const Operand& operand) {
  return operand.is_tensor() ? operand.tensor() : TensorList();
}
inline TensorList tensors_in(const std::optional<Operand>& operand) {
  return operand ? tensors_in(*operand) : TensorList();
}

/// Whether an argument holds, or asks for, a tensor of any sparse layout.
inline bool has_sparse(const Tensor& tensor) {
  return tensor.defined() && tensor.layout() != kStrided;
}
inline bool has_sparse(const Operand& operand) {
  return operand.is_tensor() && has_sparse(operand.tensor());
}
inline bool has_sparse(const std::optional<Operand>& operand) {
  return operand && has_sparse(*operand);
}
inline bool has_sparse(OptionalRef<Tensor> tensor) { return tensor && has_sparse(*tensor); }
inline bool has_sparse(const TensorOptions& options) { return options.layout() != kStrided; }
bool has_sparse(TensorList tensors);

struct Call {
  template <class T>
  const T& argument(std::size_t position) const {
    return *static_cast<const T*>(arguments[position]);
  }
  /// `tensors_in` for an argument of any type.
  TensorList tensors(std::size_t position) const;

  const OperatorInfo& info;
  /// The address of each argument, whose type `info.parameters` tells.
  const void* const* arguments;
};

/// Throws an error that names the sparse argument of an operator that takes none.
[[noreturn, gnu::cold]] void refuse_sparse(const Call& call);

std::vector<const Tensor*> addresses_of(const std::vector<Tensor>& tensors);

/// Sees the calls that its thread makes while it is `ThreadModes::observer`, including those by
/// which one operator is built from others. Each `enter` that returns is matched by one `leave`.
class CallObserver {
 public:
  virtual ~CallObserver() = default;
  virtual void enter(const Call& call) = 0;
  /// There are no results if the call threw, or gives no tensor.
  virtual void leave(const Call& call, ArrayRef<const Tensor*> results) noexcept = 0;
  /// The thread has taken memory for a tensor or, if the count is negative, given it back.
  virtual void memory_changed(Device /*device*/, std::int64_t /*bytes*/) noexcept {}
};

/// Spans the body of a generated function.
class CallScope {
 public:
  CallScope(const OperatorInfo& info, const void* const* arguments)
      : call_{info, arguments},
        modes_(thread_modes),
        observer_(modes_.observer),
        caller_(modes_.running_operator) {
    if (observer_ != nullptr) [[unlikely]] {
      observer_->enter(call_);
    }
    if (caller_ == nullptr) modes_.running_operator = info.name;
  }
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;

  ~CallScope() {
    modes_.running_operator = caller_;
    finish({});
  }

  const Call& get() const { return call_; }

  void finish(ArrayRef<const Tensor*> results) {
    if (observer_ != nullptr) [[unlikely]] {
      std::exchange(observer_, nullptr)->leave(call_, results);
    }
  }
  void finish_list(const std::vector<Tensor>& results) {
    if (observer_ != nullptr) [[unlikely]] {
      finish(addresses_of(results));
    }
  }

 private:
  Call call_;
  ThreadModes& modes_;
  CallObserver* observer_;
  const char* caller_;
};

}  // namespace rushlight
