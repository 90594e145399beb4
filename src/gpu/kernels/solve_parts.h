#pragma once

// What the kernels that solve linear systems have in common.

#include <cstddef>
#include <cstdint>

#include "core/plans/linear_algebra.h"
#include "gpu/backend.h"
#include "gpu/kernels/failures.h"
#include "gpu/kernels/matrix_argument.h"
#include "gpu/kernels/pivot_election.h"

namespace rushlight::gpu {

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

}  // namespace rushlight::gpu
