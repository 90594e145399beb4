#pragma once

#include <string>

#include "gpu/cuda/driver.h"
#include "gpu/runtime.h"

namespace rushlight::gpu::cuda {

/// A kernel of ours. Its members are called in its context.
class Module final : public Kernel {
 public:
  Module(CUcontext context, const std::string& image, int group_size, int shared_bytes);

  CUresult launch(Grid grid, const void* arguments, CUstream stream) const;
  /// The same launch as a node of a graph. `parameters` holds the address of the arguments.
  CUDA_KERNEL_NODE_PARAMS describe(Grid grid, void** parameters) const;

 private:
  Owned<CUmodule> module_;
  CUfunction function_ = nullptr;
  int group_size_;
  int shared_bytes_;
};

}  // namespace rushlight::gpu::cuda
