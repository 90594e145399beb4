#include "distributed/mpi_library.h"

#include <dlfcn.h>

#include <cstring>
#include <filesystem>
#include <sstream>

#include "core/fail.h"
#include "distributed/launcher.h"
#include "distributed/transport.h"
#include "gpu/process.h"

namespace rushlight::distributed {
namespace {

namespace fs = std::filesystem;
using gpu::environment;

// Open MPI 3 to 5; and the names under which MPICH's interface comes, as in Intel's and Cray's MPI.
constexpr const char* kOpenMpiFile = "libmpi.so.40";
constexpr const char* kMpichFiles[] = {"libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12"};
constexpr const char* kLibraryVariable = "RUSHLIGHT_MPI_LIBRARY";

std::vector<const char*> file_names() {
  if (number_in("OMPI_COMM_WORLD_RANK") >= 0) return {kOpenMpiFile};
  std::vector<const char*> names(std::begin(kMpichFiles), std::end(kMpichFiles));
  names.insert(number_in("PMI_RANK") >= 0 ? names.end() : names.begin(), kOpenMpiFile);
  return names;
}

/// Those of the launcher's installation come before the system's, which is the empty path.
std::vector<fs::path> folders() {
  const std::optional<fs::path> launcher = launcher_program();
  if (!launcher) return {fs::path()};
  const fs::path prefix = launcher->parent_path().parent_path();
  return {prefix / "lib", prefix / "lib64", {}};
}

std::optional<void*> loaded_handle() {
  // A program that links Open MPI has copies of its objects, which only this lookup finds.
  if (dlsym(RTLD_DEFAULT, "MPI_Init_thread") != nullptr) return RTLD_DEFAULT;
  for (const char* name : file_names()) {
    if (void* const handle = dlopen(name, RTLD_LAZY | RTLD_NOLOAD)) return handle;
  }
  return std::nullopt;
}

void* open_library() {
  if (const std::optional<void*> handle = loaded_handle()) return *handle;
  if (const std::string named(environment(kLibraryVariable)); !named.empty()) {
    if (void* const handle = dlopen(named.c_str(), RTLD_LAZY)) return handle;
    fail("{} could not be loaded ({}); expected the path of an MPI library", kLibraryVariable,
         dlerror());
  }
  const std::vector<const char*> names = file_names();
  for (const fs::path& folder : folders()) {
    for (const char* name : names) {
      if (void* const handle = dlopen((folder / name).c_str(), RTLD_LAZY)) return handle;
    }
  }
  fail(
      "{} could not be loaded; install Open MPI (apt install openmpi-bin) or MPICH (pip install "
      "mpich), or set {} to the path of the launcher's library",
      names.front(), kLibraryVariable);
}

}  // namespace

const MpiLibrary& MpiLibrary::get() {
  static const MpiLibrary library(open_library());
  return library;
}

bool MpiLibrary::is_loaded() { return loaded_handle().has_value(); }

void* MpiLibrary::find(const char* symbol) const { return dlsym(handle_, symbol); }

void* MpiLibrary::require(const char* symbol) const {
  if (void* const address = find(symbol)) return address;
  fail("the MPI library lacks {}; expected one for MPI 3.0 or later", symbol);
}

std::string MpiLibrary::describe() const {
  char version[8192] = {};  // MPICH's MPI_MAX_LIBRARY_VERSION_STRING, which is the larger.
  int length = 0;
  reinterpret_cast<int (*)(char*, int*)>(require("MPI_Get_library_version"))(version, &length);
  std::istringstream words(std::string(version, std::strcspn(version, ",\n")));
  std::string line;
  for (std::string word; words >> word;) line += (line.empty() ? "" : " ") + word;
  return line;
}

bool is_mpi_job() {
  if (detail::announced_position() || !environment(kLibraryVariable).empty()) return true;
  if (!MpiLibrary::is_loaded()) return false;
  int is_started = 0;
  reinterpret_cast<int (*)(int*)>(MpiLibrary::get().require("MPI_Initialized"))(&is_started);
  return is_started != 0;
}

bool is_mpi_available() try {
  MpiLibrary::get();
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace rushlight::distributed
