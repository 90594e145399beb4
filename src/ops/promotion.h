#pragma once

#include <optional>

#include "core/dtypes.h"
#include "rushlight/tensor.h"

namespace rushlight::ops {

/// PyTorch's rule for the dtype of a result. Tensors with dimensions decide; 0-d tensors, and after
/// them numbers, count only if they are of a higher kind.
class Promotion {
 public:
  void add(const Tensor& tensor) { join(tensor.dim() > 0 ? tensors_ : zero_dim_, tensor.dtype()); }
  void add(const Scalar& number) {
    if (!numbers_ || number.kind() > *numbers_) numbers_ = number.kind();
  }

  /// At least one operand has been added.
  ScalarType result() const {
    std::optional<ScalarType> weak = zero_dim_;
    if (numbers_) weak = outrank(zero_dim_, default_dtype_for(*numbers_));
    return weak ? outrank(tensors_, *weak) : *tensors_;
  }

 private:
  static void join(std::optional<ScalarType>& tier, ScalarType dtype) {
    tier = tier && *tier != dtype ? promote_types(*tier, dtype) : dtype;
  }

  static ScalarType outrank(std::optional<ScalarType> strong, ScalarType weak) {
    if (!strong) return weak;
    if (kind_of(weak) <= kind_of(*strong)) return *strong;
    return is_floating_point(*strong) ? to_complex(*strong) : weak;
  }

  std::optional<ScalarType> tensors_;
  std::optional<ScalarType> zero_dim_;
  std::optional<NumberKind> numbers_;
};

}  // namespace rushlight::ops
