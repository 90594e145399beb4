#pragma once

// Where time and memory go, operator by operator:
//
//   rl::profiler::Profile profile;
//   model->forward(x);
//   const rl::profiler::Report report = profile.stop();
//   std::cout << table(key_averages(report.calls), {.sort_by = "self_cpu_time_total"});
//
// Times are in microseconds, and count from the profile's start. Memory is in bytes.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rushlight/array_ref.h"
#include "rushlight/device.h"
#include "rushlight/export.h"

namespace rushlight::profiler {

struct Options {
  /// Whether the work on GPUs is timed.
  bool device_times = true;
  bool record_shapes = false;
  bool profile_memory = false;
  /// Of calls, pieces of device work and changes of memory together. Later ones are only counted.
  std::int64_t max_records = 1'000'000;
};

/// A call of an operator, a node of a backward pass or a `RecordFunction`; or the sum of several.
/// What is `self` leaves out the calls inside. Memory is what was taken less what was given back.
struct Entry {
  std::string name;
  /// One for each argument, or each tensor of a list. It is empty for what is no tensor.
  std::vector<std::vector<std::int64_t>> input_shapes = {};
  std::int64_t count = 1;

  double cpu_time_total = 0;
  double self_cpu_time_total = 0;
  double device_time_total = 0;
  double self_device_time_total = 0;
  std::int64_t cpu_memory_usage = 0;
  std::int64_t self_cpu_memory_usage = 0;
  std::int64_t device_memory_usage = 0;
  std::int64_t self_device_memory_usage = 0;

  /// For one call: when it began, and the position in `Report::calls` of the one around it.
  double start = 0;
  std::optional<std::size_t> parent = {};
  /// A GPU on which it has time or memory of its own.
  std::optional<Device> gpu = {};
};

/// A kernel, a vendor's routine, a recorded graph or a transfer, timed by its device's clock.
struct DeviceWork {
  /// "kernel", "library", "graph", "upload" or "download".
  const char* kind;
  /// The position in `Report::calls` of the call that queued it.
  std::size_t call;
  Device device;
  int stream;
  double queued = 0;
  double start = 0;
  double duration = 0;
};

struct MemoryChange {
  double time;
  Device device;
  /// Negative if they were given back.
  std::int64_t bytes;
};

/// Each list is in the order in which the host came to its items.
struct Report {
  std::vector<Entry> calls;
  std::vector<DeviceWork> device_work;
  std::vector<MemoryChange> memory;
  /// The records beyond `Options::max_records`.
  std::int64_t dropped = 0;
};

class Collector;

/// Records what its thread does from its construction until `stop`. A thread has one at a time.
class RUSHLIGHT_API Profile {
 public:
  explicit Profile(const Options& options = {});
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;
  ~Profile();

  /// Waits for the work that it has timed. To be called once, by the same thread.
  Report stop();

 private:
  std::shared_ptr<Collector> collector_;
};

/// Shows its lifetime as a call with this name in the thread's profile, if there is one.
class RUSHLIGHT_API RecordFunction {
 public:
  explicit RecordFunction(std::string_view name);
  RecordFunction(const RecordFunction&) = delete;
  RecordFunction& operator=(const RecordFunction&) = delete;
  ~RecordFunction();

 private:
  std::weak_ptr<Collector> collector_;
  std::optional<std::size_t> call_;
};

/// Sums the entries that have the same name, and if asked the same shapes.
RUSHLIGHT_API std::vector<Entry> key_averages(ArrayRef<Entry> entries,
                                              bool group_by_input_shape = false);

struct TableOptions {
  /// `count`, a time or usage of `Entry`, or the mean `cpu_time` or `device_time`. "cuda" and
  /// "vulkan" may stand for "device". The largest comes first; without it the order stays.
  std::string sort_by = {};
  /// Negative for all.
  std::int64_t row_limit = 100;
  std::size_t max_name_column_width = 55;
  std::size_t max_shapes_column_width = 80;
};

/// Columns about GPUs, memory and shapes appear if any entry has something to put there.
RUSHLIGHT_API std::string table(ArrayRef<Entry> entries, const TableOptions& options = {});

/// The report in Chrome's trace event format, which Perfetto opens.
RUSHLIGHT_API std::string chrome_trace(const Report& report);
RUSHLIGHT_API void export_chrome_trace(const Report& report, const std::string& path);

}  // namespace rushlight::profiler
