#pragma once

// Finding devices, waiting for them, and watching their memory.

#include <cstdint>
#include <string>
#include <vector>

#include "rushlight/device.h"
#include "rushlight/dtype.h"
#include "rushlight/export.h"

namespace rushlight {

struct DeviceProperties {
  std::string name;
  /// The driver's version, or the CPU's instruction set.
  std::string details;
  /// In bytes.
  std::int64_t total_memory = 0;
  /// Whether float64 and complex128 tensors can live on the device.
  bool has_float64 = true;
};

struct MemoryStats {
  /// Bytes that live tensors hold.
  std::int64_t allocated_bytes = 0;
  std::int64_t peak_allocated_bytes = 0;
  /// Bytes taken from the system or the driver: those above, and the cache.
  std::int64_t reserved_bytes = 0;
  std::int64_t peak_reserved_bytes = 0;
  /// Live queues, command buffers, fences, events and vendor library handles.
  std::int64_t handles = 0;
};

/// Zero where the driver is missing; this never throws.
RUSHLIGHT_API int device_count(DeviceType type);
inline bool is_available(DeviceType type) { return device_count(type) > 0; }
/// Why `device_count` is zero, or an empty string if it is not.
RUSHLIGHT_API std::string unavailable_reason(DeviceType type);
/// Every device that can compute: the CPU, then the CUDA and the Vulkan devices.
RUSHLIGHT_API std::vector<Device> available_devices();

RUSHLIGHT_API DeviceProperties device_properties(Device device);
RUSHLIGHT_API bool supports_dtype(Device device, ScalarType dtype);

/// Waits for all the work queued on the device.
RUSHLIGHT_API void synchronize(Device device);

RUSHLIGHT_API MemoryStats memory_stats(Device device);
RUSHLIGHT_API void reset_peak_memory_stats(Device device);
/// Returns cached memory that no tensor uses to the system or the driver.
RUSHLIGHT_API void empty_cache(Device device);
/// Frees what is kept for the shapes seen last: the tables of FFTs and resampling, and the plans of
/// cuFFT and cuDNN. They are slow to make again, so `empty_cache` leaves them.
RUSHLIGHT_API void clear_plans(Device device);

/// Where the calling thread's factories put tensors when given no device. The CPU at first.
RUSHLIGHT_API Device get_default_device();
RUSHLIGHT_API void set_default_device(Device device);

/// The index that a device without one stands for in the calling thread. Zero at first.
RUSHLIGHT_API int current_device(DeviceType type);
RUSHLIGHT_API void set_device(Device device);

/// The threads that one operator may use on the CPU. At first, one for each core in reach.
RUSHLIGHT_API int get_num_threads();
RUSHLIGHT_API void set_num_threads(int count);

namespace cuda {
inline int device_count() { return rushlight::device_count(kCUDA); }
inline bool is_available() { return rushlight::is_available(kCUDA); }
inline void synchronize(int index = -1) { rushlight::synchronize({kCUDA, index}); }
}  // namespace cuda

namespace vulkan {
inline int device_count() { return rushlight::device_count(kVulkan); }
inline bool is_available() { return rushlight::is_available(kVulkan); }
inline void synchronize(int index = -1) { rushlight::synchronize({kVulkan, index}); }
}  // namespace vulkan

}  // namespace rushlight
