#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>

#include "core/fault.h"
#include "gpu/runtime.h"

namespace rushlight::gpu {

/// Keeps the first fault that a device's kernels meet until the host has thrown it. Kernels write
/// to it through a `FaultReporter`.
class FaultLog {
 public:
  /// In device memory. Only the thread that raises `claims` from zero writes the rest.
  struct Record {
    std::uint32_t claims = 0;
    Complaint complain = nullptr;
    const char* operator_name = nullptr;
    Fault fault;
  };

  explicit FaultLog(Runtime& runtime);
  FaultLog(const FaultLog&) = delete;
  FaultLog& operator=(const FaultLog&) = delete;
  ~FaultLog();

  std::byte* record_address() const { return record_; }
  /// Set along with the record, so that a wait without a fault copies nothing.
  std::byte* signal_address() const { return signal_->device_address(); }

  /// To be called after a wait.
  void raise_any() {
    if (signal_->value() != 0) raise();
  }

 private:
  void raise();
  void clear();

  Runtime& runtime_;
  std::unique_ptr<Signal> signal_;
  std::byte* record_;
  std::mutex mutex_;
};

}  // namespace rushlight::gpu
