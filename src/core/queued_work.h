#pragma once

// How a profiler learns which work on a GPU belongs to which call.

#include <utility>

#include "core/interrupt.h"
#include "core/modes.h"

namespace rushlight {

class WorkObserver {
 public:
  virtual ~WorkObserver() = default;
  /// Between the two, the thread queues work in its current stream of the device.
  virtual void before_work(Device device, const char* kind) noexcept = 0;
  virtual void after_work() noexcept = 0;
};

/// While it is set, a `Watching` lives.
inline constinit thread_local WorkObserver* work_observer = nullptr;

/// Spans the queueing of one piece of work, and as little else as can be. Those inside it are its
/// parts.
class QueuedWork {
 public:
  /// For `kind` see `profiler::DeviceWork`.
  QueuedWork(Device device, const char* kind) : QueuedWork() {
    count_queued_work();
    if (observer_ != nullptr) [[unlikely]] {
      is_shown_ = true;
      observer_->before_work(device, kind);
    }
  }
  /// Only hides those inside it, which are recorded and do not run.
  QueuedWork()
      : observer_(is_any_thread_watched() ? std::exchange(work_observer, nullptr) : nullptr) {}
  QueuedWork(const QueuedWork&) = delete;
  QueuedWork& operator=(const QueuedWork&) = delete;

  ~QueuedWork() {
    if (observer_ != nullptr) [[unlikely]] {
      if (is_shown_) observer_->after_work();
      work_observer = observer_;
    }
  }

 private:
  WorkObserver* observer_;
  bool is_shown_ = false;
};

}  // namespace rushlight
