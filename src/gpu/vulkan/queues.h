#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include "gpu/vulkan/queue.h"

namespace rushlight::gpu::vulkan {

/// A device's queues, each made at its first use. The default stream has one to itself, and side
/// streams share the others by turns. Members with the name of a `Queue`'s do that for all.
class Queues {
 public:
  Queues(const Context& context, const ForkGuard& fork_guard);

  /// Below `kComputeQueues`.
  static std::uint32_t number_of(StreamId stream) {
    return stream == 0 ? 0 : 1 + (stream - 1U) % kSideQueues;
  }
  Queue& of(StreamId stream) { return at(number_of(stream)); }
  /// A copy engine's, where the device has them.
  Queue& for_copies(bool is_upload) { return at(kComputeQueues + (is_upload ? 0 : 1)); }

  VkPipelineLayout layout() const { return owners_[0]->layout(); }
  std::int64_t live_handles() const;

  void check_usable() const { owners_[0]->check_usable(); }
  void wait_for_all();
  bool drain() noexcept;
  void close() noexcept;

 private:
  static constexpr std::uint32_t kCount = kComputeQueues + kTransferQueues;

  Queue& at(std::uint32_t number) {
    Queue* queue = made_[number].load(std::memory_order_acquire);
    return queue != nullptr ? *queue : make(number);
  }
  Queue& make(std::uint32_t number);

  const Context& context_;
  const ForkGuard& fork_guard_;
  std::mutex making_;
  std::array<std::unique_ptr<Queue>, kCount> owners_;
  std::array<std::atomic<Queue*>, kCount> made_ = {};
};

}  // namespace rushlight::gpu::vulkan
