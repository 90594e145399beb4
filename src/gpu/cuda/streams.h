#pragma once

#include "core/stream_control.h"
#include "gpu/cuda/runtime.h"

namespace rushlight::gpu::cuda {

/// Markers are CUDA's events, and host memory is mapped by locking its pages.
class CudaStreams final : public StreamControl {
 public:
  explicit CudaStreams(CudaRuntime& runtime) : runtime_(runtime) {}

  std::shared_ptr<Marker> mark(StreamId stream, bool timed) override;
  void queue_wait(StreamId stream, const Marker& marker) override;
  bool is_idle(StreamId stream) override;
  void wait(StreamId stream) override { runtime_.wait(stream); }
  std::unique_ptr<HostMapping> map_host(std::byte* host, std::size_t bytes) override;
  std::intptr_t handle_of(StreamId stream) override;
  StreamId adopt(std::intptr_t handle) override;

 private:
  CudaRuntime& runtime_;
};

/// Throws unless the number can be the address of a stream.
CUstream stream_at(std::intptr_t address);

}  // namespace rushlight::gpu::cuda
