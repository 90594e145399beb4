#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "core/function_ref.h"
#include "core/recorded_work.h"
#include "gpu/runtime.h"

namespace rushlight::gpu {

class GpuBackend;

/// A launch that is kept for later. Its arguments are within `Limits::max_argument_bytes`.
struct Launch {
  const Kernel* kernel;
  Grid grid;
  std::vector<std::byte> arguments;
};

/// Does `Backend::record`, once. Meanwhile the runtime hands it this thread's launches, and refuses
/// all else that would reach a stream. So the driver sees nothing until the work has returned.
class Recorder {
 public:
  explicit Recorder(GpuBackend& backend);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  virtual ~Recorder();

  std::unique_ptr<RecordedWork> record(FunctionRef<void()> work);

  /// The calling thread's, or null. Throws `NotRecordable` if that is another device's.
  static Recorder* of(const Runtime& runtime);

  void add(const Kernel& kernel, Grid grid, std::span<const std::byte> arguments);
  /// The address of a copy on the device, which lasts as long as the recorded work.
  std::byte* add_constant(std::span<const std::byte> bytes);

 protected:
  GpuBackend& backend() const { return backend_; }
  /// Whether launching them one by one costs no more than the driver's way to repeat them.
  virtual bool are_few(std::span<const Launch> launches) const { return launches.size() <= 2; }
  virtual std::unique_ptr<RecordedWork> build(std::span<const Launch> launches) = 0;

 private:
  class Result;

  GpuBackend& backend_;
  std::unique_ptr<Result> result_;
};

/// Sets the calling thread's recorder for a while. Null lets it reach the device.
class RecorderScope {
 public:
  explicit RecorderScope(Recorder* recorder);
  RecorderScope(const RecorderScope&) = delete;
  RecorderScope& operator=(const RecorderScope&) = delete;
  ~RecorderScope();

 private:
  Recorder* outer_;
};

/// Comes before all that reaches a stream, but for a kernel's launch. Throws `NotRecordable` if the
/// calling thread is recording, and otherwise clears the backlog of core/backlog.h.
void prepare_stream_work();

}  // namespace rushlight::gpu
