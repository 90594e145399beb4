#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "gpu/vulkan/context.h"

namespace rushlight::gpu::vulkan {

/// What a buffer's memory has to be good at.
enum class Placement : std::uint8_t {
  /// Kernels read and write it; the host cannot reach it.
  Device,
  /// The host writes it and kernels read it, so it is on the device if the host can map that.
  Inbox,
  /// The host reads and writes it.
  Host,
};

/// A place in a buffer, as copies name it.
struct Location {
  VkBuffer buffer = VK_NULL_HANDLE;
  VkDeviceSize offset = 0;
};

/// A buffer with its own allocation, whose device address is a multiple of
/// `CachingAllocator::kAlignment`. Memory that the host can reach is mapped and coherent.
class Buffer {
 public:
  /// Throws an `OutOfMemoryError` if the driver refuses.
  Buffer(const Context& context, std::size_t bytes, Placement placement);
  /// On host memory that outlives it, for copies alone. Throws an `Error` if the driver refuses.
  Buffer(const Context& context, std::span<std::byte> host);

  std::byte* address() const { return address_ + padding_; }
  std::byte* host() const { return host_ + padding_; }
  Location at(std::size_t offset) const { return {buffer_.get(), padding_ + offset}; }

 private:
  void allocate(const Context& context, std::size_t bytes, Placement placement);

  OwnedMemory memory_;
  Owned<VkBuffer> buffer_;
  std::byte* address_ = nullptr;
  std::byte* host_ = nullptr;
  /// The bytes before the first aligned address.
  std::size_t padding_ = 0;
};

}  // namespace rushlight::gpu::vulkan
