#pragma once

// What a binding to another language needs beyond distributed.h. It may change in any release.

#include <cstdint>
#include <optional>

#include "rushlight/distributed.h"

namespace rushlight::distributed::detail {

/// Where a process stands in its job, and among the job's processes on its machine.
struct Position {
  int rank = 0;
  int size = 1;
  int local_rank = 0;
  int local_size = 1;
};

/// What the launcher's variables say, with -1 for what they leave out. None if there are none.
RUSHLIGHT_API std::optional<Position> announced_position();
/// What MPI says, once the process has joined its job.
RUSHLIGHT_API Position position();

/// How many of this process's collectives have gone through NCCL.
RUSHLIGHT_API std::int64_t nccl_call_count();

}  // namespace rushlight::distributed::detail
