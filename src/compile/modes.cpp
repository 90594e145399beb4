#include "compile/modes.h"

#include <algorithm>
#include <cstring>

#include "rushlight/precision.h"

namespace rushlight::tracing {

bool have_same_streams(const ThreadModes& first, const ThreadModes& second) {
  return std::memcmp(first.current_stream, second.current_stream, sizeof(first.current_stream)) ==
         0;
}

Modes::Modes()
    : thread_(thread_modes),
      default_dtype_(get_default_dtype()),
      matmul_precision_(get_float32_matmul_precision()) {}

bool Modes::are_current() const {
  const ThreadModes& now = thread_modes;
  return now.grad_enabled == thread_.grad_enabled && now.is_recording == thread_.is_recording &&
         now.keeps_full_precision == thread_.keeps_full_precision &&
         now.default_device == thread_.default_device &&
         std::ranges::equal(now.autocast_dtype, thread_.autocast_dtype) &&
         std::ranges::equal(now.current_device, thread_.current_device) &&
         have_same_streams(now, thread_) && are_shared_ones_current();
}

bool Modes::are_shared_ones_current() const {
  return get_default_dtype() == default_dtype_ &&
         get_float32_matmul_precision() == matmul_precision_;
}

}  // namespace rushlight::tracing
