#pragma once

// For work that a fork must not cut in two, and that no short lock covers.

#include <atomic>
#include <memory>
#include <mutex>

#include "core/fork.h"

namespace rushlight {

/// While any lives, `fork` waits, and so does the end of `exit`. They may nest. The thread must not
/// hold a mutex that is `HeldAcrossForks` when it makes one. Meanwhile it must neither wait for an
/// interpreter nor call `pthread_atfork`, as a GPU's driver may.
class ForkDelay {
 public:
  ForkDelay();
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay();

  /// Lives in a thread that works for one with a delay.
  class Part {
   public:
    Part();
    Part(const Part&) = delete;
    Part& operator=(const Part&) = delete;
    ~Part();
  };
};

/// What `make()` gave at the first call with that type of function. A plain `static` would hang a
/// child that is forked during its initialisation, and be destroyed under threads that outlive
/// `main`.
template <class Make>
auto& made_once(Make make) {
  using Value = decltype(make());
  static constinit std::atomic<Value*> known = nullptr;
  if (Value* value = known.load(std::memory_order_acquire)) [[likely]] {
    return *value;
  }
  const ForkDelay delay;
  static auto* const value = new Value(make());
  known.store(value, std::memory_order_release);
  return *value;
}

/// The forks between the process that loaded the library and this one.
int fork_generation();

/// The one `T` of this process, for what refers to threads: a child has none of its parent's, and
/// their locks may be held for ever. It is never destroyed.
template <class T>
T& renewed_by_forks() {
  struct Dated {
    int generation = fork_generation();
    T value;
  };
  static constinit std::atomic<Dated*> latest = nullptr;
  Dated* known = latest.load(std::memory_order_acquire);
  if (known != nullptr && known->generation == fork_generation()) [[likely]] {
    return known->value;
  }
  auto made = std::make_unique<Dated>();
  return latest.compare_exchange_strong(known, made.get()) ? made.release()->value : known->value;
}

/// For `made_once`: a mutex that is `HeldAcrossForks`.
class ProcessMutex {
 public:
  std::unique_lock<std::mutex> lock() { return std::unique_lock(mutex_); }

 private:
  std::mutex mutex_;
  HeldAcrossForks held_{mutex_};
};

/// A mutex that is free in a forked child, whoever held it. It suits work that is too long to be
/// `HeldAcrossForks`, and that leaves no worse than wrong numbers if it is cut short.
class FreedByForks {
 public:
  void lock();
  void unlock() { mutex_.unlock(); }

 private:
  std::mutex mutex_;
  /// The `fork_generation` that `mutex_` belongs to.
  std::atomic<int> generation_ = 0;
};

}  // namespace rushlight
