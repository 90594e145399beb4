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

void CudaBackend::order_before(std::intptr_t foreign_stream) {
  // DLPack numbers the two default streams 1 and 2, as the driver does.
  if (foreign_stream != 1 && foreign_stream != 2 && foreign_stream < kFirstPageEnd) {
    fail<ValueError>("the stream is {}; expected 1, 2 or the address of a CUDA stream",
                     foreign_stream);
  }
  cuda().order(stream(), std::bit_cast<CUstream>(foreign_stream));
}

}  // namespace rushlight::gpu::cuda
