#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "rushlight/distributed.h"

namespace rushlight::distributed {

/// A group as one process sees it. A member is a position in `ranks`.
struct Group {
  /// Throws if there is no default group for the handle to stand for.
  static std::shared_ptr<Group> of(const ProcessGroup& handle);

  int size() const { return static_cast<int>(ranks.size()); }
  /// -1 if the rank is not among them.
  int find_member(int rank) const;
  /// Throws instead, naming the argument.
  int member_of(int rank, const char* argument) const;

  /// The same on all ranks.
  std::uint64_t id = 0;
  std::vector<int> ranks;
  /// This process's place, or -1.
  int member = -1;
  Backend backend = Backend::MPI;
  Timeout timeout{};
  std::atomic<bool> is_destroyed = false;
};

/// A hash that all builds agree on.
std::uint64_t fingerprint(std::string_view text);

}  // namespace rushlight::distributed
