#pragma once

// Sorting and searching. Both take any dtype but the complex ones, without lazy flags, and share
// one order: NaNs are equal and follow all numbers, and -0 equals +0.

#include <cstddef>
#include <cstdint>

#include "core/plans/elements.h"

namespace rushlight {

/// Orders each row of a contiguous matrix, equal elements by their positions, and gives some of the
/// result. Values keep their bits.
struct SortPlan {
  /// All but `Ranks` give one element of a row in ascending order.
  enum class Wanted : std::uint8_t {
    /// `count` elements, from the rank `first` on.
    Ranks,
    /// The lower median, or the first NaN if there is one. Floating-point only, like the next.
    Median,
    /// The lower median of the numbers, or of the NaNs if there is no number.
    MedianOfNumbers,
    /// The last element of the first longest run of equal numbers. No NaN equals another here.
    Mode,
  };

  Elements input = {};
  std::int64_t rows = 1;
  std::int64_t length = 0;
  bool descending = false;
  /// A promise that the elements are integers from 0 to below 2 to this power, if that is less than
  /// their width.
  int key_bits = 64;
  Wanted wanted = Wanted::Ranks;
  std::int64_t first = 0;
  std::int64_t count = 1;
  /// [rows, count], contiguous: the elements, and their positions in the row as int64. Either may
  /// be null.
  std::byte* values = nullptr;
  std::byte* indices = nullptr;
};

/// Looks for each element in a row of `values` in the same row of `sorted`. All three matrices are
/// contiguous.
struct SearchPlan {
  enum class Answer : std::uint8_t {
    /// How many elements come before the value.
    Left,
    /// How many do not come after it.
    Right,
    /// Which interval between neighbours holds it: each has its left end, and the last has both.
    /// The count of intervals if none does.
    Bin,
    /// Whether it is there, which NaN never is; and the opposite.
    Present,
    Absent,
  };

  Answer answer = Answer::Left;
  /// [rows, count]: bool for the last two answers, and otherwise int32 or int64.
  Elements output;
  /// [rows, length] and [rows, count], of one dtype. Neither is empty.
  Elements sorted;
  Elements values;
  std::int64_t rows = 1;
  std::int64_t length = 0;
  std::int64_t count = 0;
};

}  // namespace rushlight
