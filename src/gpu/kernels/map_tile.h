#pragma once

// A group's square of the first two dimensions of a map, in which transposed inputs are turned.

#include <cstdint>
#include <span>

#include "core/function_ref.h"
#include "gpu/kernels/elements.h"
#include "gpu/kernels/indexing.h"

namespace rushlight::gpu {

class MapTile {
 public:
  static constexpr int kEdge = 32;
  /// A shorter dimension leaves too much of a tile empty.
  static constexpr int kShortestDimension = kEdge / 2;

  struct Point {
    Coordinates place;
    /// Otherwise the place is that of some other point.
    Condition wanted;
    /// Which element of a staged input is its own.
    U32 cell;
  };

  /// The shared memory that a staged input takes. An extra column spreads it over the banks.
  static int words(ScalarType dtype) { return kEdge * (kEdge + 1) * words_in(dtype); }

  /// `corner` counts tiles along the first two dimensions, whose sizes in elements follow.
  MapTile(Coordinates corner, U32 columns, U32 rows, int threads);

  /// Copies an input to shared memory, with neighbouring threads on neighbouring rows.
  SharedWords stage(ScalarType dtype, FunctionRef<Words(const Coordinates&)> load) const;
  /// Waits for the staging, and then loops over the thread's points, `count` at a time.
  void for_each_step(int count, FunctionRef<void(std::span<const Point>)> visit) const;

 private:
  Coordinates corner_;
  U32 columns_;
  U32 rows_;
  int threads_;
};

}  // namespace rushlight::gpu
