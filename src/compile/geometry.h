#pragma once

#include <cstdint>

#include "core/small_vector.h"
#include "core/storage.h"
#include "rushlight/tensor.h"

namespace rushlight::tracing {

/// All of a strided tensor but where it lies.
struct Geometry {
  explicit Geometry(const Tensor& tensor);

  bool describes(const Tensor& tensor) const;
  /// From its first element to the end of its last.
  std::int64_t bytes() const;
  /// Such a tensor, that many bytes into the storage.
  Tensor on(StorageRef storage, std::int64_t offset) const;

  Device device;
  ScalarType dtype;
  bool conj;
  bool neg;
  DimVector sizes;
  DimVector strides;
};

/// How many bytes into its storage a tensor starts.
inline std::int64_t byte_offset(const Tensor& tensor) {
  return tensor.storage_offset() * tensor.element_size();
}

}  // namespace rushlight::tracing
