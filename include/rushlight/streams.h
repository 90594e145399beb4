#pragma once

// Streams, events and pinned memory, with which transfers and kernels run side by side.

#include <cstdint>
#include <memory>
#include <optional>

#include "rushlight/array_ref.h"
#include "rushlight/device.h"
#include "rushlight/dtype.h"
#include "rushlight/export.h"

namespace rushlight {

class Event;
class Marker;
class Tensor;

/// The name of one of a device's queues. Work in one stream runs in order, and that of two streams
/// in no order until one is told to wait. The CPU has one stream, which is always idle.
class RUSHLIGHT_API Stream {
 public:
  /// The next in turn of the device's 32 side streams, or with a negative priority of the 32 that
  /// CUDA runs first. They last as long as the process.
  explicit Stream(Device device, int priority = 0);
  /// Another library's `cudaStream_t`, which must outlive its use here.
  static Stream external(Device device, std::intptr_t handle);

  Device device() const { return device_; }
  /// Zero for the default stream.
  int id() const { return id_; }
  /// 0 or -1.
  int priority() const;
  /// The `cudaStream_t`, which is null for the default stream. Only CUDA has one.
  std::intptr_t native_handle() const;

  /// Whether the work queued so far is done.
  bool query() const;
  /// Waits for the work queued so far.
  void synchronize() const;

  /// Makes later work here wait for the event's present place, if it has one. The host goes on,
  /// unless the event is of another device.
  void wait_event(const Event& event) const;
  /// The same for the work that `other` holds now.
  void wait_stream(const Stream& other) const;

  friend bool operator==(const Stream&, const Stream&) = default;

 private:
  friend struct StreamAccess;
  Stream() = default;

  Device device_ = kCPU;
  std::uint8_t id_ = 0;
};

RUSHLIGHT_API Stream get_default_stream(Device device);
/// Where the calling thread's work on the device goes. The default stream at first.
RUSHLIGHT_API Stream get_current_stream(Device device);
/// Also makes its device the current one.
RUSHLIGHT_API void set_current_stream(const Stream& stream);

/// `set_current_stream` for its lifetime.
class RUSHLIGHT_API StreamGuard {
 public:
  explicit StreamGuard(const Stream& stream);
  StreamGuard(const StreamGuard&) = delete;
  StreamGuard& operator=(const StreamGuard&) = delete;
  ~StreamGuard();

 private:
  Stream outer_stream_;
  int outer_device_;
};

/// A place in a stream. A copy keeps that place when the original is recorded again.
class RUSHLIGHT_API Event {
 public:
  Event() = default;
  explicit Event(bool enable_timing) : is_timed_(enable_timing) {}

  /// Moves the event to the present end of the stream.
  void record(const Stream& stream);
  /// None until it is recorded.
  std::optional<Device> device() const { return device_; }

  /// Whether the work before it is done, as it is if the event was never recorded.
  bool query() const;
  /// Waits for the work before it.
  void synchronize() const;
  /// The milliseconds from here to `end` by the device's clock, after a wait for both. They must
  /// have `enable_timing`, and be recorded on one device.
  double elapsed_time(const Event& end) const;

 private:
  friend class Stream;

  bool is_timed_ = false;
  std::optional<Device> device_;
  std::shared_ptr<Marker> marker_;
};

/// Says that `stream` uses the tensor, although another allocated it. Once the tensor is gone, its
/// memory is not reused until `stream` has done all the work that it held at that moment.
RUSHLIGHT_API void record_stream(const Tensor& tensor, const Stream& stream);

/// An uninitialised CPU tensor in memory that every GPU copies to and from by itself, so that a
/// `non_blocking` copy returns at once. It cannot grow.
RUSHLIGHT_API Tensor empty_pinned(IntArrayRef sizes, ScalarType dtype);
RUSHLIGHT_API Tensor empty_pinned(IntArrayRef sizes, IntArrayRef strides, ScalarType dtype);
/// A copy of a CPU tensor in such memory, or the tensor itself if it lies there already.
RUSHLIGHT_API Tensor pin_memory(const Tensor& tensor);
RUSHLIGHT_API bool is_pinned(const Tensor& tensor);

}  // namespace rushlight
