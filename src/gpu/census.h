#pragma once

#include <exception>
#include <new>

#include "core/blamed_operator.h"
#include "core/function_ref.h"
#include "gpu/runtime.h"

namespace rushlight::gpu {

/// The count that `count_devices()` returns, or else the error that it throws.
inline Census take_census(FunctionRef<int()> count_devices) {
  // The problem is kept for every later caller, so it must not name this one's operator.
  const BlamedOperator nobody(nullptr);
  try {
    return {.count = count_devices(), .problem = {}};
  } catch (const std::bad_alloc&) {
    throw;  // That may pass, so the next caller looks again.
  } catch (const std::exception& error) {
    return {.problem = error.what()};
  }
}

}  // namespace rushlight::gpu
