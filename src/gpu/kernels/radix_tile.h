#pragma once

// What the sorting kernels share: a group that holds a tile of elements in its registers, and
// orders them by one digit of their keys.

#include <bit>
#include <cstdint>
#include <vector>

#include "gpu/kernels/order_key.h"

namespace rushlight::gpu {

/// Part of a key. A digit has as many values as the group has threads, one for each to count.
struct TileShape {
  /// The threads that rank their items together. A word holds a bit for each and a count.
  static constexpr int kTeam = 16;

  std::uint16_t threads = 0;
  /// In each thread.
  std::uint8_t items = 0;
  ScalarType dtype = kBool;

  int size() const { return threads * items; }
  int digit_bits() const { return std::countr_zero(threads); }

  /// `flip` is zero for ascending order, and all ones for descending.
  U32 digit(const Words& element, U32 pass, U32 flip) const {
    return (OrderKey(dtype, element).bits_from(pass * digit_bits()) ^ flip) % threads;
  }
};

class RadixTile {
 public:
  explicit RadixTile(TileShape shape);

  /// Where in the tile this thread's items are, for `rank`.
  std::vector<U32> slots() const;

  struct Ranking {
    /// Where each item belongs.
    std::vector<U32> places;
    /// The first place of the digit that equals this thread's index.
    U32 digit_start;
  };
  /// A stable order of the tile, given the digit of each item.
  Ranking rank(const std::vector<U32>& digits) const;

  /// Moves the items to their places, and gives this thread those that are then in `slots`.
  std::vector<Words> exchange(std::vector<Words> items, const std::vector<U32>& places,
                              const std::vector<U32>& slots) const;

 private:
  int teams() const { return shape_.threads / TileShape::kTeam; }
  U32 rank_in_team(U32 counter) const;

  TileShape shape_;
  /// A counter for each team and digit while ranking, and a word of each item while exchanging.
  Shared<U32> room_;
};

}  // namespace rushlight::gpu
