#pragma once

// Values in the graph that one thread may replace while others use them.

#include <atomic>
#include <memory>
#include <mutex>
#include <utility>

namespace rushlight::autograd {

/// One of a few locks that all nodes and tensors share, so that a fork can take them all. A thread
/// holds one at a time.
std::unique_lock<std::mutex> lock_for(const void* object);
/// For making a view's edge, under which `lock_for` may be used.
std::unique_lock<std::mutex> lock_view_edges();

/// Copying a `T` must neither copy nor destroy a tensor, which may wait for an interpreter.
template <class T>
class Guarded {
 public:
  Guarded() = default;
  explicit Guarded(T value) : value_(std::move(value)), was_set_(true) {}
  /// Only before other threads can see either.
  Guarded(Guarded&& other) noexcept
      : value_(std::move(other.value_)), was_set_(other.was_set_.load(std::memory_order_relaxed)) {}

  T get() const {
    if (!was_set_.load(std::memory_order_acquire)) return T();
    const auto lock = lock_for(this);
    return value_;
  }

  /// The old value dies outside the lock.
  void set(T value) {
    edit([&](T& present) { std::swap(present, value); });
  }

  template <class Edit>
  void edit(const Edit& edit) {
    const auto lock = lock_for(this);
    edit(value_);
    was_set_.store(true, std::memory_order_release);
  }

 private:
  T value_;
  /// Most never are, and then cost no lock.
  std::atomic<bool> was_set_ = false;
};

/// Null if it is empty.
template <class T>
using SharedSlot = Guarded<std::shared_ptr<T>>;

}  // namespace rushlight::autograd
