#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "gpu/cuda/runtime.h"
#include "gpu/handle_pool.h"
#include "gpu/recorder.h"

namespace rushlight::gpu::cuda {

class GraphWorkspace;

/// What the recordings of one device share.
struct GraphResources {
  HandlePool<Owned<CUstream>> capture_streams;
  std::mutex workspaces_mutex;
  /// By the stream that was current while recording, where the replays will most likely be.
  std::map<StreamId, std::weak_ptr<GraphWorkspace>> workspaces;
};

/// Makes a CUDA graph. Our kernels become its nodes directly. Only the routines of libraries are
/// captured, each by itself, since any thread that waits for the whole device meanwhile fails.
class GraphRecorder final : public Recorder {
 public:
  GraphRecorder(GpuBackend& backend, GraphResources& resources)
      : Recorder(backend), resources_(resources) {}

  static GraphRecorder* of(const CudaRuntime& runtime) {
    return static_cast<GraphRecorder*>(Recorder::of(runtime));
  }

  // These three are called in the device's context.
  CUstream capture_stream();
  /// Adds what `routine` queues in the capture stream.
  void capture(FunctionRef<void()> routine);
  /// For cuBLAS, whose own must not get into a graph. No two replays use it at once.
  std::span<std::byte> workspace();

 private:
  CudaRuntime& runtime() const;
  bool are_few(std::span<const Launch> launches) const override;
  std::unique_ptr<RecordedWork> build(std::span<const Launch> launches) override;

  GraphResources& resources_;
  std::optional<HandlePool<Owned<CUstream>>::Lease> stream_;
  std::vector<std::unique_ptr<Kernel>> captured_;
  std::shared_ptr<GraphWorkspace> workspace_;
};

}  // namespace rushlight::gpu::cuda
