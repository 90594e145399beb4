// The one place that knows every kind of device.

#include "dispatch/backends.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>

#include "core/backend.h"
#include "core/fail.h"
#include "core/fork_delay.h"
#include "cpu/backend.h"
#include "gpu/cuda/devices.h"
#include "gpu/vulkan/devices.h"

namespace rushlight {
namespace {

/// A back end is never destroyed: tensors in globals may outlive any destructor of ours.
struct Slot {
  std::atomic<Backend*> backend = nullptr;
  FreedByForks creation;
};

constinit Slot slots[kDeviceTypeCount][kMaxDevices];

const gpu::Census& gpu_census(DeviceType type) {
  static constinit std::atomic<const gpu::Census*> taken[kDeviceTypeCount];
  // In which `fork_generation`, plus one.
  static constinit std::atomic<int> begun[kDeviceTypeCount];
  const int index = static_cast<int>(type);
  if (const gpu::Census* known = taken[index]) return *known;
  if (int earlier = 0; !begun[index].compare_exchange_strong(earlier, fork_generation() + 1) &&
                       earlier != fork_generation() + 1) {
    // The thread that was taking it is not in this process, and will never finish.
    return made_once([] {
      return gpu::Census{.count = 0,
                         .problem =
                             "the process was forked while its driver was being opened; "
                             "start it with the 'spawn' method of multiprocessing"};
    });
  }
  return *(taken[index] = type == kCUDA ? &gpu::cuda::census() : &gpu::vulkan::census());
}

bool is_gpu(DeviceType type) { return type == kCUDA || type == kVulkan; }

std::unique_ptr<Backend> make_backend(Device device) {
  if (device.is_cpu()) return cpu::make_backend();
  return device.is_cuda() ? gpu::cuda::make_backend(device.index())
                          : gpu::vulkan::make_backend(device.index());
}

Slot& slot_of(Device device) {
  return slots[static_cast<int>(device.type())][std::max(device.index(), 0)];
}

[[gnu::noinline]] Backend& create_backend(Device device) {
  if (device.is_meta()) fail<DeviceError>("the device is meta; expected one that holds data");
  check_exists(device);
  Slot& slot = slot_of(device);
  std::optional<ForkDelay> delay;
  if (device.is_cpu()) delay.emplace();
  const std::lock_guard lock(slot.creation);
  if (slot.backend == nullptr) slot.backend = make_backend(device).release();
  return *slot.backend;
}

}  // namespace

int device_count(DeviceType type) {
  return is_gpu(type) ? std::min(gpu_census(type).count, kMaxDevices) : 1;
}

std::string unavailable_reason(DeviceType type) {
  return device_count(type) > 0 ? "" : gpu_census(type).problem;
}

void check_exists(Device device) {
  const int count = device_count(device.type());
  if (count == 0) {
    fail<DeviceError>("{} is not available: {}", device.type(), unavailable_reason(device.type()));
  }
  if (device.index() >= count) {
    fail<DeviceError>("there is no {}; expected an index below {}", device, count);
  }
}

Backend* backend_if_started(Device device) {
  device = resolve(device);
  if (device.index() >= kMaxDevices) return nullptr;
  return slot_of(device).backend.load(std::memory_order_acquire);
}

Backend& backend_for(Device device) {
  Backend* backend = backend_if_started(device);
  return backend != nullptr ? *backend : create_backend(resolve(device));
}

}  // namespace rushlight
