#include "gpu/cuda/driver.h"

#include "core/fail.h"

namespace rushlight::gpu::cuda {
namespace {

template <class Function, class Handle>
void release(CUcontext context, Function* function, Handle handle) noexcept {
  try {
    const ContextScope scope(context);
    const std::shared_lock no_capture(capture_mutex());
    driver().cuCtxSynchronize();
    function(handle);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): see `Release`.
  }
}

/// After these, the driver refuses all further work in the context.
bool is_sticky(CUresult result) {
  switch (result) {
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED: return true;
    default: return false;
  }
}

}  // namespace

void fail_call(const char* call, CUresult result) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  driver().cuGetErrorName(result, &name);
  driver().cuGetErrorString(result, &meaning);
  const std::string reason = name != nullptr && meaning != nullptr
                                 ? text("{} ({})", meaning, name)
                                 : text("the driver returned {}", static_cast<int>(result));
  if (result == CUDA_ERROR_OUT_OF_MEMORY) fail<OutOfMemoryError>("{} failed: {}", call, reason);
  fail<DeviceError>(
      "{} failed: {}{}", call, reason,
      is_sticky(result) ? "; the device was lost, and the process must be restarted" : "");
}

std::shared_mutex& capture_mutex() {
  static std::shared_mutex mutex;
  return mutex;
}

void Release::operator()(CUevent event) const noexcept {
  if (!driver().fork_guard.inherited()) driver().cuEventDestroy(event);
}

void Release::operator()(CUmodule module) const noexcept {
  release(context, driver().cuModuleUnload, module);
}

void Release::operator()(CUstream stream) const noexcept {
  release(context, driver().cuStreamDestroy, stream);
}

void Release::operator()(std::byte* host) const noexcept {
  release(context, driver().cuMemFreeHost, host);
}

void Release::operator()(CUdeviceptr memory) const noexcept {
  release(context, driver().cuMemFree, memory);
}

}  // namespace rushlight::gpu::cuda
