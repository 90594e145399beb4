#pragma once

#include <sys/resource.h>

#include <cstdint>

namespace rushlight {

/// A write beyond the limit of `ulimit -f` would raise a signal that ends the process.
inline bool is_allowed_file_size(std::uint64_t bytes) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes <= limit.rlim_cur;
}

}  // namespace rushlight
