#include "gpu/fault_log.h"

#include <array>
#include <cstddef>

#include "core/blamed_operator.h"
#include "core/fail.h"

namespace rushlight::gpu {

FaultLog::FaultLog(Runtime& runtime)
    : runtime_(runtime), signal_(runtime.make_signal()), record_(runtime.acquire(sizeof(Record))) {
  if (record_ == nullptr) fail<OutOfMemoryError>("out of memory: the device has none free");
  try {
    clear();
  } catch (...) {
    runtime_.release(record_, sizeof(Record));
    throw;
  }
}

FaultLog::~FaultLog() { runtime_.release(record_, sizeof(Record)); }

void FaultLog::raise() {
  const std::lock_guard lock(mutex_);
  if (signal_->value() == 0) return;  // Another thread has thrown it.
  // The kernel may be in another stream, and still writing.
  runtime_.wait_for_all();
  Record record;
  runtime_.download(reinterpret_cast<std::byte*>(&record), record_, sizeof(record), 0);
  clear();
  const BlamedOperator blamed(record.operator_name);
  record.complain(record.fault);
}

void FaultLog::clear() {
  signal_->clear();
  // Only the count, since a kernel in another stream may write the rest as soon as that is zero.
  constexpr std::array<std::byte, sizeof(Record::claims)> kNoClaims = {};
  runtime_.upload(record_ + offsetof(Record, claims), kNoClaims.data(), kNoClaims.size(), 0);
  runtime_.wait(0);
}

}  // namespace rushlight::gpu
