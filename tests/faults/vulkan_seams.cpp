// Stands between the library and glslang, and takes over entries in a device's table of functions.

#include <glslang/Include/glslang_c_interface.h>
#include <volk.h>

#include <mutex>

#include "faults/injection.h"

namespace rushlight::faults {
namespace {

using Table = VolkDeviceTable;

/// `Seam::call(real, arguments...)` takes the place of the entry.
template <auto kEntry, class Seam, class Result, class... Args>
void take_over(Result(VKAPI_PTR*& entry)(Args...)) {
  static Result(VKAPI_PTR * real)(Args...);
  real = entry;
  entry = [](Args... arguments) { return Seam::call(real, arguments...); };
}

template <class Seam, auto... kEntries>
void take_over(Table& table) {
  (take_over<kEntries, Seam>(table.*kEntries), ...);
}

template <Requests kKind, VkResult kError, int kObjects>
struct Refusing {
  static VkResult call(auto& real, auto... arguments) {
    if (is_refused(kKind, origin_of(real))) return kError;
    const VkResult result = real(arguments...);
    if (result == VK_SUCCESS) holdings.driver_objects += kObjects;
    return result;
  }
};

struct Loading {
  static VkResult call(auto& real, auto... arguments) {
    const VkResult result =
        Refusing<kCompilation, VK_ERROR_OUT_OF_DEVICE_MEMORY, 1>::call(real, arguments...);
    if (result == VK_SUCCESS) ++live_kernels;
    return result;
  }
};

struct Destroying {
  static void call(auto& real, auto... arguments) {
    --holdings.driver_objects;
    real(arguments...);
  }
};

struct Unloading {
  static void call(auto& real, auto... arguments) {
    --live_kernels;
    Destroying::call(real, arguments...);
  }
};

struct Losing {
  /// The caller holds the lock.
  static bool is_lost_by(const void* origin) {
    if (!is_lost && is_refused(kDeviceWork, origin)) {
      // A lost device runs nothing, so its memory may be freed at once.
      wait_until_idle(device);
      is_lost = true;
    }
    return is_lost;
  }

  static VkResult call(auto& real, auto handle, auto... arguments) {
    std::unique_lock lock(mutex);
    if (is_lost_by(origin_of(real))) return VK_ERROR_DEVICE_LOST;
    // No submission may run beside that wait.
    if (!std::is_same_v<decltype(handle), VkQueue>) lock.unlock();
    return real(handle, arguments...);
  }

  static inline std::mutex mutex;
  static inline bool is_lost = false;
  static inline VkDevice device;
  static inline PFN_vkDeviceWaitIdle wait_until_idle;
};

void take_over_all(Table& table, VkDevice device) {
  constexpr VkResult kNoMemory = VK_ERROR_OUT_OF_DEVICE_MEMORY;
  take_over<Refusing<kSegment, kNoMemory, 1>, &Table::vkAllocateMemory, &Table::vkCreateBuffer,
            &Table::vkCreateCommandPool, &Table::vkCreateSemaphore, &Table::vkCreatePipelineLayout,
            &Table::vkCreateQueryPool>(table);
  take_over<Refusing<kSegment, kNoMemory, 0>, &Table::vkBindBufferMemory, &Table::vkMapMemory,
            &Table::vkAllocateCommandBuffers>(table);
  take_over<Refusing<kCompilation, VK_ERROR_OUT_OF_HOST_MEMORY, 1>, &Table::vkCreateShaderModule>(
      table);
  take_over<Loading, &Table::vkCreateComputePipelines>(table);
  take_over<Destroying, &Table::vkFreeMemory, &Table::vkDestroyBuffer, &Table::vkDestroyCommandPool,
            &Table::vkDestroySemaphore, &Table::vkDestroyPipelineLayout, &Table::vkDestroyQueryPool,
            &Table::vkDestroyShaderModule>(table);
  take_over<Unloading, &Table::vkDestroyPipeline>(table);
  Losing::device = device;
  Losing::wait_until_idle = table.vkDeviceWaitIdle;
  take_over<Losing, &Table::vkQueueSubmit, &Table::vkWaitSemaphores,
            &Table::vkGetSemaphoreCounterValue>(table);
}

}  // namespace
}  // namespace rushlight::faults

using namespace rushlight::faults;

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

decltype(volkLoadDeviceTable) __real_volkLoadDeviceTable;
void __wrap_volkLoadDeviceTable(VolkDeviceTable* table, VkDevice device) {
  __real_volkLoadDeviceTable(table, device);
  take_over_all(*table, device);
}

// glslang is built without exceptions, so it gets all the memory that it asks for.

decltype(glslang_initialize_process) __real_glslang_initialize_process;
int __wrap_glslang_initialize_process() {
  const Exempt exempt;
  return __real_glslang_initialize_process();
}

decltype(glslang_shader_create) __real_glslang_shader_create;
glslang_shader_t* __wrap_glslang_shader_create(const glslang_input_t* input) {
  ++exemptions;
  return __real_glslang_shader_create(input);
}

decltype(glslang_shader_parse) __real_glslang_shader_parse;
int __wrap_glslang_shader_parse(glslang_shader_t* shader, const glslang_input_t* input) {
  --exemptions;
  const bool fails = is_refused(kCompilation, __builtin_return_address(0));
  ++exemptions;
  return fails ? 0 : __real_glslang_shader_parse(shader, input);
}

decltype(glslang_shader_delete) __real_glslang_shader_delete;
void __wrap_glslang_shader_delete(glslang_shader_t* shader) {
  __real_glslang_shader_delete(shader);
  --exemptions;
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier)
