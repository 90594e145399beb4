#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <mutex>
#include <utility>

namespace rushlight::gpu {

/// How many handles of one device are alive; see `MemoryStats::handles`.
using HandleCount = std::atomic<std::int64_t>;

/// Handles that are costly to make and serve one thread at a time. A call leases one and gives it
/// back however it ends, so no thread owns any, and there are never more than were once in use
/// together. `Handle` is a movable owner, such as a `std::unique_ptr` with a deleter.
template <class Handle>
class HandlePool {
 public:
  class Lease {
   public:
    Lease(Lease&& other) noexcept : pool_(other.pool_) { held_.swap(other.held_); }
    ~Lease() {
      const std::lock_guard lock(pool_.mutex_);
      pool_.idle_.splice(pool_.idle_.begin(), held_);
    }

    const Handle& operator*() const { return held_.front(); }
    const Handle* operator->() const { return &held_.front(); }

   private:
    friend class HandlePool;
    explicit Lease(HandlePool& pool) : pool_(pool) {}

    HandlePool& pool_;
    /// One node, which moves between lists, so that giving it back cannot fail.
    std::list<Handle> held_;
  };

  /// The pool's handles are included in `count`, if there is one.
  explicit HandlePool(HandleCount* count = nullptr) : count_(count) {}
  ~HandlePool() {
    if (count_ != nullptr) *count_ -= static_cast<std::int64_t>(idle_.size());
  }

  /// Takes an idle handle, or else calls `make()` for a new one, without holding a lock.
  template <class Make>
  Lease lease(const Make& make) {
    Lease lease(*this);
    {
      const std::lock_guard lock(mutex_);
      if (!idle_.empty()) lease.held_.splice(lease.held_.begin(), idle_, idle_.begin());
    }
    if (lease.held_.empty()) {
      lease.held_.push_back(make());
      if (count_ != nullptr) ++*count_;
    }
    return lease;
  }

 private:
  HandleCount* count_;
  std::mutex mutex_;
  std::list<Handle> idle_;
};

}  // namespace rushlight::gpu
