// The library finds NVIDIA's functions with `dlsym`, which here gives it others for some.

#include <dlfcn.h>

#include <atomic>
#include <string_view>

#include "faults/injection.h"

#if __has_include(<cuda.h>) && __has_include(<nvrtc.h>)
#include <cuda.h>
#include <nvrtc.h>

namespace rushlight::faults {
namespace {

constinit std::atomic<bool> is_lost = false;

template <Requests kKind, int kObjects>
struct Refusing {
  static CUresult call(auto& real, auto... arguments) {
    if (is_lost) return CUDA_ERROR_ILLEGAL_ADDRESS;
    if (is_refused(kKind, origin_of(real))) return CUDA_ERROR_OUT_OF_MEMORY;
    const CUresult result = real(arguments...);
    if (result != CUDA_SUCCESS) return result;
    holdings.driver_objects += kObjects;
    if (kKind == kCompilation) ++live_kernels;
    return result;
  }
};

struct Destroying {
  static CUresult call(auto& real, auto... arguments) {
    --holdings.driver_objects;
    return is_lost ? CUDA_ERROR_ILLEGAL_ADDRESS : real(arguments...);
  }
};

struct Unloading {
  static CUresult call(auto& real, auto... arguments) {
    --live_kernels;
    return Destroying::call(real, arguments...);
  }
};

/// The error is a sticky one, which the context never gets over.
struct Losing {
  static CUresult call(auto& real, auto... arguments) {
    if (is_refused(kDeviceWork, origin_of(real))) is_lost = true;
    return is_lost ? CUDA_ERROR_ILLEGAL_ADDRESS : real(arguments...);
  }
};

struct Compiling {
  static nvrtcResult call(auto& real, auto... arguments) {
    return is_refused(kCompilation, origin_of(real)) ? NVRTC_ERROR_OUT_OF_MEMORY
                                                     : real(arguments...);
  }
};

/// `kLine` gives each function a place of its own.
template <class Seam, int kLine, class Result, class... Args>
void* stand_in_for(Result (*function)(Args...)) {
  static Result (*real)(Args...);
  real = function;
  return reinterpret_cast<void*>(+[](Args... arguments) { return Seam::call(real, arguments...); });
}

// The headers rename functions to their versions, so a name is expanded before it is quoted.
#define QUOTED(name) #name
#define TAKE_OVER(function, ...) \
  if (name == QUOTED(function))  \
  return stand_in_for<__VA_ARGS__, __LINE__>(reinterpret_cast<decltype(&(function))>(found))

void* stand_in_for(std::string_view name, void* found) {
  TAKE_OVER(cuMemAlloc, Refusing<kSegment, 1>);
  TAKE_OVER(cuMemHostAlloc, Refusing<kSegment, 1>);
  TAKE_OVER(cuMemHostRegister, Refusing<kSegment, 1>);
  TAKE_OVER(cuEventCreate, Refusing<kSegment, 1>);
  TAKE_OVER(cuGraphCreate, Refusing<kSegment, 0>);
  TAKE_OVER(cuGraphInstantiate, Refusing<kSegment, 1>);
  TAKE_OVER(cuStreamCreateWithPriority, Refusing<kSegment, 0>);
  TAKE_OVER(cuModuleLoadData, Refusing<kCompilation, 1>);
  TAKE_OVER(nvrtcCompileProgram, Compiling);
  TAKE_OVER(cuMemFree, Destroying);
  TAKE_OVER(cuMemFreeHost, Destroying);
  TAKE_OVER(cuMemHostUnregister, Destroying);
  TAKE_OVER(cuEventDestroy, Destroying);
  TAKE_OVER(cuGraphExecDestroy, Destroying);
  TAKE_OVER(cuModuleUnload, Unloading);
  TAKE_OVER(cuLaunchKernel, Losing);
  TAKE_OVER(cuGraphLaunch, Losing);
  TAKE_OVER(cuMemcpyHtoDAsync, Losing);
  TAKE_OVER(cuMemcpyDtoHAsync, Losing);
  TAKE_OVER(cuCtxSynchronize, Losing);
  TAKE_OVER(cuStreamSynchronize, Losing);
  TAKE_OVER(cuStreamQuery, Losing);
  TAKE_OVER(cuStreamWaitEvent, Losing);
  TAKE_OVER(cuEventRecord, Losing);
  TAKE_OVER(cuEventQuery, Losing);
  TAKE_OVER(cuEventSynchronize, Losing);
  return found;
}

}  // namespace
}  // namespace rushlight::faults

#else

namespace rushlight::faults {
static void* stand_in_for(std::string_view /*name*/, void* found) { return found; }
}  // namespace rushlight::faults

#endif

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" decltype(dlsym) __real_dlsym;
extern "C" void* __wrap_dlsym(void* library, const char* name) {
  void* found = __real_dlsym(library, name);
  return found != nullptr ? rushlight::faults::stand_in_for(name, found) : nullptr;
}
// NOLINTEND(bugprone-reserved-identifier)
