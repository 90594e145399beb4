#pragma once

#include <string>

namespace rushlight::tracing {

/// Is thrown within the tracer, and never beyond it, when a function cannot be replayed.
struct Obstacle {
  /// Completes "the function ...".
  std::string what;
  /// Whether a later call may do without it, as after setting up a cache.
  bool may_pass = false;
  /// Where the function was then.
  std::string location = {};
};

}  // namespace rushlight::tracing
