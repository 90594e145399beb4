#pragma once

// For kernels that compute in `T`, which is float or double, whatever their tensors' dtypes.

#include <span>
#include <type_traits>
#include <vector>

#include "gpu/kernels/elements.h"

namespace rushlight::gpu {

/// Arguments: a real number in either compute dtype.
class RealArgument {
 public:
  RealArgument() = default;
  RealArgument(double value) : as_float_(static_cast<float>(value)), as_double_(value) {}

  template <class T>
  Value<T> get() const {
    if constexpr (std::is_same_v<T, float>) {
      return as_float_();
    } else {
      return as_double_();
    }
  }

 private:
  Argument<float> as_float_;
  Argument<double> as_double_;
};

template <class T>
using Reals = std::vector<Value<T>>;

template <class T>
Reals<T> load_reals(ScalarType dtype, const ElementPointer& start, int count) {
  Reals<T> reals;
  for (const Words& bits : start.load_run(count)) {
    reals.push_back(std::get<Value<T>>(convert(decode(dtype, bits), dtype_of<T>)));
  }
  return reals;
}

template <class T>
void store_reals(ScalarType dtype, const ElementPointer& start, std::span<const Value<T>> reals) {
  std::vector<Words> elements;
  for (const Value<T>& real : reals) elements.push_back(encode(dtype, real));
  start.store_run(elements);
}

}  // namespace rushlight::gpu
