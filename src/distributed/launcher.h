#pragma once

// What can be learnt of the launcher without MPI, from the environment and from /proc.

#include <filesystem>
#include <optional>

namespace rushlight::distributed {

/// The variable's value, or -1.
int number_in(const char* variable);

/// The program of the launcher that started this process, or else of the one on the PATH.
std::optional<std::filesystem::path> launcher_program();

/// How many of the ranks on this machine the launcher has yet to start, or has seen exit. Zero if
/// that cannot be told.
int count_absent_ranks();

}  // namespace rushlight::distributed
