#pragma once

#include <stdexcept>
#include <string>

namespace rushlight::tracing {

/// Is thrown within the tracer, and never beyond it, when a function cannot be replayed.
class Obstacle : public std::runtime_error {
 public:
  /// `what` completes "the function ...".
  Obstacle(const std::string& what, bool may_pass = false)
      : runtime_error(what), may_pass_(may_pass) {}
  Obstacle(const char* what, bool may_pass = false) : runtime_error(what), may_pass_(may_pass) {}

  /// Whether a later call may do without it, as after setting up a cache.
  bool may_pass() const { return may_pass_; }

 private:
  bool may_pass_;
};

}  // namespace rushlight::tracing
