#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <vector>

#include "gpu/vulkan/buffer.h"
#include "gpu/vulkan/queues.h"

namespace rushlight::gpu::vulkan {

/// A device's segments, and the copies between them and the host. The members are `Runtime`'s.
class Memory {
 public:
  Memory(const Context& context, Queues& queues);

  std::byte* acquire(std::size_t bytes);
  void release(std::byte* segment, std::size_t bytes) noexcept;
  void upload(std::byte* destination, const std::byte* host, std::size_t bytes, StreamId stream);
  void download(std::byte* host, const std::byte* source, std::size_t bytes, StreamId stream);

  Location locate(const std::byte* address);

 private:
  /// Host memory that copies pass through. The host works on one while the device has the other.
  struct Stage {
    Buffer buffer;
    Queue::Ticket last_use = 0;
  };

  /// One queue's, which are made at its first copy.
  struct Staging {
    std::mutex mutex;
    std::vector<Stage> stages;
  };

  /// The caller holds the mutex.
  std::vector<Stage>& stages_of(Staging& staging) const;

  const Context& context_;
  Queues& queues_;

  std::mutex segments_mutex_;
  std::map<const std::byte*, Buffer> segments_;
  std::uint64_t free_bytes_;

  std::array<Staging, kComputeQueues> stagings_;
};

}  // namespace rushlight::gpu::vulkan
