#pragma once

#include <deque>
#include <vector>

#include "core/function_ref.h"
#include "rushlight/profiler.h"
#include "rushlight/streams.h"

namespace rushlight::profiler {

/// Times work on GPUs between two events each, and waits for none before `finish`.
class DeviceTimer {
 public:
  /// `work` has all but its start and duration.
  void begin(const DeviceWork& work);
  /// Does nothing unless `begin` has succeeded.
  void end();

  /// `now` reads the host's clock, on whose axis the starts are put.
  std::vector<DeviceWork> finish(FunctionRef<double()> now);

 private:
  struct Pending {
    DeviceWork work;
    Event begin = Event(true);
    Event end = Event(true);
  };

  /// A device's clock is read in short steps, since CUDA gives spans as float32.
  struct Clock {
    Device device;
    Event latest;
    /// From the device's first work to `latest`.
    double time = 0;
  };

  void read_oldest();

  std::optional<Pending> begun_;
  std::deque<Pending> pending_;
  std::vector<Clock> clocks_;
  std::vector<DeviceWork> done_;
};

}  // namespace rushlight::profiler
