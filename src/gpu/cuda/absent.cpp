// Stands in for this folder in a build without CUDA's headers.

#include "core/fail.h"
#include "gpu/cuda/compiler.h"
#include "gpu/cuda/devices.h"
#include "gpu/cuda/nccl.h"

namespace rushlight::gpu::cuda {

std::string compiler_problem() {
  return "rushlight was built without CUDA, because " RUSHLIGHT_CUDA_PROBLEM
         "; build it with RUSHLIGHT_CUDA=ON and the CUDA toolkit 12 or 13 in /usr/local/cuda or "
         "CUDA_HOME";
}

std::string compile(const std::string& /*source*/, int /*compute_capability*/,
                    Instructions /*instructions*/) {
  fail<DeviceError>("{}", compiler_problem());
}

const Census& census() {
  static const Census none{.count = 0, .problem = compiler_problem()};
  return none;
}

std::unique_ptr<Backend> make_backend(int /*index*/) { fail<DeviceError>("{}", census().problem); }

const std::string& nccl_problem() { return census().problem; }

GpuIdentity identity_of(Device /*device*/) { fail<DeviceError>("{}", nccl_problem()); }

NcclId make_nccl_id() { fail<DeviceError>("{}", nccl_problem()); }

std::unique_ptr<Communicator> make_communicator(Device /*device*/, const NcclId& /*id*/,
                                                int /*rank*/, int /*size*/) {
  fail<DeviceError>("{}", nccl_problem());
}

}  // namespace rushlight::gpu::cuda
