#pragma once

#include <cstddef>
#include <cstdint>

#include "gpu/backend.h"
#include "gpu/builder.h"
#include "gpu/fault_log.h"

namespace rushlight::gpu {

/// Arguments: all that a kernel needs to make the next wait for its device throw.
class FaultReporter {
 public:
  FaultReporter() = default;
  FaultReporter(const GpuBackend& backend, Complaint complain)
      : record_(backend.faults().record_address()),
        signal_(backend.faults().signal_address()),
        complain_(reinterpret_cast<std::uintptr_t>(complain)),
        operator_name_(reinterpret_cast<std::uintptr_t>(thread_modes.running_operator)) {}

  /// The numbers are the members of `Fault`. The thread goes on, so it must do no harm afterwards.
  void report_if(Condition faulty, I64 value = 0, I64 limit = 0, I64 dim = 0) const {
    using Record = FaultLog::Record;
    when(faulty, [&] {
      const U64 record = record_().address();
      when(fetch_add(record + offsetof(Record, claims), 1) == 0, [&] {
        Pointer<std::uint64_t>(record + offsetof(Record, complain)).store(0, complain_());
        Pointer<std::uint64_t>(record + offsetof(Record, operator_name)).store(0, operator_name_());
        const Pointer<std::int64_t> numbers(record + offsetof(Record, fault));
        numbers.store(0, value);
        numbers.store(1, limit);
        numbers.store(2, dim);
        signal_().store(0, 1);
      });
    });
  }

 private:
  Argument<std::byte*> record_;
  Argument<std::uint32_t*> signal_;
  Argument<std::uint64_t> complain_;
  Argument<std::uint64_t> operator_name_;
};

}  // namespace rushlight::gpu
