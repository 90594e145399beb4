#pragma once

// Gradients between tensors that share memory, worked out from where their elements lie. This
// serves any chain of views, so none has to be remembered.

#include "autograd/graph.h"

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

/// The history of `view` as a part of `base`.
Edge record_view(const Tensor& view, const Tensor& base, Edge base_edge);

/// The history of `base` after its `view` was overwritten by the values of `written`.
Edge record_write_through_view(const Tensor& view, const Tensor& base, Edge old_base, Edge written);

}  // namespace rushlight::autograd
