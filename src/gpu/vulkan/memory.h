#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>

#include "gpu/vulkan/buffer.h"
#include "gpu/vulkan/queue.h"

namespace rushlight::gpu::vulkan {

/// A device's segments, and the copies between them and the host. The members are `Runtime`'s.
class Memory {
 public:
  Memory(const Context& context, Queue& queue);

  std::byte* acquire(std::size_t bytes);
  void release(std::byte* segment, std::size_t bytes) noexcept;
  void upload(std::byte* destination, const std::byte* host, std::size_t bytes);
  void download(std::byte* host, const std::byte* source, std::size_t bytes);

 private:
  /// Host memory that copies pass through. The host works on one while the device has the other.
  struct Stage {
    Buffer buffer;
    Queue::Ticket last_use = 0;
  };

  Location locate(const std::byte* address);

  const Context& context_;
  Queue& queue_;

  std::mutex segments_mutex_;
  std::map<const std::byte*, Buffer> segments_;
  std::uint64_t free_bytes_;

  std::mutex stages_mutex_;
  std::array<Stage, 2> stages_;
};

}  // namespace rushlight::gpu::vulkan
