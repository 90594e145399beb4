#pragma once

#include <chrono>
#include <exception>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "core/call.h"
#include "profiler/device_timer.h"
#include "rushlight/profiler.h"

namespace rushlight::profiler {

/// Makes the report of one profile. Only the thread that made it may use it.
class Collector {
 public:
  explicit Collector(const Options& options) : options_(options) {}

  bool is_of_this_thread() const { return thread_ == std::this_thread::get_id(); }

  // These give the call's position, or nothing if it is not recorded.
  std::optional<std::size_t> open(std::string name);
  std::optional<std::size_t> open(const Call& call);
  /// Also ends those inside it that are still open. Does nothing if it has ended.
  void close(std::size_t call) noexcept;

  void memory_changed(Device device, std::int64_t bytes) noexcept;
  void before_work(Device device, const char* kind) noexcept;
  void after_work() noexcept;

  /// Throws the first error that one of the functions above has met.
  Report finish();

 private:
  double now() const;
  /// Counts one more record, and says whether it may be kept.
  bool has_room();
  template <class Step>
  void attempt(const Step& step) noexcept;

  Options options_;
  Watching watching_;
  std::thread::id thread_ = std::this_thread::get_id();
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::int64_t records_ = 0;
  Report report_;
  /// The calls that have not ended, outermost first.
  std::vector<std::size_t> open_;
  /// The call that stands for work which none is around.
  std::optional<std::size_t> stray_work_;
  DeviceTimer timer_;
  std::exception_ptr error_;
};

}  // namespace rushlight::profiler
