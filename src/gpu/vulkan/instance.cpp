#include "gpu/vulkan/instance.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <mutex>
#include <string>
#include <string_view>

#include "core/fail.h"
#include "gpu/census.h"

namespace rushlight::gpu::vulkan {
namespace {

constexpr const char* kValidationLayer = "VK_LAYER_KHRONOS_validation";
constexpr const char* kDriverAdvice =
    "install your GPU's Vulkan driver, or mesa-vulkan-drivers for one that runs on the CPU";

/// What the validation layer says, from any thread, until a wait raises it.
class ValidationLog {
 public:
  static ValidationLog& get() {
    static auto& log = *new ValidationLog;  // The layer may speak during exit.
    return log;
  }

  void add(const std::string& message) {
    const std::lock_guard lock(mutex_);
    if (count_++ == 0) first_ = message;
  }

  void raise() {
    if (count_.load(std::memory_order_relaxed) == 0) return;
    const std::lock_guard lock(mutex_);
    const int count = count_.exchange(0);
    if (count == 0) return;
    fail<DeviceError>("Vulkan's validation layer gave {} message(s), beginning with: {}", count,
                      first_);
  }

 private:
  std::mutex mutex_;
  std::atomic<int> count_ = 0;
  std::string first_;
};

VKAPI_ATTR VkBool32 VKAPI_CALL on_message(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                                          VkDebugUtilsMessageTypeFlagsEXT /*type*/,
                                          const VkDebugUtilsMessengerCallbackDataEXT* data,
                                          void* /*user*/) noexcept {
  // Newer layers leave the rule's name out of the message.
  const std::string message =
      text("{}: {}", data->pMessageIdName != nullptr ? data->pMessageIdName : "", data->pMessage);
  std::fprintf(stderr, "Vulkan validation: %s\n", message.c_str());
  ValidationLog::get().add(message);
  return VK_FALSE;
}

VkInstance create_instance(VkInstanceCreateInfo info) {
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pEngineName = "rushlight",
                                      .apiVersion = VK_API_VERSION_1_2};
  info.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO;
  info.pApplicationInfo = &application;
  VkInstance handle = VK_NULL_HANDLE;
  const VkResult result = vkCreateInstance(&info, nullptr, &handle);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) {
    fail<DeviceError>("no Vulkan driver was found; {}", kDriverAdvice);
  }
  check("vkCreateInstance", result);
  volkLoadInstanceOnly(handle);
  return handle;
}

VkInstance create_validated_instance() {
  const auto layers = enumerate<VkLayerProperties>("vkEnumerateInstanceLayerProperties",
                                                   vkEnumerateInstanceLayerProperties);
  if (std::ranges::none_of(layers, [](const VkLayerProperties& layer) {
        return std::string_view(layer.layerName) == kValidationLayer;
      })) {
    fail<DeviceError>(
        "RUSHLIGHT_VULKAN_VALIDATE is set, but Vulkan's validation layer was not found; install "
        "vulkan-validationlayers");
  }

  const VkDebugUtilsMessengerCreateInfoEXT listener{
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                         VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT |
                     VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
      .pfnUserCallback = on_message};
  const auto synchronisation = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  // A listener in this chain hears only of the instance's creation.
  const VkValidationFeaturesEXT features{.sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
                                         .pNext = &listener,
                                         .enabledValidationFeatureCount = 1,
                                         .pEnabledValidationFeatures = &synchronisation};
  const std::array extensions = {VK_EXT_DEBUG_UTILS_EXTENSION_NAME,
                                 VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME};
  VkInstance handle = create_instance({.pNext = &features,
                                       .enabledLayerCount = 1,
                                       .ppEnabledLayerNames = &kValidationLayer,
                                       .enabledExtensionCount = extensions.size(),
                                       .ppEnabledExtensionNames = extensions.data()});

  VkDebugUtilsMessengerEXT messenger = VK_NULL_HANDLE;  // Lives as long as the instance.
  check("vkCreateDebugUtilsMessengerEXT",
        vkCreateDebugUtilsMessengerEXT(handle, &listener, nullptr, &messenger));
  return handle;
}

VkInstance open_loader() {
  if (volkInitialize() != VK_SUCCESS) {
    fail<DeviceError>(
        "the Vulkan loader, libvulkan.so.1, was not found; install libvulkan1, and {}",
        kDriverAdvice);
  }
  if (volkGetInstanceVersion() < VK_API_VERSION_1_2) {
    fail<DeviceError>("the Vulkan loader is older than Vulkan 1.2; install a newer libvulkan1");
  }
  const std::string_view validate = environment("RUSHLIGHT_VULKAN_VALIDATE");
  return validate.empty() || validate == "0" ? create_instance({}) : create_validated_instance();
}

std::vector<VkPhysicalDevice> list_devices(VkInstance handle) {
  try {
    return enumerate<VkPhysicalDevice>("vkEnumeratePhysicalDevices", vkEnumeratePhysicalDevices,
                                       handle);
  } catch (const DeviceError&) {
    return {};  // The loader fails this call if none of its drivers has a device.
  }
}

std::vector<Adapter> find_adapters() {
  const Mask mask = Mask::parse(environment("RUSHLIGHT_VULKAN_MASK"));
  std::vector<Adapter> adapters;
  std::string refusals;
  for (VkPhysicalDevice device : list_devices(open_loader())) {
    try {
      adapters.push_back(examine(device, mask));
    } catch (const DeviceError& refusal) {
      refusals += text(" ({})", refusal.what());
    }
  }
  if (adapters.empty()) {
    fail<DeviceError>("no usable Vulkan device was found{}; {}", refusals, kDriverAdvice);
  }
  if (std::ranges::any_of(adapters, &Adapter::fork_must_skip_exit)) skip_exit_handlers_in_forks();
  std::ranges::stable_sort(adapters, {}, &Adapter::kind);
  if (adapters.size() > kMaxDevices) adapters.resize(kMaxDevices);
  return adapters;
}

Instance open_instance() {
  Instance found;
  found.census = take_census([&] {
    found.adapters = find_adapters();
    return static_cast<int>(found.adapters.size());
  });
  return found;
}

}  // namespace

const Instance& instance() {
  static const auto& only = *new Instance(open_instance());
  return only;
}

void raise_validation_messages() { ValidationLog::get().raise(); }

}  // namespace rushlight::gpu::vulkan
