#pragma once

// What a driver needs from the process around it: settings, and care at fork and at exit.

#include <functional>
#include <string_view>

#include "rushlight/device.h"

namespace rushlight::gpu {

/// The value of an environment variable, which is empty if it is not set.
std::string_view environment(const char* name);

/// Made when a driver is opened. A forked child has none of the driver's threads, so a call into
/// it there may hang.
class ForkGuard {
 public:
  explicit ForkGuard(DeviceType type);

  /// Whether this process is a fork of the one that opened the driver.
  bool inherited() const noexcept;
  /// Throws a `DeviceError` if so.
  void check() const;

 private:
  DeviceType type_;
  int generation_;
};

/// Runs an action at exit, before the exit handlers of the libraries that are already in use. It
/// does not run once the hook is destroyed, nor in a forked child. The action must not throw.
class ExitHook {
 public:
  explicit ExitHook(std::function<void()> action);
  ExitHook(const ExitHook&) = delete;
  ExitHook& operator=(const ExitHook&) = delete;
  ~ExitHook();

 private:
  static void run_all();

  std::function<void()> action_;
  int generation_;
};

/// Held while a compiler runs. Compilers make globals as they go, which are destroyed before any
/// `ExitHook` runs, so the main thread's `exit` first waits for all of these scopes to end. After
/// that, another thread that enters one gets a `DeviceError`.
class CompilerScope {
 public:
  CompilerScope();
  CompilerScope(const CompilerScope&) = delete;
  CompilerScope& operator=(const CompilerScope&) = delete;
  ~CompilerScope();
};

/// Makes `exit` in a forked child flush the standard streams and skip the exit handlers that are
/// registered by now, as `_exit` would. This process is not affected.
void skip_exit_handlers_in_forks();

}  // namespace rushlight::gpu
