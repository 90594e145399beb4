#pragma once

// The driver's functions, the checking of their results, and owners for what they make.

#include <cuda.h>

#include <memory>
#include <shared_mutex>
#include <type_traits>

#include "gpu/cuda/vendor_library.h"
#include "gpu/process.h"

namespace rushlight::gpu::cuda {

struct Driver {
  ForkGuard fork_guard{kCUDA};
  VendorLibrary library = VendorLibrary::driver();
  RUSHLIGHT_IMPORT(cuCtxGetCurrent);
  RUSHLIGHT_IMPORT(cuCtxSetCurrent);
  RUSHLIGHT_IMPORT(cuCtxSynchronize);
  RUSHLIGHT_IMPORT(cuDeviceGet);
  RUSHLIGHT_IMPORT(cuDeviceGetAttribute);
  RUSHLIGHT_IMPORT(cuDeviceGetCount);
  RUSHLIGHT_IMPORT(cuDeviceGetName);
  RUSHLIGHT_IMPORT(cuDevicePrimaryCtxRelease);
  RUSHLIGHT_IMPORT(cuDevicePrimaryCtxRetain);
  RUSHLIGHT_IMPORT(cuDeviceTotalMem);
  RUSHLIGHT_IMPORT(cuDriverGetVersion);
  RUSHLIGHT_IMPORT(cuEventCreate);
  RUSHLIGHT_IMPORT(cuEventDestroy);
  RUSHLIGHT_IMPORT(cuEventRecord);
  RUSHLIGHT_IMPORT(cuFuncSetAttribute);
  RUSHLIGHT_IMPORT(cuGetErrorName);
  RUSHLIGHT_IMPORT(cuGetErrorString);
  RUSHLIGHT_IMPORT(cuInit);
  RUSHLIGHT_IMPORT(cuLaunchKernel);
  RUSHLIGHT_IMPORT(cuMemAlloc);
  RUSHLIGHT_IMPORT(cuMemAllocAsync);
  RUSHLIGHT_IMPORT(cuMemFree);
  RUSHLIGHT_IMPORT(cuMemFreeAsync);
  RUSHLIGHT_IMPORT(cuMemFreeHost);
  RUSHLIGHT_IMPORT(cuMemHostAlloc);
  RUSHLIGHT_IMPORT(cuMemHostGetDevicePointer);
  RUSHLIGHT_IMPORT(cuMemcpyDtoHAsync);
  RUSHLIGHT_IMPORT(cuMemcpyHtoDAsync);
  RUSHLIGHT_IMPORT(cuModuleGetFunction);
  RUSHLIGHT_IMPORT(cuModuleLoadData);
  RUSHLIGHT_IMPORT(cuModuleUnload);
  RUSHLIGHT_IMPORT(cuPointerGetAttributes);
  RUSHLIGHT_IMPORT(cuStreamCreate);
  RUSHLIGHT_IMPORT(cuStreamCreateWithPriority);
  RUSHLIGHT_IMPORT(cuStreamDestroy);
  RUSHLIGHT_IMPORT(cuStreamSynchronize);
  RUSHLIGHT_IMPORT(cuStreamWaitEvent);
};

inline const Driver& driver() { return imported<Driver>(); }

/// Throws an `OutOfMemoryError` or a `DeviceError`.
[[noreturn]] void fail_call(const char* call, CUresult result);

inline void check(const char* call, CUresult result) {
  if (result != CUDA_SUCCESS) fail_call(call, result);
}

/// Makes a context current in this thread, and then puts back the one that was: PyTorch, CuPy and
/// the CUDA runtime take their current device from it. Throws a `DeviceError` in a forked child.
class [[nodiscard]] ContextScope {
 public:
  explicit ContextScope(CUcontext context) : context_(context) {
    driver().fork_guard.check();
    check("cuCtxGetCurrent", driver().cuCtxGetCurrent(&previous_));
    if (previous_ != context_) check("cuCtxSetCurrent", driver().cuCtxSetCurrent(context_));
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope() {
    if (previous_ != context_) driver().cuCtxSetCurrent(previous_);
  }

 private:
  CUcontext context_;
  CUcontext previous_ = nullptr;
};

/// Waiting for a whole context while any thread captures one of its streams fails, and spoils the
/// capture. So such a wait shares this lock, and a capture takes it alone.
std::shared_mutex& capture_mutex();

/// Waits for a context's work, then frees something of it. Where the driver can no longer be
/// reached, as in a forked child or at exit, nothing needs freeing.
struct Release {
  /// Without the wait, since the driver itself keeps an event until it is passed.
  void operator()(CUevent event) const noexcept;
  void operator()(CUmodule module) const noexcept;
  void operator()(CUstream stream) const noexcept;
  /// Page-locked host memory.
  void operator()(std::byte* host) const noexcept;
  void operator()(CUdeviceptr memory) const noexcept;

  CUcontext context = nullptr;
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

}  // namespace rushlight::gpu::cuda
