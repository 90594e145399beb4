#pragma once

#include <vector>

#include "gpu/kernels/encoded_matrices.h"
#include "gpu/kernels/tiling.h"

namespace rushlight::gpu {

/// One input's way from global memory, through a team's slices, to a thread's registers.
///
/// The first slice is the one that may be short, so the others are read without a test. Offsets
/// within a slice must fit 32 bits. Lines beyond the input's end repeat its last.
class ProductSide {
 public:
  /// Where a tile starts in the input's [batch, lines, inner].
  struct Origin {
    U32 member;
    U32 line;
    U32 inner;
  };

  /// A thread's team in its group, and its rank in that team.
  struct Place {
    U32 team;
    U32 rank;
  };

  /// `position` is the thread's among those that share out the tile's lines.
  ProductSide(const Tiling& tiling, const SideTiling& side, const EncodedMatrices& input,
              const Origin& origin, U32 line_count, const Place& place, U32 position);

  /// Fetches a slice of `length` terms, with zeros after them.
  void take_first(U32 length);
  /// Starts to load this thread's share of the next slice.
  void fetch();
  /// Puts what was fetched in one of the buffers.
  void stash(U32 buffer) const;

  /// The entries of this thread's lines at one depth of a slice.
  Words read(U32 buffer, int depth) const;
  /// This thread's `i`th line of the input is the sum of these two.
  U32 first_line() const;
  int line_distance(int i) const;

 private:
  /// One of the thread's accesses to each slice.
  struct Run {
    U32 depth;
    U32 offset;
    U32 slot;
  };

  Run make_run(int i, U32 rank, U32 lines_left) const;
  Words load(U32 offset) const;
  void advance(U32 terms);
  void store(const Run& run, const Words& packed, U32 buffer) const;
  U32 start_of(U32 buffer) const;

  const Tiling& tiling_;
  const SideTiling& side_;
  const EncodedMatrices& input_;
  int entry_words_;
  int pitch_;
  SharedWords slices_;
  U32 team_start_;
  U32 position_;
  U32 tile_line_;
  Variable<U64> address_;
  std::vector<Run> runs_;
  std::vector<std::vector<Variable<U32>>> fetched_;
};

}  // namespace rushlight::gpu
