#include "gpu/kernels/failures.h"

#include <memory>

namespace rushlight::gpu {

bool watch_for_failures(GpuBackend& backend, bool checked, FunctionRef<void(std::byte*)> queue) {
  if (!checked) {
    queue(nullptr);
    return true;
  }
  const std::unique_ptr<Signal> failure = backend.runtime().make_signal();
  queue(failure->device_address());
  backend.runtime().wait(backend.stream());
  const bool found = failure->value() != 0;
  backend.raise_deferred_error();
  return found;
}

}  // namespace rushlight::gpu
