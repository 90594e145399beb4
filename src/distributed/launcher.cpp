#include "distributed/launcher.h"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <sstream>

#include "gpu/process.h"
#include "rushlight/distributed_binding.h"

namespace rushlight::distributed {
namespace {

namespace fs = std::filesystem;
using gpu::environment;

/// A process is named by its folder in /proc. The result is empty if there is none.
fs::path parent_of(const fs::path& process) {
  std::ifstream status(process / "status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("PPid:\t")) return "/proc/" + line.substr(line.find('\t') + 1);
  }
  return {};
}

fs::path program_of(const fs::path& process) {
  std::error_code ignored;
  return fs::read_symlink(process / "exe", ignored);
}

/// The nearest ancestor that belongs to a launcher. Each rank on this machine is a child of it.
std::optional<fs::path> launcher_process() {
  for (fs::path process = parent_of("/proc/self"); !process.empty(); process = parent_of(process)) {
    const std::string name = program_of(process).filename();
    for (const char* start : {"mpirun", "mpiexec", "orte", "prte", "hydra"}) {
      if (name.starts_with(start)) return process;
    }
  }
  return std::nullopt;
}

}  // namespace

int number_in(const char* variable) {
  const std::string_view value = environment(variable);
  int number = -1;
  std::from_chars(value.data(), value.data() + value.size(), number);
  return number;
}

std::optional<fs::path> launcher_program() {
  if (const std::optional<fs::path> process = launcher_process()) return program_of(*process);
  std::istringstream path{std::string(environment("PATH"))};
  for (std::string folder; std::getline(path, folder, ':');) {
    std::error_code error;
    fs::path program = fs::canonical(folder + "/mpiexec", error);
    if (folder.starts_with('/') && !error) return program;
  }
  return std::nullopt;
}

int count_absent_ranks() {
  const std::optional<detail::Position> position = detail::announced_position();
  const std::optional<fs::path> launcher = launcher_process();
  if (!position || !launcher) return 0;
  int absent = position->local_size;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc")) {
    if (entry.path().filename() != "self" && entry.path().filename() != "thread-self")
      absent -= parent_of(entry) == *launcher ? 1 : 0;
  }
  return std::max(absent, 0);
}

std::optional<detail::Position> detail::announced_position() {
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
