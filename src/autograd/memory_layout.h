#pragma once

#include <cstdint>

#include "core/small_vector.h"
#include "rushlight/tensor.h"

namespace rushlight::autograd {

/// Where a tensor's elements lie in its storage, and how they are read. Of a sparse tensor it
/// has the sizes and the dtype.
struct MemoryLayout {
  explicit MemoryLayout(const Tensor& tensor)
      : sizes(tensor.sizes()),
        strides(tensor.layout() == kStrided ? tensor.strides() : IntArrayRef()),
        offset(tensor.layout() == kStrided ? tensor.storage_offset() : 0),
        dtype(tensor.dtype()),
        conj(tensor.is_conj()),
        neg(tensor.is_neg()),
        is_strided(tensor.layout() == kStrided) {}

  DimVector sizes;
  DimVector strides;
  std::int64_t offset;
  ScalarType dtype;
  bool conj;
  bool neg;
  bool is_strided;
};

}  // namespace rushlight::autograd
