// Follows Google's "Trace Event Format". Each device is a process, and each stream one of its
// threads.

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/escaping.h"
#include "core/fail.h"
#include "core/modes.h"
#include "profiler/shapes_text.h"
#include "rushlight/binding.h"
#include "rushlight/file_access.h"

namespace rushlight::profiler {
namespace {

/// Readers count whole nanoseconds, and drop slices that overlap by one.
double rounded(double microseconds) { return std::round(microseconds * 1000) / 1000; }

/// Their `pid` and `tid`. No two threads have the same number, and none has zero.
using Track = std::pair<int, int>;

class TraceWriter {
 public:
  explicit TraceWriter(const Report& report) : report_(report) {}

  std::string write() && {
    const Track host = track_of(kCPU, 0);
    for (const Entry& call : report_.calls) {
      const std::string arguments =
          call.input_shapes.empty() ? "" : text(R"("Input Dims":{})", shapes_text(call));
      add_slice(host, "cpu_op", call.name, call.start, call.start + call.cpu_time_total, arguments);
    }
    for (std::size_t i = 0; i < report_.device_work.size(); ++i) add_work(i, host);
    for (const MemoryChange& change : report_.memory) add_memory(change);
    return text(R"({{"displayTimeUnit":"ns","otherData":{{"dropped":{}}},"traceEvents":[{}]}})",
                report_.dropped, events_);
  }

 private:
  void add(char phase, Track track, std::string_view name, const std::string& fields) {
    events_ +=
        text(R"({}{{"ph":"{}","pid":{},"tid":{},"name":{},{}}})", events_.empty() ? "\n" : ",\n",
             phase, track.first, track.second, json_string(name), fields);
  }

  void add_slice(Track track, const char* category, std::string_view name, double start, double end,
                 const std::string& arguments = "") {
    add('X', track, name,
        text(R"("cat":"{}","ts":{:.3f},"dur":{:.3f},"args":{{{}}})", category, rounded(start),
             rounded(end) - rounded(start), arguments));
  }

  Track track_of(Device device, int stream) {
    const int process =
        1 + static_cast<int>(device.type()) * kMaxDevices + std::max<int>(device.index(), 0);
    const Track track = {process, 1000 * process + stream};
    const auto add_name = [&](const char* what, const std::string& name) {
      add('M', track, what, text(R"("args":{{"name":"{}"}})", name));
    };
    if (processes_.insert(process).second) add_name("process_name", to_string(device));
    if (busy_until_.try_emplace(track, 0).second) {
      add_name("thread_name", device.is_cpu() ? "host" : text("stream {}", stream));
    }
    return track;
  }

  void add_work(std::size_t position, Track host) {
    const DeviceWork& work = report_.device_work[position];
    const Track track = track_of(work.device, work.stream);
    // A stream does one thing at a time, whatever its clock's rounding suggests.
    const double start = std::max(work.start, busy_until_[track]);
    const double end = busy_until_[track] = std::max(start, work.start + work.duration);
    add_slice(track, work.kind, report_.calls.at(work.call).name, start, end);

    // An arrow from the call to its work.
    const auto add_end = [&](char phase, Track where, double time) {
      add(phase, where, "queued",
          text(R"("cat":"queued","id":{},"ts":{:.3f},"bp":"e")", position + 1, rounded(time)));
    };
    add_end('s', host, work.queued);
    add_end('f', track, start);
  }

  void add_memory(const MemoryChange& change) {
    const Track track = track_of(change.device, 0);
    add('C', track, "memory",
        text(R"("ts":{:.3f},"args":{{"bytes":{}}})", change.time, bytes_[track] += change.bytes));
  }

  const Report& report_;
  std::string events_;
  std::set<int> processes_;
  std::map<Track, double> busy_until_;
  std::map<Track, std::int64_t> bytes_;
};

}  // namespace

std::string chrome_trace(const Report& report) { return TraceWriter(report).write(); }

void export_chrome_trace(const Report& report, const std::string& path) {
  const detail::ErrorContext context("export_chrome_trace");
  const std::string trace = chrome_trace(report);
  detail::AtomicOutputFile file(path);
  file.write(trace.data(), std::ssize(trace));
  file.commit();
}

}  // namespace rushlight::profiler
