#pragma once

#include <utility>

namespace rushlight::tracing {

/// Calls a function that does not throw at the end of a scope.
template <class Function>
class AtExit {
 public:
  explicit AtExit(Function function) : function_(std::move(function)) {}
  AtExit(const AtExit&) = delete;
  AtExit& operator=(const AtExit&) = delete;
  ~AtExit() { function_(); }

 private:
  Function function_;
};

}  // namespace rushlight::tracing
