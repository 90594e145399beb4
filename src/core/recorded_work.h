#pragma once

#include <exception>

namespace rushlight {

/// Launches that a GPU can repeat at the cost of one. They keep the addresses that they were
/// recorded with, so their owner keeps that memory. It may be destroyed while replays are queued.
class RecordedWork {
 public:
  virtual ~RecordedWork() = default;
  /// Queues them in the calling thread's current stream.
  virtual void replay() const = 0;
};

/// Thrown, before it has any effect, by what cannot be part of `RecordedWork`: a wait, a transfer,
/// or a vendor's routine that may do either.
class NotRecordable : public std::exception {
 public:
  const char* what() const noexcept override { return "the work cannot be recorded"; }
};

}  // namespace rushlight
