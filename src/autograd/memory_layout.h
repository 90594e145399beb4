#pragma once

#include <cstdint>

#include "core/small_vector.h"
#include "rushlight/tensor.h"

namespace rushlight::autograd {

/// Where a tensor's elements lie in its storage, and how they are read.
struct MemoryLayout {
  explicit MemoryLayout(const Tensor& tensor)
      : sizes(tensor.sizes()),
        strides(tensor.strides()),
        offset(tensor.storage_offset()),
        dtype(tensor.dtype()),
        conj(tensor.is_conj()),
        neg(tensor.is_neg()) {}

  DimVector sizes;
  DimVector strides;
  std::int64_t offset;
  ScalarType dtype;
  bool conj;
  bool neg;
};

}  // namespace rushlight::autograd
