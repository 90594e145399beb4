#pragma once

#include <array>

#include "core/shapes.h"
#include "core/tensors.h"
#include "rushlight/tensor.h"

namespace rushlight::ops {

/// What a meta function decides about one result. Its kernel gets a tensor that is exactly this,
/// has no lazy flag and overlaps no input, whatever the caller gave as `out`.
struct TensorSpec {
  /// A contiguous result.
  TensorSpec(IntArrayRef shape, ScalarType element_type, Device place)
      : TensorSpec(shape, contiguous_strides(shape), element_type, place) {}
  TensorSpec(IntArrayRef shape, IntArrayRef steps, ScalarType element_type, Device place)
      : sizes(shape), strides(steps), dtype(element_type), device(place) {}

  DimVector sizes;
  DimVector strides;
  ScalarType dtype;
  Device device;
  /// Whether an `out` of another dtype is accepted where `can_cast` allows.
  bool converts = false;
  /// Whether the kernel can write a given tensor with other strides than these.
  bool takes_any_strides = false;
  /// Whether the kernel may throw midway, so that an `out` must get the result only afterwards.
  bool may_fail = false;
};

inline Tensor allocate(const TensorSpec& spec) {
  return allocate_tensor(spec.sizes, spec.strides, spec.dtype, spec.device);
}

inline bool needs_kernel(const Tensor& result) { return result.numel() > 0 && !result.is_meta(); }

}  // namespace rushlight::ops
