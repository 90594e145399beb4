#include "gpu/cuda/module.h"

#include <array>

namespace rushlight::gpu::cuda {

Module::Module(CUcontext context, const std::string& image, int group_size, int shared_bytes)
    : group_size_(group_size), shared_bytes_(shared_bytes) {
  CUmodule raw = nullptr;
  check("cuModuleLoadData", driver().cuModuleLoadData(&raw, image.c_str()));
  module_ = Owned<CUmodule>(raw, {context});
  check("cuModuleGetFunction", driver().cuModuleGetFunction(&function_, raw, "kernel_main"));
  check("cuFuncSetAttribute",
        driver().cuFuncSetAttribute(function_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                    shared_bytes));
}

CUresult Module::launch(Grid grid, const void* arguments, CUstream stream) const {
  std::array parameters = {const_cast<void*>(arguments)};
  return driver().cuLaunchKernel(function_, grid[0], grid[1], grid[2], group_size_, 1, 1,
                                 shared_bytes_, stream, parameters.data(), nullptr);
}

CUDA_KERNEL_NODE_PARAMS Module::describe(Grid grid, void** parameters) const {
  CUDA_KERNEL_NODE_PARAMS node{};
  node.func = function_;
  node.gridDimX = grid[0];
  node.gridDimY = grid[1];
  node.gridDimZ = grid[2];
  node.blockDimX = group_size_;
  node.blockDimY = 1;
  node.blockDimZ = 1;
  node.sharedMemBytes = shared_bytes_;
  node.kernelParams = parameters;
  return node;
}

}  // namespace rushlight::gpu::cuda
