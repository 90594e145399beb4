#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <utility>

#include "gpu/handle_pool.h"
#include "gpu/runtime.h"

namespace rushlight::gpu {

/// A signal in host memory that the device has mapped. `Memory` owns that memory, and gives its two
/// addresses as `host()` and `address()`.
template <class Memory>
class PooledSignal final : public Signal {
 public:
  PooledSignal(Runtime& runtime, typename HandlePool<Memory>::Lease memory)
      : runtime_(runtime), memory_(std::move(memory)) {
    word() = 0;
  }

  ~PooledSignal() override {
    if (read_) return;
    // An error came between launch and wait, so a kernel may yet store to the next owner's word.
    try {
      runtime_.wait_for_all();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the first error is reported.
    }
  }

  std::byte* device_address() const override { return memory_->address(); }

  std::uint32_t value() const override {
    read_.store(true, std::memory_order_relaxed);
    return word();
  }

  void clear() override { word() = 0; }

 private:
  volatile std::uint32_t& word() const {
    return *reinterpret_cast<volatile std::uint32_t*>(memory_->host());
  }

  Runtime& runtime_;
  typename HandlePool<Memory>::Lease memory_;
  mutable std::atomic<bool> read_ = false;
};

}  // namespace rushlight::gpu
