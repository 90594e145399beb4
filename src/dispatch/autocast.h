#pragma once

// What the generated call of an operator in ops/autocast.toml uses.

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

#include "core/modes.h"
#include "rushlight/binding.h"
#include "rushlight/tensor.h"

namespace rushlight::autocast {

/// codegen/autocast.py describes these.
enum class Rule : std::uint8_t { None, Lower, Float32, Widest, Refused };

/// Whether autocast is on for some device, and the call is not part of another.
inline bool applies() {
  const auto& dtypes = thread_modes.autocast_dtype;
  const auto is_on = [&](DeviceType type) { return dtypes[static_cast<int>(type)].has_value(); };
  return (is_on(kCPU) || is_on(kCUDA) || is_on(kVulkan)) &&
         thread_modes.running_operator == nullptr;
}

/// Casts the arguments of one call and keeps the copies. Calls during its lifetime are parts of
/// that one, and so are not cast.
class Casts {
 public:
  Casts(const char* name, Rule on_cpu, Rule on_gpu, std::initializer_list<TensorList> arguments);
  Casts(const Casts&) = delete;
  Casts& operator=(const Casts&) = delete;
  ~Casts();

  const Tensor& operator()(const Tensor& tensor);
  OptionalRef<Tensor> operator()(OptionalRef<Tensor> tensor);
  Operand operator()(const Operand& operand);
  std::optional<Operand> operator()(const std::optional<Operand>& operand);
  TensorList operator()(TensorList tensors);
  /// The `dtype` argument that stands for casts.
  std::optional<ScalarType> operator()(std::optional<ScalarType> dtype) const;

 private:
  Rule rule_for(const Tensor& tensor) const;

  detail::ErrorContext context_;
  Rule on_cpu_;
  Rule on_gpu_;
  /// The dtype of the arguments that have a rule, or float32 if they differ.
  std::optional<ScalarType> widest_;
  /// It has room for all arguments, so references to its elements stay valid.
  std::vector<Tensor> copies_;
};

}  // namespace rushlight::autocast
