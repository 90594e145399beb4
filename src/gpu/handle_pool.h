#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <list>
#include <mutex>
#include <utility>

namespace rushlight::gpu {

/// How many handles of one device are alive; see `MemoryStats::handles`.
using HandleCount = std::atomic<std::int64_t>;

/// Handles that are costly to make and serve one thread at a time. A call leases one and gives it
/// back however it ends, so no thread owns any. `Handle` is a movable owner, such as a
/// `std::unique_ptr` with a deleter.
template <class Handle>
class HandlePool {
 public:
  class Lease {
   public:
    Lease(Lease&& other) noexcept : pool_(std::exchange(other.pool_, nullptr)) {
      held_.swap(other.held_);
    }
    ~Lease() {
      if (pool_ == nullptr) return;
      const std::lock_guard lock(pool_->mutex_);
      pool_->idle_.splice(pool_->idle_.begin(), held_);
      ++pool_->vacancies_;
      pool_->returned_.notify_one();
    }

    const Handle& operator*() const { return held_.front(); }
    const Handle* operator->() const { return &held_.front(); }

   private:
    friend class HandlePool;
    explicit Lease(HandlePool& pool) : pool_(&pool) {
      std::unique_lock lock(pool.mutex_);
      pool.returned_.wait(lock, [&] { return pool.vacancies_ > 0; });
      --pool.vacancies_;
      if (!pool.idle_.empty()) held_.splice(held_.begin(), pool.idle_, pool.idle_.begin());
    }

    HandlePool* pool_;
    /// One node, which moves between lists, so that giving it back cannot fail.
    std::list<Handle> held_;
  };

  /// As many handles as were ever in use together, uncounted.
  HandlePool() = default;
  /// At most `capacity` handles, which are included in `count`. Further callers wait their turn, so
  /// a thread must not hold two leases.
  HandlePool(HandleCount& count, std::size_t capacity) : count_(&count), vacancies_(capacity) {}
  ~HandlePool() {
    if (count_ != nullptr) *count_ -= static_cast<std::int64_t>(idle_.size());
  }

  /// Takes an idle handle, or else calls `make()` for a new one, without holding a lock.
  template <class Make>
  Lease lease(const Make& make) {
    Lease lease(*this);
    if (lease.held_.empty()) {
      lease.held_.push_back(make());
      if (count_ != nullptr) ++*count_;
    }
    return lease;
  }

 private:
  HandleCount* count_ = nullptr;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::size_t vacancies_ = SIZE_MAX;
  std::list<Handle> idle_;
};

}  // namespace rushlight::gpu
