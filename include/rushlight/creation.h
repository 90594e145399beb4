#pragma once

// Tensors made from a program's own data. The other factories come from the schema.

#include <concepts>
#include <functional>
#include <initializer_list>
#include <vector>

#include "rushlight/array_ref.h"
#include "rushlight/export.h"
#include "rushlight/scalar.h"
#include "rushlight/tensor.h"
#include "rushlight/tensor_options.h"

namespace rushlight {

/// A number, a vector of numbers, or braced lists of them nested to any depth.
class RUSHLIGHT_API TensorData {
 public:
  TensorData() : sizes_{0} {}
  TensorData(std::initializer_list<TensorData> rows);

  template <std::convertible_to<Scalar> T>
  TensorData(const T& number) : values_{Scalar(number)} {}

  template <std::convertible_to<Scalar> T>
  TensorData(const std::vector<T>& numbers)
      : sizes_{static_cast<std::int64_t>(numbers.size())},
        values_(numbers.begin(), numbers.end()) {}

  /// `values` are in row-major order.
  TensorData(IntArrayRef sizes, std::vector<Scalar> values);

  IntArrayRef sizes() const { return sizes_; }
  const std::vector<Scalar>& values() const { return values_; }

 private:
  std::vector<std::int64_t> sizes_;
  std::vector<Scalar> values_;
};

/// Copies the data. Unless `options` names one, the dtype is bool, int64, the default dtype or its
/// complex counterpart, whichever comes first that holds every number.
RUSHLIGHT_API Tensor tensor(const TensorData& data, const TensorOptions& options = {});

/// Called with the address given to `from_blob` once no tensor uses it. It must not throw.
using Deleter = std::function<void(void*)>;

/// Wraps memory on the CPU (the default here) or on a CUDA device without copying it. If this
/// throws, the deleter is not called.
RUSHLIGHT_API Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides, Deleter deleter,
                               const TensorOptions& options = {});
RUSHLIGHT_API Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides,
                               const TensorOptions& options = {});
RUSHLIGHT_API Tensor from_blob(void* data, IntArrayRef sizes, Deleter deleter,
                               const TensorOptions& options = {});
RUSHLIGHT_API Tensor from_blob(void* data, IntArrayRef sizes, const TensorOptions& options = {});

}  // namespace rushlight
