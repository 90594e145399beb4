#pragma once

// What the kernels that solve linear systems have in common.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/plans/linear_algebra.h"
#include "gpu/backend.h"
#include "gpu/kernels/matrix_argument.h"

namespace rushlight::gpu {

/// Where a kernel says which members are singular.
struct InfoArgument {
  Argument<std::int32_t*> positions;
  /// May be null.
  Argument<std::uint32_t*> signal;

  void report(U32 member, I32 position) const {
    positions().store(member, position);
    when((position != 0) & (signal().address() != 0), [&] { signal().store(0, 1); });
  }
};

/// The arguments of a kernel that factors and solves at once. A job is one member with a few of its
/// right-hand sides. Each job factors the matrix anew, which costs less than storing the factors.
template <class T>
class SolveJobs {
 public:
  struct Job {
    /// Threads beyond the last job repeat it, and must store nothing.
    Condition exists;
    U32 member;
    U32 first_column;
  };

  SolveJobs(const LinearSystems& systems, int right_sides_per_job, std::byte* signal)
      : x_(systems.x),
        b_(systems.b),
        info_{systems.info.data_ptr(), signal},
        columns_(systems.x.size(kColumnDim)),
        count_(count(systems, right_sides_per_job)),
        per_member_(ceil_div(systems.x.size(kColumnDim), right_sides_per_job)) {}

  static std::int64_t count(const LinearSystems& systems, int right_sides_per_job) {
    return systems.x.size(kBatchDim) * ceil_div(systems.x.size(kColumnDim), right_sides_per_job);
  }
  U32 count() const { return count_(); }

  Job job(U32 index, int right_sides_per_job) const {
    const auto [member, chunk] = per_member_.divide(smaller(index, count_() - 1));
    return {index < count_(), member, chunk * right_sides_per_job};
  }

  Traced<T> load_b(const Job& job, U32 row, int column) const {
    return b_.load(job.member, row, smaller(job.first_column + column, columns_() - 1));
  }

  void store_x(const Job& job, U32 row, int column, const Traced<T>& value) const {
    const U32 place = job.first_column + column;
    when(column == 0 ? Condition(true) : place < columns_(),
         [&] { x_.at(job.member, row, 0).store(place, value); });
  }

  void report(const Job& job, I32 position) const {
    when(job.first_column == 0, [&] { info_.report(job.member, position); });
  }

 private:
  MatricesArgument<T> x_;
  MatricesArgument<const T> b_;
  InfoArgument info_;
  Argument<std::uint32_t> columns_;
  Argument<std::uint32_t> count_;
  Divisor per_member_;
};

/// Keeps the position from 1 of the first pivot that is zero.
template <class Entry>
void note_pivot(Variable<I32>& info, const math::Pivot<Entry>& pivot, U32 step) {
  info = select(pivot.is_zero() & (info.get() == 0), cast<std::int32_t>(step + 1), info);
}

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
