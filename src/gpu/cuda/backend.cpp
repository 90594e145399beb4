#include "gpu/cuda/backend.h"

#include <bit>
#include <memory>

#include "core/fail.h"

namespace rushlight::gpu::cuda {
namespace {

/// Numbers below this are no address.
constexpr std::intptr_t kFirstPageEnd = 4096;

}  // namespace

CudaBackend::CudaBackend(int index)
    : GpuBackend(Device(kCUDA, index), std::make_unique<CudaRuntime>(index)) {}

CUstream CudaBackend::library_stream() {
  GraphRecorder* recorder = GraphRecorder::of(cuda());
  return recorder != nullptr ? recorder->capture_stream() : cuda().stream(stream());
}

void CudaBackend::call_library(FunctionRef<void()> routine) {
  if (GraphRecorder* recorder = GraphRecorder::of(cuda())) return recorder->capture(routine);
  routine();
}

std::unique_ptr<RecordedWork> CudaBackend::record(FunctionRef<void()> work) {
  return GraphRecorder(*this, graph_resources_).record(work);
}

void CudaBackend::order_before(std::intptr_t foreign_stream) {
  // DLPack numbers the two default streams 1 and 2, as the driver does.
  if (foreign_stream != 1 && foreign_stream != 2 && foreign_stream < kFirstPageEnd) {
    fail<ValueError>("the stream is {}; expected 1, 2 or the address of a CUDA stream",
                     foreign_stream);
  }
  cuda().order(stream(), std::bit_cast<CUstream>(foreign_stream));
}

}  // namespace rushlight::gpu::cuda
