#pragma once

// Keeping the CPU usable in a child that is forked while other threads are at work.

#include <mutex>

#include "core/caching_allocator.h"

namespace rushlight {

/// While it lives, `fork` takes the mutex first, so a child inherits neither a held lock nor a
/// change half made. The mutex's holders must not wait for a driver or for an interpreter.
class HeldAcrossForks {
 public:
  explicit HeldAcrossForks(std::mutex& mutex);
  HeldAcrossForks(const HeldAcrossForks&) = delete;
  HeldAcrossForks& operator=(const HeldAcrossForks&) = delete;
  ~HeldAcrossForks();

 private:
  std::mutex& mutex_;
};

/// A source that still works in a forked child, as no GPU's does. Its allocator then does too.
class InheritableSource : public MemorySource {};

}  // namespace rushlight
