#include "gpu/cuda/backend.h"

#include <bit>
#include <memory>

#include "core/queued_work.h"

namespace rushlight::gpu::cuda {

CudaBackend::CudaBackend(int index)
    : GpuBackend(Device(kCUDA, index), std::make_unique<CudaRuntime>(index)) {}

CUstream CudaBackend::library_stream() {
  GraphRecorder* recorder = GraphRecorder::of(cuda());
  return recorder != nullptr ? recorder->capture_stream() : cuda().stream(stream());
}

void CudaBackend::call_library(FunctionRef<void()> routine) {
  if (GraphRecorder* recorder = GraphRecorder::of(cuda())) return recorder->capture(routine);
  prepare_stream_work();
  const QueuedWork queued(device(), "library");
  routine();
}

std::unique_ptr<RecordedWork> CudaBackend::record(FunctionRef<void()> work) {
  return GraphRecorder(*this, graph_resources_).record(work);
}

void CudaBackend::order_before(std::intptr_t foreign_stream) {
  // DLPack numbers the two default streams 1 and 2, as the driver does.
  const bool is_default = foreign_stream == 1 || foreign_stream == 2;
  cuda().order(stream(),
               is_default ? std::bit_cast<CUstream>(foreign_stream) : stream_at(foreign_stream));
}

}  // namespace rushlight::gpu::cuda
