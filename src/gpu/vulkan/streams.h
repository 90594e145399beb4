#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <vector>

#include "core/stream_control.h"
#include "gpu/vulkan/memory.h"
#include "gpu/vulkan/queues.h"

namespace rushlight::gpu::vulkan {

/// The timestamps of one queue. Since that runs in order, one can be used again while it is queued.
class TimestampPool {
 public:
  struct Timestamp {
    VkQueryPool pool;
    std::uint32_t query;
  };

  Timestamp take(const Context& context);
  void give_back(Timestamp timestamp) noexcept;
  std::int64_t taken() const;

 private:
  static constexpr std::uint32_t kPerPool = 256;

  mutable std::mutex mutex_;
  std::vector<Owned<VkQueryPool>> pools_;
  std::vector<Timestamp> idle_;
};

/// A marker is a batch each of some queues, and host memory is mapped by importing it as a buffer.
class VulkanStreams final : public StreamControl {
 public:
  VulkanStreams(const Context& context, Queues& queues, Memory& memory)
      : context_(context), queues_(queues), memory_(memory) {}

  std::shared_ptr<Marker> mark(StreamId stream, bool timed) override;
  void queue_wait(StreamId stream, const Marker& marker) override;
  bool is_idle(StreamId stream) override;
  void wait(StreamId stream) override;
  std::unique_ptr<HostMapping> map_host(std::byte* host, std::size_t bytes) override;

  std::int64_t live_handles() const;

 private:
  const Context& context_;
  Queues& queues_;
  Memory& memory_;
  std::array<TimestampPool, kComputeQueues> timestamps_;
};

}  // namespace rushlight::gpu::vulkan
