#pragma once

#include <algorithm>
#include <optional>

#include "gpu/kernels/matrix_argument.h"
#include "math/pivot.h"

namespace rushlight::gpu {

/// Finds the thread of a team that has the best pivot. Its position takes the place of the merit's
/// last bits, so that one word decides; the winner is within a thousandth of the largest.
class PivotElection {
 public:
  /// The shared memory that it may take for each thread.
  static constexpr int kBytesPerThread = 4;

  PivotElection(int team_size, int group_size)
      : team_size_(team_size),
        cluster_(device_limits().subgroup_shuffle
                     ? std::min(team_size, device_limits().subgroup_size)
                     : 1) {
    if (cluster_ < team_size) leaders_.emplace(group_size / cluster_);
  }

  /// The top 31 bits of `math::pivot_merit`, which are zero only for zero.
  template <class Entry>
  static U32 merit_of(const Entry& candidate) {
    Words words;
    append_words(words, math::pivot_merit(candidate));
    return words.size() == 1 ? words[0] : words[1] | smaller(words[0], 1);
  }

  /// At least one thread must be `running`, and a barrier must come between two elections.
  Condition wins(U32 merit, Condition running) const {
    const U32 spare = team_size_ - 1;
    const U32 rounded_up = (smaller(merit, 0x7FFF0000) + spare) & ~spare;
    const U32 ballot = select(running, rounded_up | (~thread_index() & spare) | 0x80000000, 0);
    U32 best = ballot;
    for (int mask = 1; mask < cluster_; mask *= 2) {
      best = larger(best, shuffle_xor(best, mask, cluster_));
    }
    if (leaders_) best = best_of_clusters(best);
    return ballot == best;
  }

 private:
  U32 best_of_clusters(U32 best) const {
    const int clusters = team_size_ / cluster_;
    when(thread_index() % cluster_ == 0, [&] { leaders_->store(thread_index() / cluster_, best); });
    team_barrier(team_size_);
    const U32 first = thread_index() / team_size_ * clusters;
    for (const U32 other : load_runs(*leaders_, first, clusters, std::min(clusters, 4))) {
      best = larger(best, other);
    }
    return best;
  }

  int team_size_;
  /// The threads that can shuffle among themselves.
  int cluster_;
  std::optional<Shared<U32>> leaders_;
};

}  // namespace rushlight::gpu
