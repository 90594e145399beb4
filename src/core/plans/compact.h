#pragma once

// Work in which an element's place depends on counts: of true flags, or of repeats.

#include <cstdint>

#include "core/fault.h"
#include "rushlight/tensor.h"

namespace rushlight {

/// Pairs the true elements of a mask, in row-major order, with the rows of `packed`.
struct CompactPlan {
  enum class Job : std::uint8_t {
    /// Each row gets its element's coordinates, as int64. `packed` may have any strides.
    Coordinates,
    /// Bits move from `full` to `packed`, or back. Both are contiguous and have no lazy flag.
    Pack,
    Unpack,
  };

  Job job = Job::Coordinates;
  /// Contiguous, bool and not empty.
  const Tensor& mask;
  /// Has as many elements as the mask. Undefined for `Coordinates`.
  const Tensor& full;
  /// If it is undefined, the back end waits for the count and sets it to `allocate_packed`.
  Tensor& packed;
  /// For more true elements than rows, whose count is the fault's limit. If it is null, the excess
  /// is left out. A back end that throws at once does so before it writes anything.
  Complaint complain = nullptr;
};

Tensor allocate_packed(const CompactPlan& plan, std::int64_t rows);

/// Gives each element of `out` the number of the run that it lies in.
struct RunPlan {
  /// A contiguous vector of int32 or int64, which may be empty.
  const Tensor& out;
  /// Where each run ends: a contiguous vector of int64 that is not empty.
  const Tensor& ends;
  /// For a run of negative length, with a negative value; or else for a last end, the fault's
  /// value, that differs from the length of `out`, its limit.
  Complaint complain;
};

}  // namespace rushlight
