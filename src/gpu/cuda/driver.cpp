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
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): see `Release`.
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
  fail<DeviceError>("{} failed: {}", call, reason);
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
