#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "rushlight/device.h"
#include "rushlight/dtype.h"

namespace rushlight {

class CallObserver;
class Placer;
class TraceHook;

/// Devices of one type beyond this count are not offered.
inline constexpr int kMaxDevices = 16;

/// One of a device's queues. Work in one stream runs in order; stream 0 is the default.
using StreamId = std::uint8_t;

/// All that is special about the calling thread. It is a plain value, so that it costs nothing to
/// reach, owns nothing when a thread ends, and can be handed to a thread that works for this one.
struct ThreadModes {
  /// The outermost running operator, which errors name.
  const char* running_operator = nullptr;
  /// While any of these three is set, a `Watching` lives.
  CallObserver* observer = nullptr;
  TraceHook* trace_hook = nullptr;
  Placer* placer = nullptr;
  bool grad_enabled = true;
  /// Whether an operator is being recorded as a whole, so that its parts must not be.
  bool is_recording = false;
  /// See `FullPrecision`.
  bool keeps_full_precision = false;
  std::optional<ScalarType> autocast_dtype[kDeviceTypeCount] = {};
  Device default_device = kCPU;
  std::int8_t current_device[kDeviceTypeCount] = {};
  StreamId current_stream[kDeviceTypeCount][kMaxDevices] = {};
};

extern constinit thread_local ThreadModes thread_modes;

/// A shared library reaches thread-local data through a call, which the count of these spares the
/// places that every tensor passes.
class Watching {
 public:
  Watching() { count_.fetch_add(1, std::memory_order_relaxed); }
  Watching(const Watching&) = delete;
  Watching& operator=(const Watching&) = delete;
  ~Watching() { count_.fetch_sub(1, std::memory_order_relaxed); }

 private:
  friend bool is_any_thread_watched();

  static inline std::atomic<int> count_ = 0;
};

inline bool is_any_thread_watched() {
  return Watching::count_.load(std::memory_order_relaxed) != 0;
}

/// Gives a GPU the current index if it has none, and takes any index off the other devices. This is
/// the form in which tensors and back ends hold their device.
inline Device resolve(Device device) {
  if (device.is_cpu() || device.is_meta()) return device.type();
  if (device.has_index()) return device;
  return {device.type(), thread_modes.current_device[static_cast<int>(device.type())]};
}

/// `device` is resolved and exists.
inline StreamId current_stream(Device device) {
  if (!device.has_index()) return 0;
  return thread_modes.current_stream[static_cast<int>(device.type())][device.index()];
}

}  // namespace rushlight
