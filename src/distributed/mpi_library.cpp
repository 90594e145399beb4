#include "distributed/mpi_library.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "core/fail.h"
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

/// The variable's value, or -1.
int number_in(const char* variable) {
  const std::string_view value = environment(variable);
  int number = -1;
  std::from_chars(value.data(), value.data() + value.size(), number);
  return number;
}

std::vector<const char*> file_names() {
  if (number_in("OMPI_COMM_WORLD_RANK") >= 0) return {kOpenMpiFile};
  std::vector<const char*> names(std::begin(kMpichFiles), std::end(kMpichFiles));
  names.insert(number_in("PMI_RANK") >= 0 ? names.end() : names.begin(), kOpenMpiFile);
  return names;
}

/// The program of the nearest ancestor that belongs to a launcher, or an empty path.
fs::path running_launcher() {
  std::error_code ignored;
  for (pid_t process = getppid(); process > 1;) {
    fs::path program = fs::read_symlink(text("/proc/{}/exe", process), ignored);
    for (const char* start : {"mpirun", "mpiexec", "orte", "prte", "hydra"}) {
      if (program.filename().string().starts_with(start)) return program;
    }
    std::ifstream status(text("/proc/{}/status", process));
    process = 0;
    for (std::string word; process == 0 && status >> word;) {
      if (word == "PPid:") status >> process;
    }
  }
  return {};
}

fs::path launcher_on_path() {
  std::istringstream path{std::string(environment("PATH"))};
  for (std::string folder; std::getline(path, folder, ':');) {
    std::error_code error;
    fs::path program = fs::canonical(folder + "/mpiexec", error);
    if (folder.starts_with('/') && !error) return program;
  }
  return {};
}

/// Those of the launcher's installation come before the system's, which is the empty path.
std::vector<fs::path> folders() {
  fs::path launcher = running_launcher();
  if (launcher.empty()) launcher = launcher_on_path();
  if (launcher.empty()) return {fs::path()};
  const fs::path prefix = launcher.parent_path().parent_path();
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

std::optional<Position> detail::announced_position() {
  // Open MPI's mpirun; MPICH's and Intel's Hydra; Cray's PALS; Slurm's srun; any other on PMIx.
  constexpr const char* kVariables[][4] = {
      {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
       "OMPI_COMM_WORLD_LOCAL_SIZE"},
      {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
      {"PALS_RANKID", "", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"},
      {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", ""},
      {"PMIX_RANK", "", "", ""},
  };
  for (const auto& [rank, size, local_rank, local_size] : kVariables) {
    // A batch script and an interactive shell are tasks of Slurm too.
    if (std::string_view(rank) == "SLURM_PROCID" && number_in(size) <= 1) continue;
    if (number_in(rank) < 0) continue;
    return Position{number_in(rank), number_in(size), number_in(local_rank), number_in(local_size)};
  }
  return std::nullopt;
}

}  // namespace rushlight::distributed
