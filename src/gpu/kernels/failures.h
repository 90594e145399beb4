#pragma once

// How a factorisation tells which members of a batch failed, and cheaply that none did.

#include <cstddef>
#include <cstdint>

#include "core/function_ref.h"
#include "gpu/backend.h"
#include "gpu/builder.h"

namespace rushlight::gpu {

struct InfoArgument {
  Argument<std::int32_t*> positions;
  /// From `watch_for_failures`.
  Argument<std::uint32_t*> signal;

  /// A position that is not zero is a failure.
  void report(U32 member, I32 position) const {
    positions().store(member, position);
    when((position != 0) & (signal().address() != 0), [&] { signal().store(0, 1); });
  }
};

/// Calls `queue`, whose kernels get the signal in an `InfoArgument`. Returns false if certainly no
/// member failed. Only if `checked` does it wait to know that.
bool watch_for_failures(GpuBackend& backend, bool checked,
                        FunctionRef<void(std::byte* signal)> queue);

}  // namespace rushlight::gpu
