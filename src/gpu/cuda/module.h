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

  /// See `ir::kFollowEarlierKernels`.
  bool may_start_early() const { return may_start_early_; }
  void allow_early_start() { may_start_early_ = true; }

 private:
  Owned<CUmodule> module_;
  CUfunction function_ = nullptr;
  int group_size_;
  int shared_bytes_;
  bool may_start_early_ = false;
};

}  // namespace rushlight::gpu::cuda
