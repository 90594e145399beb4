#pragma once

// What all callers of cuSOLVER share. Each imports the routines that it needs.

#include <cusolverDn.h>

#include <cstddef>
#include <vector>

#include "gpu/cuda/vendor_library.h"
#include "rushlight/tensor.h"

namespace rushlight::gpu::cuda {

VendorLibrary open_cusolver();

void check(const char* call, cusolverStatus_t status);

/// What a routine's `_bufferSize` companion asks for.
struct WorkspaceBytes {
  std::size_t device = 0;
  std::size_t host = 0;
};

class SolverWorkspace {
 public:
  SolverWorkspace(WorkspaceBytes bytes, Device device);

  void* device() const { return device_.data_ptr(); }
  void* host() { return host_.data(); }

 private:
  Tensor device_;
  std::vector<std::byte> host_;
};

}  // namespace rushlight::gpu::cuda
