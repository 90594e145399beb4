#pragma once

// Vulkan's declarations, and the checking of its results.

#include <volk.h>

#include <cstdint>
#include <string>
#include <vector>

namespace rushlight::gpu::vulkan {

/// For instance "the device is out of memory".
std::string describe(VkResult result);

/// Throws an `OutOfMemoryError` or a `DeviceError`.
[[noreturn]] void fail_call(const char* call, VkResult result);

inline void check(const char* call, VkResult result) {
  if (result < VK_SUCCESS) fail_call(call, result);
}

/// All that a function like `vkEnumeratePhysicalDevices` lists, given its first arguments.
template <class Item, class Function, class... Args>
std::vector<Item> enumerate(const char* call, Function function, Args... arguments) {
  std::uint32_t count = 0;
  check(call, function(arguments..., &count, nullptr));
  std::vector<Item> items(count);
  check(call, function(arguments..., &count, items.data()));
  items.resize(count);
  return items;
}

/// Puts a structure in another's `pNext` chain.
template <class Head, class Link>
void chain(Head& head, Link& link) {
  link.pNext = const_cast<void*>(head.pNext);
  head.pNext = &link;
}

}  // namespace rushlight::gpu::vulkan
