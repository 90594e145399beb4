#include "rushlight/devices.h"

#include <algorithm>

#include "core/caching_allocator.h"
#include "core/fail.h"
#include "core/interrupt.h"
#include "core/pinned_memory.h"
#include "core/plan_cache.h"
#include "cpu/threads.h"
#include "dispatch/backends.h"
#include "rushlight/binding.h"

namespace rushlight {
namespace {

/// Null if the device exists but has done nothing yet.
Backend* started_backend(Device device) {
  Backend* backend = backend_if_started(device);
  if (backend == nullptr) check_exists(device);
  return backend;
}

}  // namespace

std::vector<Device> available_devices() {
  std::vector<Device> devices = {kCPU};
  for (const DeviceType type : {kCUDA, kVulkan}) {
    for (int index = 0; index < device_count(type); ++index) devices.emplace_back(type, index);
  }
  return devices;
}

DeviceProperties device_properties(Device device) {
  const detail::ErrorContext context("device_properties");
  if (device.is_meta()) return {.name = "meta", .details = "shapes and dtypes without data"};
  return backend_for(device).properties();
}

bool supports_dtype(Device device, ScalarType dtype) {
  const detail::ErrorContext context("supports_dtype");
  return device.is_meta() || backend_for(device).holds(dtype);
}

void synchronize(Device device) {
  const detail::ErrorContext context("synchronize");
  // Also for a GPU that we have not used, since work of other libraries may be queued on it.
  if (device.is_meta()) return;
  Backend& backend = backend_for(device);
  await_interruptibly(backend.streams(), current_stream(backend.device()));
  backend.synchronize();
  backend.raise_deferred_error();
}

MemoryStats memory_stats(Device device) {
  const detail::ErrorContext context("memory_stats");
  Backend* backend = started_backend(device);
  if (backend == nullptr) return {};
  const Gauge& allocated = backend->allocated();
  const Gauge& reserved = backend->allocator().reserved();
  // The smallest CPU tensors are allocated without the cache.
  return {.allocated_bytes = allocated.current(),
          .peak_allocated_bytes = allocated.peak(),
          .reserved_bytes = std::max(reserved.current(), allocated.current()),
          .peak_reserved_bytes = std::max(reserved.peak(), allocated.peak()),
          .handles = backend->live_handles()};
}

void reset_peak_memory_stats(Device device) {
  const detail::ErrorContext context("reset_peak_memory_stats");
  if (Backend* backend = started_backend(device)) {
    backend->allocated().reset_peak();
    backend->allocator().reserved().reset_peak();
  }
}

void empty_cache(Device device) {
  if (Backend* backend = backend_if_started(device)) backend->allocator().empty_cache();
  if (device.is_cpu()) PinnedBlock::empty_cache();
}

void clear_plans(Device device) {
  if (Backend* backend = backend_if_started(device)) backend->plans().clear();
}

Device get_default_device() { return resolve(thread_modes.default_device); }

void set_default_device(Device device) {
  const detail::ErrorContext context("set_default_device");
  check_exists(device);
  thread_modes.default_device = device;
}

int current_device(DeviceType type) { return thread_modes.current_device[static_cast<int>(type)]; }

void set_device(Device device) {
  const detail::ErrorContext context("set_device");
  check_exists(device);
  if (device.has_index()) {
    thread_modes.current_device[static_cast<int>(device.type())] =
        static_cast<std::int8_t>(device.index());
  }
}

int get_num_threads() { return cpu::thread_count(); }

void set_num_threads(int count) {
  const detail::ErrorContext context("set_num_threads");
  if (count < 1) fail("the count is {}; expected at least 1", count);
  cpu::set_thread_count(count);
}

}  // namespace rushlight
