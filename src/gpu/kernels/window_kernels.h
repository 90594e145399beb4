#pragma once

// A line is all steps that may collide, and a slot is an element that they can reach. A group keeps
// totals for a window of slots in shared memory, and goes through a line in tiles of a step for
// each thread. Threads of a tile that have the same slot find each other, and the first of them
// combines their values in order.
//
// Short or interleaved lines share a group, a line with too many slots is read once for each
// window, and a long one is cut into parts whose totals a second kernel combines.

#include <cstddef>
#include <cstdint>

#include "gpu/kernels/indexed_arguments.h"

namespace rushlight::gpu {

/// What both kernels are keyed by and given. The first set of loops is along a line.
struct WindowTotals {
  IndexedLayout layout;
  /// Of the totals. Those of a count are int32, whatever the table's dtype.
  Combiner combiner;

  struct Arguments {
    IndexedArguments indexed;
    Argument<std::uint32_t> slots;
    Argument<std::uint64_t> slot_stride;
    /// [parts, slots, lines], if there is more than one part.
    Argument<std::byte*> partials;
  };

  ElementPointer partial(const Arguments& arguments, U32 part, U32 slot, U32 line) const;
  ElementPointer element(const Arguments& arguments, U32 slot, U32 line) const;
  /// Other slots may be another line's elements, or no tensor's.
  Condition is_touched(const Words& total) const;
  /// The bits of an element once it has got its total.
  Words updated(const Words& element, const Words& total) const;
};

/// Groups along x have different lines, along y different parts, and along z different windows.
struct WindowKernel {
  /// The tiles whose loads are under way at once.
  static constexpr int kTilesPerLoad = 4;
  /// The most shared memory that it needs beside the window.
  static constexpr int kOtherSharedBytes = 8192;

  WindowTotals totals;
  /// A key is a slot within the window, and then a line within the group.
  std::uint8_t key_bits;
  bool has_parts;

  struct Arguments {
    WindowTotals::Arguments totals;
    Argument<std::uint32_t> line_bits;
    Argument<std::uint32_t> steps_per_part;
  };

  static int group_size() { return kGroupSize; }
  void trace(const Arguments& arguments) const;
};

/// A team combines the parts of each slot of each line.
struct PartsKernel {
  WindowTotals totals;
  std::uint8_t team;

  struct Arguments {
    WindowTotals::Arguments totals;
    Divisor lines;
    Argument<std::uint32_t> parts;
  };

  static int group_size() { return kGroupSize; }
  void trace(const Arguments& arguments) const;
};

}  // namespace rushlight::gpu
