#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <type_traits>

#include "gpu/vulkan/adapter.h"
#include "gpu/vulkan/api.h"

namespace rushlight::gpu::vulkan {

/// Destroys an object of a device.
template <class Handle>
struct Destroy {
  using Function = void(VKAPI_PTR*)(VkDevice, Handle, const VkAllocationCallbacks*);

  void operator()(Handle handle) const noexcept { function(device, handle, nullptr); }

  VkDevice device = VK_NULL_HANDLE;
  Function function = nullptr;
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<Handle>>;

class Context;

struct FreeMemory {
  void operator()(VkDeviceMemory memory) const noexcept;

  const Context* context = nullptr;
};

using OwnedMemory = std::unique_ptr<std::remove_pointer_t<VkDeviceMemory>, FreeMemory>;

/// One of the driver's queues, which takes submissions from one thread at a time.
struct DriverQueue {
  VkQueue handle = VK_NULL_HANDLE;
  std::mutex mutex;
};

/// The most that are opened: for the default stream, for side streams, and for copies up and down.
inline constexpr std::uint32_t kSideQueues = 4;
inline constexpr std::uint32_t kComputeQueues = 1 + kSideQueues;
inline constexpr std::uint32_t kTransferQueues = 2;

/// An open device and its functions. Only the features in the adapter's limits are turned on.
class Context : public VolkDeviceTable {
 public:
  explicit Context(const Adapter& adapter);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() { vkDestroyDevice(device_, nullptr); }

  const Adapter& adapter() const { return adapter_; }
  VkDevice device() const { return device_; }
  /// Where the family has too few, the later numbers share those after its first, or else that one.
  DriverQueue& queue(const QueueFamily& family, std::uint32_t number) const;

  template <class Handle>
  Owned<Handle> own(Handle handle, typename Destroy<Handle>::Function destroy) const {
    return {handle, {device_, destroy}};
  }

  /// Calls a function like `vkCreateSemaphore`, and owns what it makes.
  template <class Info, class Handle>
  Owned<Handle> create(const char* call,
                       VkResult(VKAPI_PTR* make)(VkDevice, const Info*,
                                                 const VkAllocationCallbacks*, Handle*),
                       typename Destroy<Handle>::Function destroy,
                       const std::type_identity_t<Info>& info) const {
    Handle handle = VK_NULL_HANDLE;
    check(call, make(device_, &info, nullptr, &handle));
    return own(handle, destroy);
  }

  /// Throws an `OutOfMemoryError` also beyond the limits on count and size, which a driver need not
  /// check.
  OwnedMemory allocate(const VkMemoryAllocateInfo& info) const;

 private:
  friend FreeMemory;

  const Adapter& adapter_;
  VkDevice device_ = VK_NULL_HANDLE;
  mutable std::atomic<int> allocations_ = 0;
  mutable std::deque<DriverQueue> compute_queues_;
  mutable std::deque<DriverQueue> transfer_queues_;
};

}  // namespace rushlight::gpu::vulkan
