#include "gpu/cuda/compiler.h"

#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <memory>
#include <type_traits>
#include <vector>

#include "core/fail.h"
#include "gpu/cuda/vendor_library.h"
#include "gpu/disk_cache.h"
#include "gpu/process.h"

namespace rushlight::gpu::cuda {
namespace {

struct Nvrtc {
  Nvrtc();

  void check(const char* call, nvrtcResult result) const {
    if (result != NVRTC_SUCCESS) {
      fail<DeviceError>("{} failed: {}", call, nvrtcGetErrorString(result));
    }
  }

  VendorLibrary library{"nvrtc", {.cuda12 = 12, .cuda13 = 13}};
  RUSHLIGHT_IMPORT(nvrtcCompileProgram);
  RUSHLIGHT_IMPORT(nvrtcCreateProgram);
  RUSHLIGHT_IMPORT(nvrtcDestroyProgram);
  RUSHLIGHT_IMPORT(nvrtcGetCUBIN);
  RUSHLIGHT_IMPORT(nvrtcGetCUBINSize);
  RUSHLIGHT_IMPORT(nvrtcGetErrorString);
  RUSHLIGHT_IMPORT(nvrtcGetNumSupportedArchs);
  RUSHLIGHT_IMPORT(nvrtcGetPTX);
  RUSHLIGHT_IMPORT(nvrtcGetPTXSize);
  RUSHLIGHT_IMPORT(nvrtcGetProgramLog);
  RUSHLIGHT_IMPORT(nvrtcGetProgramLogSize);
  RUSHLIGHT_IMPORT(nvrtcGetSupportedArchs);
  RUSHLIGHT_IMPORT(nvrtcVersion);

  int major = 0;
  int minor = 0;
};

Nvrtc::Nvrtc() {
  check("nvrtcVersion", nvrtcVersion(&major, &minor));
  // NVRTC opens this by its bare name, which fails outside the system's search path.
  library.preload_sibling(text("libnvrtc-builtins.so.{}.{}", major, minor));
}

struct DestroyProgram {
  void operator()(nvrtcProgram raw) const noexcept { imported<Nvrtc>().nvrtcDestroyProgram(&raw); }
};
using Program = std::unique_ptr<std::remove_pointer_t<nvrtcProgram>, DestroyProgram>;

/// The newest architecture that the compiler knows and the device can run.
int architecture_for(const Nvrtc& nvrtc, int compute_capability) {
  int count = 0;
  nvrtc.check("nvrtcGetNumSupportedArchs", nvrtc.nvrtcGetNumSupportedArchs(&count));
  std::vector<int> known(count);  // In ascending order.
  nvrtc.check("nvrtcGetSupportedArchs", nvrtc.nvrtcGetSupportedArchs(known.data()));
  const auto beyond = std::ranges::upper_bound(known, compute_capability);
  if (beyond == known.begin()) {
    fail<DeviceError>(
        "NVRTC {}.{} cannot compile for compute capability {}.{}; use an older CUDA toolkit, or "
        "this GPU's vulkan device",
        nvrtc.major, nvrtc.minor, compute_capability / 10, compute_capability % 10);
  }
  return *(beyond - 1);
}

std::string output_of(const Program& program, decltype(nvrtcGetPTXSize)* get_size,
                      decltype(nvrtcGetPTX)* get) {
  const Nvrtc& nvrtc = imported<Nvrtc>();
  std::size_t size = 0;
  nvrtc.check("measuring NVRTC's output", get_size(program.get(), &size));
  std::string output(size, '\0');
  nvrtc.check("reading NVRTC's output", get(program.get(), output.data()));
  return output;
}

Program run_nvrtc(const Nvrtc& nvrtc, const std::string& source, ArrayRef<const char*> options) {
  nvrtcProgram raw = nullptr;
  nvrtc.check("nvrtcCreateProgram",
              nvrtc.nvrtcCreateProgram(&raw, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  Program program(raw);
  const nvrtcResult result =
      nvrtc.nvrtcCompileProgram(raw, static_cast<int>(options.size()), options.data());
  if (result != NVRTC_SUCCESS) {
    const std::string log =
        output_of(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog);
    fail<DeviceError>("NVRTC refused a kernel with {}:\n{}", nvrtc.nvrtcGetErrorString(result),
                      log.c_str());
  }
  return program;
}

}  // namespace

std::string compiler_problem() {
  try {
    imported<Nvrtc>();
  } catch (const DeviceError& error) {
    return error.what();
  }
  return {};
}

std::string compile(const std::string& source, int compute_capability, Instructions instructions) {
  const CompilerScope compiling;
  const Nvrtc& nvrtc = imported<Nvrtc>();
  const int architecture = architecture_for(nvrtc, compute_capability);
  const bool native = architecture == compute_capability;
  const std::string target = text("--gpu-architecture={}_{}{}", native ? "sm" : "compute",
                                  architecture, instructions == Instructions::Portable ? "" : "a");
  std::vector options = {target.c_str(), "--std=c++17",     "--fmad=false",
                         "--ftz=false",  "--prec-div=true", "--prec-sqrt=true"};
  // Kernels use nothing that the first leaves out, and the second turns off a cache like ours.
  if (std::pair(nvrtc.major, nvrtc.minor) >= std::pair(12, 4)) options.push_back("--minimal");
  if (nvrtc.major >= 13) options.push_back("--no-cache");
  std::string command_line;
  for (const char* option : options) command_line += text("{} ", option);

  return DiskCache::of_user().find_or_compile(
      {.compiler = text("NVRTC {}.{}", nvrtc.major, nvrtc.minor),
       .options = command_line,
       .device = text("compute capability {}", compute_capability),
       .source = source},
      [&] {
        const Program program = run_nvrtc(nvrtc, source, options);
        return native ? output_of(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)
                      : output_of(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX);
      });
}

}  // namespace rushlight::gpu::cuda
