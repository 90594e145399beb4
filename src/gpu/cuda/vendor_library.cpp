#include "gpu/cuda/vendor_library.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <vector>

#include "core/fail.h"
#include "core/package_folders.h"
#include "gpu/process.h"

namespace rushlight::gpu::cuda {
namespace {

constexpr const char* kDriverFile = "libcuda.so.1";
constexpr int kOldestRelease = 12;
constexpr int kNewestRelease = 13;

void* try_open(const std::string& file) { return dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL); }

std::string folder_of(std::string_view path) {
  return std::string(path.substr(0, path.rfind('/')));
}

/// A driver runs the libraries of its own major release and of earlier ones.
int newest_runnable_release() {
  void* const driver = try_open(kDriverFile);
  if (driver == nullptr) return kNewestRelease;
  const auto get_version = reinterpret_cast<int (*)(int*)>(dlsym(driver, "cuDriverGetVersion"));
  int version = 0;
  if (get_version == nullptr || get_version(&version) != 0) return kNewestRelease;
  return std::clamp(version / 1000, kOldestRelease, kNewestRelease);
}

/// NVIDIA's name for the library's package, with `separator` between its words.
std::string package_of(std::string_view name, char separator) {
  return name == "nvrtc" ? text("cuda{}nvrtc", separator) : std::string(name);
}

/// From CUDA 13 on, the toolkit's wheels share one folder and have no release in their names.
bool has_separate_wheel(std::string_view name, int release) {
  return release == 12 || name == "cudnn" || name == "nccl";
}

/// What to put before the file's name. The system's search comes first, since it also finds the
/// copy that another library of this process has loaded.
std::vector<std::string> prefixes_for(std::string_view name, int release) {
  std::vector<std::string> prefixes = {""};
  const std::string wheel =
      has_separate_wheel(name, release) ? package_of(name, '_') : text("cu{}", release);
  for (const std::string& packages : package_folders()) {
    prefixes.push_back(text("{}/nvidia/{}/lib/", packages, wheel));
  }
  for (const std::string_view root :
       {environment("CUDA_HOME"), environment("CUDA_PATH"), std::string_view("/usr/local/cuda")}) {
    if (root.empty()) continue;
    prefixes.push_back(text("{}/lib64/", root));
    prefixes.push_back(text("{}/lib/", root));
  }
  return prefixes;
}

void* open_toolkit_library(std::string_view name, VendorLibrary::Versions versions) {
  const auto file_of = [&](int release) {
    return text("lib{}.so.{}", name, release == 12 ? versions.cuda12 : versions.cuda13);
  };
  const int newest = newest_runnable_release();
  for (int release = newest; release >= kOldestRelease; --release) {
    for (const std::string& prefix : prefixes_for(name, release)) {
      if (void* const handle = try_open(prefix + file_of(release))) return handle;
    }
  }
  fail<DeviceError>(
      "{} could not be loaded; install the CUDA toolkit {} and set CUDA_HOME, or run: pip install "
      "nvidia-{}{}",
      file_of(newest), newest, package_of(name, '-'),
      has_separate_wheel(name, newest) ? text("-cu{}", newest) : "");
}

}  // namespace

VendorLibrary::VendorLibrary(std::string_view name, Versions versions)
    : handle_(open_toolkit_library(name, versions)) {}

VendorLibrary VendorLibrary::driver() {
  if (void* const handle = try_open(kDriverFile)) return VendorLibrary(handle);
  fail<DeviceError>(
      "NVIDIA's driver could not be loaded ({}); install version 525 or later, and in a container "
      "pass the GPU through",
      dlerror());
}

void VendorLibrary::preload_sibling(const std::string& file) const {
  try_open(text("{}/{}", folder_of(path()), file));
}

void* VendorLibrary::address_of(const char* symbol) const {
  if (void* const address = dlsym(handle_, symbol)) return address;
  fail<DeviceError>("{} lacks the function {}; install a newer version", path(), symbol);
}

std::string VendorLibrary::path() const {
  const link_map* loaded = nullptr;
  dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&loaded));
  return loaded->l_name;
}

}  // namespace rushlight::gpu::cuda
