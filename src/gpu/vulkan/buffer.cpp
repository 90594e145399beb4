#include "gpu/vulkan/buffer.h"

#include <array>
#include <bit>

#include "core/caching_allocator.h"
#include "core/fail.h"

namespace rushlight::gpu::vulkan {
namespace {

constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags kMappable =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;

/// The properties wanted, and those that will do, which Vulkan promises of some memory type.
std::array<VkMemoryPropertyFlags, 2> properties_for(Placement placement) {
  switch (placement) {
    case Placement::Device: return {kLocal, kLocal};
    case Placement::Inbox: return {kMappable | kLocal, kMappable};
    case Placement::Host: break;
  }
  return {kMappable | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, kMappable};
}

/// Drivers list memory types so that the first one with the properties is the best.
std::uint32_t first_type_with(VkMemoryPropertyFlags wanted, std::uint32_t allowed,
                              const VkPhysicalDeviceMemoryProperties& memory) {
  std::uint32_t type = 0;
  while (
      type < memory.memoryTypeCount &&
      ((allowed >> type & 1) == 0 || (memory.memoryTypes[type].propertyFlags & wanted) != wanted)) {
    ++type;
  }
  return type;
}

OwnedMemory allocate_memory(const Context& context, const VkMemoryRequirements& needs,
                            Placement placement) {
  const VkPhysicalDeviceMemoryProperties& memory = context.adapter().memory;
  const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                        .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  const auto allocate = [&](std::uint32_t type) {
    return context.allocate({.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                             .pNext = &flags,
                             .allocationSize = needs.size,
                             .memoryTypeIndex = type});
  };
  const auto [wanted, enough] = properties_for(placement);
  const std::uint32_t best = first_type_with(wanted, needs.memoryTypeBits, memory);
  const std::uint32_t plain = first_type_with(enough, needs.memoryTypeBits, memory);
  if (plain == memory.memoryTypeCount)
    fail<DeviceError>("{} has no type of memory for a buffer", context.adapter().properties.name);
  if (best == plain || best == memory.memoryTypeCount) return allocate(plain);
  try {
    return allocate(best);
  } catch (const OutOfMemoryError&) {
    return allocate(plain);
  }
}

std::size_t bytes_to_alignment(const std::byte* address) {
  return -std::bit_cast<std::uintptr_t>(address) % CachingAllocator::kAlignment;
}

constexpr VkBufferUsageFlags kCopies =
    VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;

constexpr auto kHandle = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT;

/// The extension alone does not promise it.
bool imports_buffers(const Adapter& adapter) {
  const VkPhysicalDeviceExternalBufferInfo query{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_BUFFER_INFO,
      .usage = kCopies,
      .handleType = kHandle};
  VkExternalBufferProperties answer{VK_STRUCTURE_TYPE_EXTERNAL_BUFFER_PROPERTIES};
  vkGetPhysicalDeviceExternalBufferProperties(adapter.handle, &query, &answer);
  return (answer.externalMemoryProperties.externalMemoryFeatures &
          VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT) != 0;
}

Owned<VkBuffer> make_buffer(const Context& context, std::size_t bytes, VkBufferUsageFlags usage,
                            const void* extension) {
  const Adapter& adapter = context.adapter();
  if (bytes > adapter.max_buffer_bytes)
    fail<OutOfMemoryError>("a buffer of {} bytes exceeds {}", bytes, adapter.max_buffer_bytes);
  VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                          .pNext = extension,
                          .size = bytes,
                          .usage = usage};
  const std::array families = {adapter.compute.index, adapter.transfer.index};
  if (adapter.transfer.queues > 0) {
    info.sharingMode = VK_SHARING_MODE_CONCURRENT;
    info.queueFamilyIndexCount = families.size();
    info.pQueueFamilyIndices = families.data();
  }
  return context.create("vkCreateBuffer", context.vkCreateBuffer, context.vkDestroyBuffer, info);
}

}  // namespace

Buffer::Buffer(const Context& context, std::span<std::byte> host) : host_(host.data()) {
  const Adapter& adapter = context.adapter();
  const std::uint64_t alignment = adapter.host_import_alignment;
  if (alignment == 0 || (std::bit_cast<std::uintptr_t>(host_) | host.size()) % alignment != 0 ||
      !imports_buffers(adapter))
    fail<DeviceError>("{} cannot import this host memory", adapter.properties.name);

  VkDevice device = context.device();
  const VkExternalMemoryBufferCreateInfo external{
      .sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, .handleTypes = kHandle};
  buffer_ = make_buffer(context, host.size(), kCopies, &external);
  VkMemoryRequirements needs{};
  context.vkGetBufferMemoryRequirements(device, buffer_.get(), &needs);
  VkMemoryHostPointerPropertiesEXT offered{VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
  check("vkGetMemoryHostPointerPropertiesEXT",
        context.vkGetMemoryHostPointerPropertiesEXT(device, kHandle, host_, &offered));
  const VkImportMemoryHostPointerInfoEXT import{
      .sType = VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
      .handleType = kHandle,
      .pHostPointer = host_};
  const VkMemoryAllocateInfo info{
      .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
      .pNext = &import,
      .allocationSize = host.size(),
      .memoryTypeIndex = first_type_with(kMappable, needs.memoryTypeBits & offered.memoryTypeBits,
                                         adapter.memory)};
  if (info.memoryTypeIndex == adapter.memory.memoryTypeCount || needs.size > host.size())
    fail<DeviceError>("{} has no coherent type for host memory", adapter.properties.name);
  memory_ = context.allocate(info);
  check("vkBindBufferMemory", context.vkBindBufferMemory(device, buffer_.get(), memory_.get(), 0));
}

Buffer::Buffer(const Context& context, std::size_t bytes, Placement placement) {
  // GPUs align allocations to pages, where padding would waste a whole one.
  allocate(context, bytes, placement);
  if (bytes_to_alignment(address_) == 0) return;
  buffer_.reset();
  memory_.reset();
  allocate(context, bytes + CachingAllocator::kAlignment, placement);
  padding_ = bytes_to_alignment(address_);
}

void Buffer::allocate(const Context& context, std::size_t bytes, Placement placement) {
  VkDevice device = context.device();
  buffer_ = make_buffer(
      context, bytes,
      kCopies | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT,
      nullptr);
  VkMemoryRequirements needs{};
  context.vkGetBufferMemoryRequirements(device, buffer_.get(), &needs);
  memory_ = allocate_memory(context, needs, placement);
  check("vkBindBufferMemory", context.vkBindBufferMemory(device, buffer_.get(), memory_.get(), 0));

  const VkBufferDeviceAddressInfo query{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                        .buffer = buffer_.get()};
  address_ = std::bit_cast<std::byte*>(context.vkGetBufferDeviceAddress(device, &query));
  if (placement == Placement::Device) return;
  void* mapping = nullptr;
  check("vkMapMemory", context.vkMapMemory(device, memory_.get(), 0, VK_WHOLE_SIZE, 0, &mapping));
  host_ = static_cast<std::byte*>(mapping);
}

}  // namespace rushlight::gpu::vulkan
