#pragma once

#include <atomic>
#include <cstdint>

namespace rushlight {

/// A count of bytes that remembers its highest value.
class Gauge {
 public:
  void add(std::int64_t bytes) noexcept {
    const std::int64_t now = current_.fetch_add(bytes, std::memory_order_relaxed) + bytes;
    std::int64_t peak = peak_.load(std::memory_order_relaxed);
    while (now > peak && !peak_.compare_exchange_weak(peak, now, std::memory_order_relaxed)) {
    }
  }
  void subtract(std::int64_t bytes) noexcept {
    current_.fetch_sub(bytes, std::memory_order_relaxed);
  }
  std::int64_t current() const noexcept { return current_.load(std::memory_order_relaxed); }
  std::int64_t peak() const noexcept { return peak_.load(std::memory_order_relaxed); }
  void reset_peak() noexcept { peak_.store(current(), std::memory_order_relaxed); }

 private:
  std::atomic<std::int64_t> current_ = 0;
  std::atomic<std::int64_t> peak_ = 0;
};

}  // namespace rushlight
