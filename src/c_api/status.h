#pragma once

#include "rushlight/c_types.h"

namespace rushlight::c_api {

/// In a handler: keeps the exception for `rushlight_last_error`, and gives its status.
[[gnu::cold]] RushlightStatus status_of_exception() noexcept;

/// The body of a C function.
template <class Body>
RushlightStatus guarded(const Body& body) noexcept {
  try {
    body();
    return RUSHLIGHT_OK;
  } catch (...) {
    return status_of_exception();
  }
}

}  // namespace rushlight::c_api
