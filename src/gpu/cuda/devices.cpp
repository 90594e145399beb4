#include "gpu/cuda/devices.h"

#include <algorithm>

#include "core/fail.h"
#include "gpu/census.h"
#include "gpu/cuda/backend.h"
#include "gpu/cuda/compiler.h"
#include "gpu/cuda/driver.h"

namespace rushlight::gpu::cuda {
namespace {

constexpr int kOldestDriver = 12000;

int count_devices() {
  int version = 0;
  check("cuDriverGetVersion", driver().cuDriverGetVersion(&version));
  if (version < kOldestDriver) {
    fail<DeviceError>("NVIDIA's driver is for CUDA {}; install version 525 or later, for CUDA 12",
                      version / 1000);
  }
  int count = 0;
  if (const CUresult started = driver().cuInit(0); started != CUDA_ERROR_NO_DEVICE) {
    check("cuInit", started);
    check("cuDeviceGetCount", driver().cuDeviceGetCount(&count));
  }
  if (count == 0) {
    fail<DeviceError>("NVIDIA's driver found no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES");
  }
  if (const std::string problem = compiler_problem(); !problem.empty()) throw DeviceError(problem);
  return std::min(count, kMaxDevices);
}

}  // namespace

const Census& census() {
  static const Census found = take_census([] { return count_devices(); });
  return found;
}

std::unique_ptr<Backend> make_backend(int index) { return std::make_unique<CudaBackend>(index); }

}  // namespace rushlight::gpu::cuda
