#pragma once

// Sharing memory with other libraries through DLPack (https://dmlc.github.io/dlpack).

#include <cstdint>

#include "rushlight/device.h"
#include "rushlight/export.h"
#include "rushlight/tensor.h"

// DLPack's own types. They are only named here, so any version of its header may be included too.
struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace rushlight {

/// The version of DLPack that exports declare. Imports take any with the same major number.
inline constexpr std::uint32_t kDLPackMajorVersion = 1;
inline constexpr std::uint32_t kDLPackMinorVersion = 0;

/// Shares a CPU or CUDA tensor's memory until the result's deleter is called. `is_copy` tells the
/// consumer that nobody else uses that memory. Throws a `BufferError` for other devices, and for a
/// lazy conjugate or negative view, which DLPack cannot describe.
RUSHLIGHT_API DLManagedTensorVersioned* toDLPackVersioned(const Tensor& tensor,
                                                          bool is_copy = false);
/// The form from before DLPack 1.0. It also refuses read-only memory, which it cannot mark as such.
RUSHLIGHT_API DLManagedTensor* toDLPack(const Tensor& tensor);

/// A tensor on another library's memory, which calls the deleter once it is no longer used. If this
/// throws, `source` still belongs to the caller. On CUDA, the work that fills the memory must come
/// before the current stream's.
RUSHLIGHT_API Tensor fromDLPackVersioned(DLManagedTensorVersioned* source);
RUSHLIGHT_API Tensor fromDLPack(DLManagedTensor* source);

/// Calls the deleter of an export that nobody has taken.
RUSHLIGHT_API void deleteDLPack(DLManagedTensorVersioned* unused) noexcept;
RUSHLIGHT_API void deleteDLPack(DLManagedTensor* unused) noexcept;

/// DLPack's `DLDevice`.
struct DLPackDevice {
  std::int32_t type;
  std::int32_t index;
};

/// These throw a `BufferError` for a device that the other side does not have.
RUSHLIGHT_API DLPackDevice toDLPackDevice(Device device);
RUSHLIGHT_API Device fromDLPackDevice(DLPackDevice device);

/// The number by which DLPack and `__cuda_array_interface__` name CUDA's legacy default stream.
inline constexpr std::intptr_t kLegacyDefaultStream = 1;

/// Makes a consumer's CUDA stream wait for the work in the current one, and keeps the tensor's
/// memory from being reused while the consumer's work may need it. `stream` is a `cudaStream_t`, 1
/// for the legacy default stream, or 2 for the per-thread one.
RUSHLIGHT_API void share_with_stream(const Tensor& tensor, std::intptr_t stream);

}  // namespace rushlight
