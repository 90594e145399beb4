#pragma once

// The one point that every operator call passes, for error messages, tracing and profiling.

#include <cstdint>

#include "core/modes.h"
#include "rushlight/array_ref.h"
#include "rushlight/tensor.h"

namespace rushlight {

/// The schema's parameter types; codegen/signature.py gives the C++ type of each.
enum class ParameterType : std::uint8_t {
  Tensor,
  Operand,
  Scalar,
  Bool,
  Int,
  OptionalInt,
  IntList,
  OptionalIntList,
  DType,
  OptionalDType,
  OptionalDevice,
  Options,
};

struct ParameterInfo {
  const char* name;
  ParameterType type;
};

enum class CallForm : std::uint8_t { Functional, Inplace, Out };

/// Describes one generated function.
struct OperatorInfo {
  const char* name;
  const char* overload;
  CallForm form;
  ArrayRef<ParameterInfo> parameters;
};

struct Call {
  const OperatorInfo& info;
  /// The address of each argument, whose type `info.parameters` tells.
  const void* const* arguments;
};

/// Sees the calls that its thread makes while it is `ThreadModes::observer`, including those by
/// which one operator is built from others. Each `enter` that returns is matched by one `leave`.
class CallObserver {
 public:
  virtual ~CallObserver() = default;
  virtual void enter(const Call& call) = 0;
  /// There are no results if the call threw.
  virtual void leave(const Call& call, ArrayRef<const Tensor*> results) noexcept = 0;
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

 private:
  Call call_;
  ThreadModes& modes_;
  CallObserver* observer_;
  const char* caller_;
};

}  // namespace rushlight
