#pragma once

// What a GPU supplies for rushlight/streams.h.

#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/modes.h"
#include "rushlight/streams.h"

namespace rushlight {

// After the default stream come the side streams, the urgent ones, and those of other libraries.
inline constexpr int kStreamsPerPriority = 32;
inline constexpr int kFirstUrgentStream = 1 + kStreamsPerPriority;
inline constexpr int kFirstExternalStream = kFirstUrgentStream + kStreamsPerPriority;

constexpr bool is_urgent(StreamId id) {
  return id >= kFirstUrgentStream && id < kFirstExternalStream;
}

/// A place in a stream. It may be destroyed before the stream gets there, and waits for nothing
/// then.
class Marker {
 public:
  virtual ~Marker() = default;
  virtual bool is_passed() = 0;
  virtual void wait() = 0;
  /// Both are timed, passed, and of one device.
  virtual double milliseconds_until(const Marker& other) const = 0;
};

/// Host memory that one device copies to and from by itself, while this lives. `host` lies inside
/// it, and must stay as it is until the stream has passed the copy.
class HostMapping {
 public:
  virtual ~HostMapping() = default;
  virtual void queue_upload(std::byte* destination, const std::byte* host, std::size_t bytes,
                            StreamId stream) = 0;
  virtual void queue_download(std::byte* host, const std::byte* source, std::size_t bytes,
                              StreamId stream) = 0;
};

/// Every member may be called from many threads at once. While the calling thread is in
/// `Backend::record`, those that touch a stream throw `NotRecordable`.
class StreamControl {
 public:
  virtual ~StreamControl() = default;

  /// The present end of the stream.
  virtual std::shared_ptr<Marker> mark(StreamId stream, bool timed) = 0;
  /// Holds back the stream's later work until a marker of this device is passed.
  virtual void queue_wait(StreamId stream, const Marker& marker) = 0;
  virtual bool is_idle(StreamId stream) = 0;
  virtual void wait(StreamId stream) = 0;

  /// Null if the driver cannot reach that memory, which consists of whole pages.
  virtual std::unique_ptr<HostMapping> map_host(std::byte* host, std::size_t bytes) = 0;

  // What other libraries call a stream, and the reverse. These throw unless the device is CUDA's.
  virtual std::intptr_t handle_of(StreamId stream);
  virtual StreamId adopt(std::intptr_t handle);
};

struct StreamAccess {
  /// `device` is resolved.
  static Stream named(Device device, StreamId id) {
    Stream stream;
    stream.device_ = device;
    stream.id_ = id;
    return stream;
  }
};

}  // namespace rushlight
