#pragma once

// The QR iteration on a whole banded matrix in each lane. Every lane has its own block and shift,
// so its result does not depend on the others. The loops over rows run on the CPU, and are unrolled
// by tracing for a GPU. Besides `Cell`, the `Control` has:
//
//   where(mask, body)               runs `body` if a lane needs it, and then perhaps in all lanes
//   repeat(limit, prepare, body)    runs `body(prepare())` while the mask `found()` of that holds
//                                   in some lane, but at most `limit` times

#include <cstddef>

#include "math/qr_sweeps.h"

namespace rushlight::math {

/// Vectors that follow each other. Rotations are real, so a complex entry is just two numbers.
template <class Cell>
struct SmallVectors {
  Cell* numbers = nullptr;
  /// Zero if no vectors are wanted.
  int length = 0;

  RUSHLIGHT_INLINE Cell* operator[](std::ptrdiff_t i) const { return numbers + i * length; }
};

template <template <class, class> class SweepOf, RealLanes V, class Control>
class SmallDiagonalization {
  using Cell = typename Control::template Cell<V>;
  using Sweep = SweepOf<V, Control>;
  static constexpr int kSides = Sweep::kSides;
  static constexpr bool kSingularValues = kSides == 2;

 public:
  /// Both bands have n entries, and the last one beside the diagonal is zero.
  Cell* diagonal;
  Cell* beside;
  int n;
  SmallVectors<Cell> sides[kSides];

  /// Leaves the sorted values on the diagonal, at the scale of the original matrix.
  RUSHLIGHT_SHARED void run(Rescaling<V> rescaling) const {
    Control::repeat(
        max_sweeps(n), [&] { return find_block(); }, [&](const Block& block) { sweep(block); });
    Mask<V> failed = rescaling.failed();
    for (int i = 0; i + 1 < n; ++i) failed = failed | (row(i).beside != V(0));
    if constexpr (kSingularValues) drop_signs();
    sort();
    for (int i = 0; i < n; ++i) diagonal[i] = rescaling.undo(diagonal[i]);
    Control::where(failed, [&] {
      spoil(diagonal, n, failed);
      for (const auto& side : sides) spoil(side.numbers, n * side.length, failed);
    });
  }

 private:
  struct Block {
    V first;
    V last;
    BlockEnds<V> ends;

    RUSHLIGHT_INLINE Mask<V> found() const { return last != V(0); }
  };

  RUSHLIGHT_INLINE static V index(int i) { return static_cast<Element<V>>(i); }
  RUSHLIGHT_INLINE static void set(Cell& cell, const Mask<V>& mask, const V& value) {
    cell = select(mask, value, V(cell));
  }
  RUSHLIGHT_INLINE static BandRow<V> either(const Mask<V>& mask, const BandRow<V>& if_true,
                                            const BandRow<V>& if_false) {
    return {select(mask, if_true.diagonal, if_false.diagonal),
            select(mask, if_true.beside, if_false.beside)};
  }
  RUSHLIGHT_INLINE BandRow<V> row(int i) const { return {diagonal[i], beside[i]}; }

  /// Also zeroes all that is negligible beside the diagonal.
  RUSHLIGHT_INLINE Block find_block() const {
    BlockSearch<V, V, Control> search;
    BlockEnds<V> ends = {{1, 1}, {1, 1}, 1, 1};
    for (int i = n - 2; i >= 0; --i) {
      const BandRow<V> own = row(i);
      const V next = diagonal[i + 1];
      const Mask<V> coupled = Sweep::couples(own, next);
      beside[i] = select(coupled, own.beside, 0);
      const Mask<V> opens = coupled & !search.found();
      search.visit(index(i), coupled, own.diagonal, next);
      ends.first = either(coupled & (search.first() == index(i)), own, ends.first);
      ends.last_but_one = either(opens, own, ends.last_but_one);
      ends.last_diagonal = select(opens, next, ends.last_diagonal);
    }
    ends.smallest = search.smallest();
    return {search.first(), search.last(), ends};
  }

  RUSHLIGHT_INLINE void sweep(const Block& block) const {
    Sweep chase(block.ends);
    for (int i = 0; i + 1 < n; ++i) {
      const Mask<V> active = (block.first <= index(i)) & (index(i) < block.last);
      Control::where(active, [&] {
        const auto step = chase.advance(row(i + 1), active);
        if (i > 0) set(beside[i - 1], active & (block.first != index(i)), step.above);
        set(diagonal[i], active, step.diagonal);
        set(beside[i], active, chase.above());
        set(diagonal[i + 1], active, chase.diagonal());
#pragma GCC unroll 2
        for (int side = 0; side < kSides; ++side) {
          const auto& [c, s] = step.rotations[side];
          rotate(sides[side], i, {select(active, c, 1), select(active, s, 0)});
        }
      });
    }
  }

  RUSHLIGHT_INLINE static void rotate(SmallVectors<Cell> vectors, int i, Rotation<V> rotation) {
    Cell* const first = vectors[i];
    Cell* const second = vectors[i + 1];
    for (int k = 0; k < vectors.length; ++k) {
      const V x = first[k];
      const V y = second[k];
      first[k] = rotation.first(x, y);
      second[k] = rotation.second(x, y);
    }
  }

  RUSHLIGHT_INLINE void drop_signs() const {
    const SmallVectors<Cell> right = sides[1];
    for (int i = 0; i < n; ++i) {
      const V value = diagonal[i];
      const V sign = select(value < V(0), V(-1), 1);
      for (int k = 0; k < right.length; ++k) right[i][k] = V(right[i][k]) * sign;
      diagonal[i] = magnitude(value);
    }
  }

  /// Batcher's merge exchange (Knuth, "The Art of Computer Programming", 5.2.2, algorithm M).
  RUSHLIGHT_INLINE void sort() const {
    int top = 1;
    while (2 * top < n) top *= 2;
    for (int p = top; p > 0; p /= 2) {
      for (int q = top, r = 0, distance = p; distance > 0; distance = q - p, q /= 2, r = p) {
        for (int i = 0; i + distance < n; ++i) {
          if ((i & p) == r) order(i, i + distance);
        }
      }
    }
  }

  RUSHLIGHT_INLINE void order(int i, int j) const {
    const V earlier = diagonal[i];
    const V later = diagonal[j];
    const Mask<V> wrong = kSingularValues ? earlier < later : later < earlier;
    const auto exchange = [&](Cell& first, Cell& second) {
      const V x = first;
      set(first, wrong, second);
      set(second, wrong, x);
    };
    exchange(diagonal[i], diagonal[j]);
    for (const SmallVectors<Cell> side : sides) {
      for (int k = 0; k < side.length; ++k) exchange(side[i][k], side[j][k]);
    }
  }

  RUSHLIGHT_INLINE static void spoil(Cell* cells, int count, const Mask<V>& failed) {
    for (int i = 0; i < count; ++i) set(cells[i], failed, Format<V>::kNan);
  }
};

}  // namespace rushlight::math
