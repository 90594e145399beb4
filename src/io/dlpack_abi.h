#pragma once

// The memory layout and the constants of DLPack 1.0, from its specification
// (https://dmlc.github.io/dlpack/latest/c_api.html). Each struct stands for DLPack's of the same
// name with the prefix DL.

#include <cstdint>

#include "rushlight/dlpack.h"

namespace rushlight::dlpack {

inline constexpr std::int32_t kCpuDevice = 1;
inline constexpr std::int32_t kCudaDevice = 2;
/// Page-locked host memory.
inline constexpr std::int32_t kCudaHostDevice = 3;
inline constexpr std::int32_t kVulkanDevice = 7;
inline constexpr std::int32_t kRocmHostDevice = 11;
inline constexpr std::int32_t kCudaManagedDevice = 13;

enum class TypeCode : std::uint8_t {
  Int = 0,
  UInt = 1,
  Float = 2,
  BFloat = 4,
  Complex = 5,
  Bool = 6
};

inline constexpr std::uint64_t kReadOnlyFlag = 1;
inline constexpr std::uint64_t kIsCopiedFlag = 2;

struct DataType {
  TypeCode code;
  std::uint8_t bits;
  std::uint16_t lanes;

  friend bool operator==(DataType, DataType) = default;
};

struct Tensor {
  void* data;
  DLPackDevice device;
  std::int32_t ndim;
  DataType dtype;
  const std::int64_t* shape;
  /// In elements. Null stands for row-major order.
  const std::int64_t* strides;
  std::uint64_t byte_offset;
};

struct ManagedTensor {
  Tensor dl_tensor;
  void* manager_ctx;
  void (*deleter)(ManagedTensor* self);
};

/// Under another major version, only the first four fields mean the same.
struct ManagedTensorVersioned {
  std::uint32_t major_version;
  std::uint32_t minor_version;
  void* manager_ctx;
  void (*deleter)(ManagedTensorVersioned* self);
  std::uint64_t flags;
  Tensor dl_tensor;
};

}  // namespace rushlight::dlpack
