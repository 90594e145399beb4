#pragma once

#include <string_view>

#include "core/modes.h"

namespace rushlight::tracing {

/// The settings that decide what operators do.
class Modes {
 public:
  /// Takes those of the calling thread.
  Modes();

  bool are_current() const;
  /// Whether those that all threads share are.
  bool are_shared_ones_current() const;

 private:
  ThreadModes thread_;
  ScalarType default_dtype_;
  std::string_view matmul_precision_;
};

/// Gives its thread other modes for a while. Those who watch the thread go on doing so.
class ModesScope {
 public:
  explicit ModesScope(const ThreadModes& wanted) : modes_(thread_modes), before_(modes_) {
    modes_ = wanted;
    modes_.observer = before_.observer;
    modes_.trace_hook = before_.trace_hook;
    modes_.placer = before_.placer;
  }
  ModesScope(const ModesScope&) = delete;
  ModesScope& operator=(const ModesScope&) = delete;
  ~ModesScope() { modes_ = before_; }

 private:
  ThreadModes& modes_;
  ThreadModes before_;
};

bool have_same_streams(const ThreadModes& first, const ThreadModes& second);

}  // namespace rushlight::tracing
