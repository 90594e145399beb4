#pragma once

#include <exception>
#include <utility>

#include "core/function_ref.h"
#include "core/modes.h"
#include "gpu/runtime.h"

namespace rushlight::gpu {

/// The count that `count_devices()` returns, or else the error that it throws.
inline Census take_census(FunctionRef<int()> count_devices) {
  // The problem is kept for every later caller, so it must not name this one's operator.
  const char* const running = std::exchange(thread_modes.running_operator, nullptr);
  Census census;
  try {
    census.count = count_devices();
  } catch (const std::exception& error) {
    census.problem = error.what();
  }
  thread_modes.running_operator = running;
  return census;
}

}  // namespace rushlight::gpu
