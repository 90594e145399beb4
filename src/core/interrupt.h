#pragma once

// Letting Ctrl-C end long work, if a binding asks for that.

#include "core/modes.h"

namespace rushlight {

class Marker;
class StreamControl;

/// Cheap enough for each step of a loop. It may take an interpreter's lock and throw, so the caller
/// holds none of its own.
void check_interrupt();

/// Nothing ends a driver's wait early. So these come before one, and do the waiting. `streams` is
/// null for a device that has none.
void await_interruptibly(Marker& marker);
void await_interruptibly(StreamControl* streams, StreamId stream);
/// The same, but only after much work or some time, since reads should cost little.
void await_before_read(StreamControl* streams, StreamId stream);

/// For `Marker::wait`: whether it was called by the above, and so should `check_interrupt`.
bool is_awaiting_interruptibly();

/// Notes that the calling thread has given a GPU one more piece of work.
void count_queued_work() noexcept;

/// While it lives, `check_interrupt` does nothing in its thread.
class Uninterrupted {
 public:
  Uninterrupted();
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
  ~Uninterrupted();
};

}  // namespace rushlight
