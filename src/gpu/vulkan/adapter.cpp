#include "gpu/vulkan/adapter.h"

#include <algorithm>
#include <array>
#include <climits>
#include <thread>
#include <vector>

#include "core/fail.h"

namespace rushlight::gpu::vulkan {
namespace {

/// Drivers that offer more keep the rest in memory, as we do.
constexpr std::uint32_t kMaxPushBytes = 256;
constexpr int kMaxGroupSize = 1024;
constexpr std::uint32_t kPreferredSubgroupSize = 32;
/// Vulkan allows subgroups of one thread. Kernels keep a value for each subgroup in shared memory,
/// which would then not fit.
constexpr std::uint32_t kLeastSubgroupSize = 4;
/// Every device with cooperative matrices has as much, and their kernels count on it.
constexpr int kSharedBytesForFragments = 48 << 10;

/// A driver's answers about one device. Those of extensions that it lacks stay zero.
struct Report {
  explicit Report(VkPhysicalDevice device);

  VkPhysicalDeviceProperties2 core{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceVulkan11Properties core11{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it.
  VkPhysicalDeviceVulkan12Properties core12{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceSubgroupSizeControlProperties subgroups{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES};
  VkPhysicalDeviceMaintenance4Properties buffers{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
  VkPhysicalDeviceShaderCoreProperties2AMD amd{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD};
  VkPhysicalDeviceExternalMemoryHostPropertiesEXT host_memory{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT};

  VkPhysicalDeviceFeatures2 features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features features11{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features features12{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceSubgroupSizeControlFeatures subgroup_features{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES};
  VkPhysicalDeviceCooperativeMatrixFeaturesNV matrix_features{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_NV};
};

Report::Report(VkPhysicalDevice device) {
  vkGetPhysicalDeviceProperties(device, &core.properties);
  if (core.properties.apiVersion < VK_API_VERSION_1_2) {
    fail<DeviceError>("{} lacks Vulkan 1.2", core.properties.deviceName);
  }
  const auto extensions =
      enumerate<VkExtensionProperties>("vkEnumerateDeviceExtensionProperties",
                                       vkEnumerateDeviceExtensionProperties, device, nullptr);
  const auto offers = [&](std::string_view name) {
    return std::ranges::any_of(extensions, [&](const VkExtensionProperties& extension) {
      return name == extension.extensionName;
    });
  };

  chain(core, core11);
  chain(core, core12);
  chain(features, features11);
  chain(features, features12);
  if (offers(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) {
    chain(core, subgroups);
    chain(features, subgroup_features);
  }
  if (offers(VK_KHR_MAINTENANCE_4_EXTENSION_NAME)) chain(core, buffers);
  if (offers(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) chain(core, nvidia);
  if (offers(VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) chain(core, amd);
  if (offers(VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME)) chain(core, host_memory);
  if (offers(VK_NV_COOPERATIVE_MATRIX_EXTENSION_NAME)) chain(features, matrix_features);
  vkGetPhysicalDeviceProperties2(device, &core);
  vkGetPhysicalDeviceFeatures2(device, &features);
}

Adapter::Kind kind_of(const Report& report) {
  switch (report.core.properties.deviceType) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return Adapter::Kind::Discrete;
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: return Adapter::Kind::Integrated;
    case VK_PHYSICAL_DEVICE_TYPE_CPU: return Adapter::Kind::Cpu;
    default: return Adapter::Kind::Other;
  }
}

std::uint32_t compute_units(const Report& report) {
  if (report.nvidia.shaderSMCount != 0) return report.nvidia.shaderSMCount;
  if (report.amd.activeComputeUnitCount != 0) return report.amd.activeComputeUnitCount;
  switch (kind_of(report)) {
    case Adapter::Kind::Discrete: return 32;
    case Adapter::Kind::Cpu: return std::max(1U, std::thread::hardware_concurrency());
    default: return 8;
  }
}

template <class... Counts>
int least(Counts... counts) {
  return static_cast<int>(
      std::min({std::uint64_t{INT_MAX}, static_cast<std::uint64_t>(counts)...}));
}

Limits limits_of(const Report& report, const Mask& mask) {
  const VkPhysicalDeviceLimits& bounds = report.core.properties.limits;
  const VkPhysicalDeviceFeatures& features = report.features.features;
  Limits limits;
  limits.float64 = mask.float64 && features.shaderFloat64 == VK_TRUE;
  limits.int64 = mask.int64 && features.shaderInt64 == VK_TRUE;
  limits.narrow_storage =
      mask.narrow_storage && report.features12.storageBuffer8BitAccess == VK_TRUE &&
      report.features11.storageBuffer16BitAccess == VK_TRUE &&
      report.features12.shaderInt8 == VK_TRUE && features.shaderInt16 == VK_TRUE;
  limits.subgroup_size = static_cast<int>(report.core11.subgroupSize);
  limits.max_group_size =
      least(bounds.maxComputeWorkGroupInvocations, bounds.maxComputeWorkGroupSize[0], kMaxGroupSize,
            mask.max_group_size);
  limits.max_shared_bytes = least(bounds.maxComputeSharedMemorySize, mask.max_shared_bytes);
  for (std::size_t axis = 0; axis < limits.max_groups.size(); ++axis) {
    limits.max_groups[axis] = least(bounds.maxComputeWorkGroupCount[axis], mask.max_groups);
  }
  // A range of push constants is made of whole words.
  limits.max_argument_bytes =
      least(bounds.maxPushConstantsSize, kMaxPushBytes, mask.max_argument_bytes) / 4 * 4;
  limits.compute_units = static_cast<int>(compute_units(report));
  return limits;
}

/// Offers shuffles only if a pipeline can demand full subgroups of one known size.
void fix_subgroups(const Report& report, Adapter& adapter) {
  const VkPhysicalDeviceSubgroupSizeControlProperties& sizes = report.subgroups;
  if ((report.core11.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT) == 0 ||
      (report.core11.subgroupSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) == 0 ||
      report.subgroup_features.computeFullSubgroups == VK_FALSE) {
    return;
  }
  const std::uint32_t size =
      std::clamp(kPreferredSubgroupSize, sizes.minSubgroupSize, sizes.maxSubgroupSize);
  if (size < kLeastSubgroupSize) return;
  if (sizes.minSubgroupSize != sizes.maxSubgroupSize) {
    const int group_size = least(adapter.limits.max_group_size,
                                 std::uint64_t{sizes.maxComputeWorkgroupSubgroups} * size);
    if (report.subgroup_features.subgroupSizeControl == VK_FALSE ||
        (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) == 0 ||
        group_size < Limits().max_group_size) {
      return;
    }
    adapter.subgroup_size_varies = true;
    adapter.limits.max_group_size = group_size;
  }
  adapter.limits.subgroup_shuffle = true;
  adapter.limits.subgroup_size = static_cast<int>(size);
}

/// Looks for the shapes of gpu/builder/fragment.h.
void find_fragments(VkPhysicalDevice device, const Report& report, Limits& limits) {
  if (report.matrix_features.cooperativeMatrix == VK_FALSE ||
      report.features12.vulkanMemoryModelDeviceScope == VK_FALSE || !limits.subgroup_shuffle ||
      limits.subgroup_size != kPreferredSubgroupSize || limits.max_group_size < kMaxGroupSize ||
      limits.max_shared_bytes < kSharedBytesForFragments) {
    return;
  }
  constexpr const char* kCall = "vkGetPhysicalDeviceCooperativeMatrixPropertiesNV";
  std::uint32_t count = 0;
  check(kCall, vkGetPhysicalDeviceCooperativeMatrixPropertiesNV(device, &count, nullptr));
  std::vector<VkCooperativeMatrixPropertiesNV> shapes(
      count,
      {.sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_NV, .scope = VK_SCOPE_DEVICE_NV});
  check(kCall, vkGetPhysicalDeviceCooperativeMatrixPropertiesNV(device, &count, shapes.data()));
  const auto offers = [&](VkComponentTypeNV factor, VkComponentTypeNV sum, std::uint32_t depth) {
    return std::ranges::any_of(shapes, [&](const VkCooperativeMatrixPropertiesNV& shape) {
      return shape.MSize == 16 && shape.NSize == 16 && shape.KSize == depth &&
             shape.AType == factor && shape.BType == factor && shape.CType == sum &&
             shape.DType == sum && shape.scope == VK_SCOPE_SUBGROUP_NV;
    });
  };
  limits.float16_fragments = report.features12.shaderFloat16 == VK_TRUE &&
                             offers(VK_COMPONENT_TYPE_FLOAT16_NV, VK_COMPONENT_TYPE_FLOAT32_NV, 16);
  // They serve only products by residues, which also need fast float64. Of the GPUs that have this
  // extension, those with 64 warps to a multiprocessor have that.
  limits.int8_fragments = limits.narrow_storage && limits.float64 &&
                          report.nvidia.shaderWarpsPerSM == 64 &&
                          offers(VK_COMPONENT_TYPE_SINT8_NV, VK_COMPONENT_TYPE_SINT32_NV, 32);
}

/// The widths that may have a mode, given whether 16, 32 and 64 bits offer it. Those that the
/// device cannot set independently must all have it, or none of them.
std::vector<std::uint32_t> widths_with(const std::array<VkBool32, 3>& offered,
                                       VkShaderFloatControlsIndependence independence) {
  auto [has16, has32, has64] = offered;
  if (independence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL) has16 = has64 = has16 & has64;
  if (independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE)
    has16 = has32 = has64 = has32 & has64;
  std::vector<std::uint32_t> widths;
  if (has16 == VK_TRUE) widths.push_back(16);
  if (has32 == VK_TRUE) widths.push_back(32);
  if (has64 == VK_TRUE) widths.push_back(64);
  return widths;
}

FloatModes float_modes_of(const VkPhysicalDeviceVulkan12Properties& offered) {
  return {.special_values = widths_with({VK_FALSE, offered.shaderSignedZeroInfNanPreserveFloat32,
                                         offered.shaderSignedZeroInfNanPreserveFloat64},
                                        VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL),
          .subnormals =
              widths_with({offered.shaderDenormPreserveFloat16, offered.shaderDenormPreserveFloat32,
                           offered.shaderDenormPreserveFloat64},
                          offered.denormBehaviorIndependence),
          .nearest_even = widths_with(
              {offered.shaderRoundingModeRTEFloat16, offered.shaderRoundingModeRTEFloat32,
               offered.shaderRoundingModeRTEFloat64},
              offered.roundingModeIndependence)};
}

/// The first that can do `wanted` and nothing of `unwanted`. If there is none, it has no queues.
QueueFamily find_family(VkPhysicalDevice device, VkQueueFlags wanted, VkQueueFlags unwanted) {
  std::uint32_t count = 0;
  vkGetPhysicalDeviceQueueFamilyProperties(device, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  vkGetPhysicalDeviceQueueFamilyProperties(device, &count, families.data());
  for (std::uint32_t index = 0; index < count; ++index) {
    const VkQueueFamilyProperties& family = families[index];
    if ((family.queueFlags & (wanted | unwanted)) == wanted)
      return {index, family.queueCount, family.timestampValidBits};
  }
  return {};
}

/// The size of the heap that tensors go to: that of the first memory type local to the device.
std::uint64_t local_heap_bytes(const VkPhysicalDeviceMemoryProperties& memory) {
  const auto* type = std::ranges::find_if(memory.memoryTypes, [](const VkMemoryType& candidate) {
    return (candidate.propertyFlags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT) != 0;
  });
  return memory.memoryHeaps[type->heapIndex].size;
}

DeviceProperties properties_of(const Report& report, const Adapter& adapter) {
  const std::uint32_t version = report.core.properties.apiVersion;
  return {.name = report.core.properties.deviceName,
          .details = text("Vulkan {}.{}, {} {}", VK_API_VERSION_MAJOR(version),
                          VK_API_VERSION_MINOR(version), report.core12.driverName,
                          report.core12.driverInfo),
          .total_memory = static_cast<std::int64_t>(local_heap_bytes(adapter.memory)),
          .has_float64 = adapter.limits.float64};
}

}  // namespace

Adapter examine(VkPhysicalDevice device, const Mask& mask) {
  const Report report(device);
  const char* name = report.core.properties.deviceName;
  if (report.features12.bufferDeviceAddress == VK_FALSE) {
    fail<DeviceError>("{} lacks buffer device addresses", name);
  }

  Adapter adapter;
  adapter.handle = device;
  adapter.kind = kind_of(report);
  adapter.limits = limits_of(report, mask);
  if (mask.subgroup_shuffle) fix_subgroups(report, adapter);
  find_fragments(device, report, adapter.limits);
  adapter.float_modes = float_modes_of(report.core12);
  adapter.fork_must_skip_exit = report.core12.driverID == VK_DRIVER_ID_NVIDIA_PROPRIETARY;
  adapter.compute = find_family(device, VK_QUEUE_COMPUTE_BIT, 0);
  if (adapter.compute.queues == 0) fail<DeviceError>("{} has no compute queue", name);
  adapter.transfer =
      find_family(device, VK_QUEUE_TRANSFER_BIT, VK_QUEUE_COMPUTE_BIT | VK_QUEUE_GRAPHICS_BIT);
  adapter.nanoseconds_per_tick = report.core.properties.limits.timestampPeriod;
  if (mask.host_import)
    adapter.host_import_alignment = report.host_memory.minImportedHostPointerAlignment;
  vkGetPhysicalDeviceMemoryProperties(device, &adapter.memory);
  adapter.properties = properties_of(report, adapter);
  adapter.max_allocations =
      least(report.core.properties.limits.maxMemoryAllocationCount, mask.max_allocations);
  adapter.max_buffer_bytes = std::min(report.core11.maxMemoryAllocationSize, mask.max_buffer_bytes);
  if (report.buffers.maxBufferSize != 0) {
    adapter.max_buffer_bytes = std::min(adapter.max_buffer_bytes, report.buffers.maxBufferSize);
  }
  return adapter;
}

}  // namespace rushlight::gpu::vulkan
