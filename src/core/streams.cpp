#include "rushlight/streams.h"

#include <atomic>
#include <chrono>

#include "core/backend.h"
#include "core/fail.h"
#include "core/interrupt.h"
#include "core/stream_control.h"
#include "core/trace_hook.h"
#include "rushlight/binding.h"

namespace rushlight {
namespace {

/// Work on the host is done when its call returns.
class HostMarker final : public Marker {
 public:
  bool is_passed() override { return true; }
  void wait() override {}
  double milliseconds_until(const Marker& other) const override {
    const auto span = static_cast<const HostMarker&>(other).time_ - time_;
    return std::chrono::duration<double, std::milli>(span).count();
  }

 private:
  std::chrono::steady_clock::time_point time_ = std::chrono::steady_clock::now();
};

/// Null unless the device is a GPU. Throws if there is no such device.
StreamControl* control_of(Device device) {
  return device.is_meta() ? nullptr : backend_for(device).streams();
}

StreamId id_of(const Stream& stream) { return static_cast<StreamId>(stream.id()); }

StreamId next_in_turn(Device device, bool urgent) {
  static constinit std::atomic<unsigned> turns[kDeviceTypeCount][kMaxDevices][2];
  const unsigned turn = turns[static_cast<int>(device.type())][device.index()][urgent ? 1 : 0]++;
  return static_cast<StreamId>((urgent ? kFirstUrgentStream : 1) + turn % kStreamsPerPriority);
}

void make_current(const Stream& stream, int device_index) {
  if (!stream.device().has_index()) return;
  const int type = static_cast<int>(stream.device().type());
  thread_modes.current_stream[type][stream.device().index()] = id_of(stream);
  thread_modes.current_device[type] = static_cast<std::int8_t>(device_index);
}

[[noreturn]] void refuse_handle() { fail<DeviceError>("only CUDA has streams to share"); }

}  // namespace

std::intptr_t StreamControl::handle_of(StreamId /*stream*/) { refuse_handle(); }

StreamId StreamControl::adopt(std::intptr_t /*handle*/) { refuse_handle(); }

Stream::Stream(Device device, int priority) : device_(resolve(device)) {
  const detail::ErrorContext context("Stream");
  if (control_of(device_) != nullptr) id_ = next_in_turn(device_, priority < 0);
}

Stream Stream::external(Device device, std::intptr_t handle) {
  const detail::ErrorContext context("ExternalStream");
  StreamControl* control = control_of(device);
  if (control == nullptr) refuse_handle();
  return StreamAccess::named(resolve(device), control->adopt(handle));
}

int Stream::priority() const { return is_urgent(id_) ? -1 : 0; }

std::intptr_t Stream::native_handle() const {
  const detail::ErrorContext context("Stream.native_handle");
  StreamControl* control = control_of(device_);
  if (control == nullptr) refuse_handle();
  return control->handle_of(id_);
}

bool Stream::query() const {
  const detail::ErrorContext context("Stream.query");
  obstruct_trace("asks whether a stream is idle");
  StreamControl* control = control_of(device_);
  return control == nullptr || control->is_idle(id_);
}

void Stream::synchronize() const {
  const detail::ErrorContext context("Stream.synchronize");
  obstruct_trace("waits for a stream");
  if (StreamControl* control = control_of(device_)) {
    await_interruptibly(control, id_);
    control->wait(id_);
    backend_for(device_).raise_deferred_error();
  }
}

void Stream::wait_event(const Event& event) const {
  const detail::ErrorContext context("Stream.wait_event");
  obstruct_trace("waits for an event");
  if (event.marker_ == nullptr) return;
  if (event.device_ != device_) return event.marker_->wait();
  if (StreamControl* control = control_of(device_)) control->queue_wait(id_, *event.marker_);
}

void Stream::wait_stream(const Stream& other) const {
  const detail::ErrorContext context("Stream.wait_stream");
  obstruct_trace("waits for a stream");
  if (other == *this) return;
  Event end;
  end.record(other);
  wait_event(end);
}

Stream get_default_stream(Device device) {
  const detail::ErrorContext context("default_stream");
  control_of(device);
  return StreamAccess::named(resolve(device), 0);
}

Stream get_current_stream(Device device) {
  const detail::ErrorContext context("current_stream");
  device = get_default_stream(device).device();
  return StreamAccess::named(device, current_stream(device));
}

void set_current_stream(const Stream& stream) {
  const Device device = stream.device();
  if (current_stream(device) != stream.id() || resolve(device.type()) != device)
    obstruct_trace("changes the stream");
  make_current(stream, device.index());
}

StreamGuard::StreamGuard(const Stream& stream)
    : outer_stream_(get_current_stream(stream.device())),
      outer_device_(resolve(stream.device().type()).index()) {
  set_current_stream(stream);
}

StreamGuard::~StreamGuard() { make_current(outer_stream_, outer_device_); }

void Event::record(const Stream& stream) {
  const detail::ErrorContext context("Event.record");
  obstruct_trace("records an event");
  StreamControl* control = control_of(stream.device());
  marker_ =
      control != nullptr ? control->mark(id_of(stream), is_timed_) : std::make_shared<HostMarker>();
  device_ = stream.device();
}

bool Event::query() const {
  const detail::ErrorContext context("Event.query");
  obstruct_trace("asks whether an event is passed");
  return marker_ == nullptr || marker_->is_passed();
}

void Event::synchronize() const {
  const detail::ErrorContext context("Event.synchronize");
  obstruct_trace("waits for an event");
  if (!device_ || device_->is_meta()) return;
  await_interruptibly(*marker_);
  marker_->wait();
  backend_for(*device_).raise_deferred_error();
}

double Event::elapsed_time(const Event& end) const {
  const detail::ErrorContext context("Event.elapsed_time");
  obstruct_trace("waits for an event");
  if (!is_timed_ || !end.is_timed_)
    fail<ValueError>("an event keeps no time; expected both to be made with enable_timing=True");
  if (!device_ || !end.device_)
    fail<ValueError>("an event has no place yet; expected both to be recorded");
  if (device_ != end.device_)
    fail<DeviceError>("the events are on {} and {}; expected one device", *device_, *end.device_);
  await_interruptibly(*end.marker_);
  marker_->wait();
  end.marker_->wait();
  return marker_->milliseconds_until(*end.marker_);
}

}  // namespace rushlight
