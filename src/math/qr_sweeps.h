#pragma once

// The implicit QR iteration on real symmetric tridiagonal and upper bidiagonal matrices (Golub and
// Van Loan, "Matrix Computations", 8.3 and 8.6), at the scale of a `Rescaling`.
//
// Row i has `diagonal` and, to the right of it, `beside`. The caller owns the loops and the arrays.
// It finds the last block that has not split, and then carries a sweep down that block's rows.
//
// `Control::Cell<V>` holds a V across the branches and loops of `Control`.

#include "math/pivot.h"
#include "math/rescaling.h"

namespace rushlight::math {

/// A matrix takes about two sweeps for each row. One that takes more than this has failed.
constexpr std::int64_t max_sweeps(std::int64_t n) { return 8 * n + 8; }

template <RealLanes V>
struct Rotation {
  V cosine;
  V sine;

  RUSHLIGHT_INLINE V first(const V& x, const V& y) const {
    return multiply_add(cosine, x, sine * y);
  }
  RUSHLIGHT_INLINE V second(const V& x, const V& y) const {
    return multiply_add(cosine, y, -sine * x);
  }

  /// The one that takes (x, y) to (length, 0). If both are negligible it is the identity.
  RUSHLIGHT_INLINE static Rotation onto_axis(const V& x, const V& y) {
    const V square = multiply_add(x, x, y * y);
    const Mask<V> negligible = square < Rescaling<V>::kLeastSquare;
    Rotation exact;
    if constexpr (requires { V::reciprocal_square_root(square); }) {
      // Newton's step on the pair itself leaves no bias in its length, which would add up.
      const V estimate = V::reciprocal_square_root(square);
      const V c = x * estimate;
      const V s = y * estimate;
      const V defect = multiply_add(-s, s, multiply_add(-c, c, 1));
      exact = {multiply_add(c * Element<V>{0.5}, defect, c),
               multiply_add(s * Element<V>{0.5}, defect, s)};
    } else {
      const V length = square_root(square);
      exact = {x / length, y / length};
    }
    return {select(negligible, V(1), exact.cosine), select(negligible, V(0), exact.sine)};
  }
};

/// Finds the last block, when it is shown the rows from the bottom up.
template <RealLanes V, class Index, class Control>
class BlockSearch {
 public:
  RUSHLIGHT_INLINE BlockSearch() : first_(Index(0)), last_(Index(0)), smallest_(V(0)) {}

  /// `coupled` says that `row` has not split from the next.
  RUSHLIGHT_INLINE void visit(const Index& row, const Mask<V>& coupled, const V& diagonal,
                              const V& next_diagonal) {
    const Mask<V> opens = coupled & !found();
    const Mask<V> inside = opens | (coupled & (first() == row + Index(1)));
    const V below = select(opens, magnitude(next_diagonal), smallest());
    smallest_ = select(inside, smaller(below, magnitude(diagonal)), below);
    last_ = select(opens, row + Index(1), last());
    first_ = select(inside, row, first());
  }

  RUSHLIGHT_INLINE Mask<V> found() const { return last() != Index(0); }
  /// The block's first and last rows. Both are zero if there is none.
  RUSHLIGHT_INLINE Index first() const { return first_; }
  RUSHLIGHT_INLINE Index last() const { return last_; }
  /// The least magnitude on its diagonal.
  RUSHLIGHT_INLINE V smallest() const { return smallest_; }

 private:
  typename Control::template Cell<Index> first_;
  typename Control::template Cell<Index> last_;
  typename Control::template Cell<V> smallest_;
};

template <RealLanes V>
struct BandRow {
  V diagonal;
  V beside;
};

/// What a sweep starts from.
template <RealLanes V>
struct BlockEnds {
  BandRow<V> first;
  BandRow<V> last_but_one;
  V last_diagonal;
  V smallest;
};

/// What a sweep leaves behind as it passes from a row to the next.
template <RealLanes V, int kSides>
struct SweepStep {
  /// The final entries above the row's diagonal and on it.
  V above;
  V diagonal;
  /// For the vectors of the two rows: left, then right.
  Rotation<V> rotations[kSides];
};

namespace detail {

/// Wilkinson's shift less c, for the matrix [a b; b c] with `gap` = a - c.
template <RealLanes V>
RUSHLIGHT_INLINE V wilkinson_offset(const V& gap, const V& b) {
  const V ratio = gap / (b + b);
  const V size = smaller(magnitude(ratio), 1 / Format<V>::kEpsilon);
  return select(ratio < V(0), b, -b) / (size + square_root(multiply_add(size, size, 1)));
}

/// False for NaN, so that a matrix which is not finite takes no sweep.
template <RealLanes V>
RUSHLIGHT_INLINE Mask<V> exceeds(Element<V> epsilons, const BandRow<V>& row,
                                 const V& next_diagonal) {
  return magnitude(row.beside) > multiply_add(magnitude(row.diagonal) + magnitude(next_diagonal),
                                              epsilons * Format<V>::kEpsilon, Rescaling<V>::kFloor);
}

/// The state of a sweep at a row: the pair that its next rotation folds into one, and the row.
template <RealLanes V, class Control>
class Bulge {
 public:
  RUSHLIGHT_INLINE Bulge(const V& x, const V& y, const BandRow<V>& row)
      : x_(x), y_(y), diagonal_(row.diagonal), beside_(row.beside) {}

  RUSHLIGHT_INLINE V x() const { return x_; }
  RUSHLIGHT_INLINE V y() const { return y_; }
  RUSHLIGHT_INLINE BandRow<V> row() const { return {diagonal_, beside_}; }

  RUSHLIGHT_INLINE void move(const Mask<V>& active, const V& new_x, const V& new_y,
                             const BandRow<V>& new_row) {
    x_ = select(active, new_x, x());
    y_ = select(active, new_y, y());
    diagonal_ = select(active, new_row.diagonal, row().diagonal);
    beside_ = select(active, new_row.beside, row().beside);
  }

 private:
  typename Control::template Cell<V> x_;
  typename Control::template Cell<V> y_;
  typename Control::template Cell<V> diagonal_;
  typename Control::template Cell<V> beside_;
};

}  // namespace detail

template <RealLanes V, class Control>
class TridiagonalSweep {
 public:
  static constexpr int kSides = 1;

  RUSHLIGHT_INLINE static Mask<V> couples(const BandRow<V>& row, const V& next_diagonal) {
    return detail::exceeds(0.5, row, next_diagonal);
  }

  RUSHLIGHT_INLINE explicit TridiagonalSweep(const BlockEnds<V>& block)
      : bulge_(shifted_head(block), block.first.beside, block.first) {}

  /// Moves on to the row `next` in the lanes that are `active`.
  RUSHLIGHT_INLINE SweepStep<V, kSides> advance(const BandRow<V>& next, const Mask<V>& active) {
    const auto [diagonal, beside] = bulge_.row();
    const Rotation<V> rotation = Rotation<V>::onto_axis(bulge_.x(), bulge_.y());
    const auto& [c, s] = rotation;
    const V above = rotation.first(bulge_.x(), bulge_.y());
    const V mixed = multiply_add(next.diagonal - diagonal, s, (beside + beside) * c);
    bulge_.move(active, multiply_add(c, mixed, -beside), s * next.beside,
                {multiply_add(-s, mixed, next.diagonal), c * next.beside});
    return {above, multiply_add(s, mixed, diagonal), {rotation}};
  }

  /// The entries above the diagonal and on it, should the row that it has reached be the last.
  RUSHLIGHT_INLINE V above() const { return bulge_.x(); }
  RUSHLIGHT_INLINE V diagonal() const { return bulge_.row().diagonal; }

 private:
  RUSHLIGHT_INLINE static V shifted_head(const BlockEnds<V>& block) {
    const auto& [upper, corner] = block.last_but_one;
    return block.first.diagonal - block.last_diagonal -
           detail::wilkinson_offset(upper - block.last_diagonal, corner);
  }

  detail::Bulge<V, Control> bulge_;
};

/// A shift cannot pass a diagonal entry that is nearly zero. A block with one gets the sweep
/// without a shift of Demmel and Kahan ("Accurate singular values of bidiagonal matrices", 1990),
/// which subtracts nothing and brings that entry to the bottom.
template <RealLanes V, class Control>
class BidiagonalSweep {
 public:
  static constexpr int kSides = 2;

  /// Unlike a tridiagonal sweep, this one leaves rounding errors of the diagonal beside it.
  RUSHLIGHT_INLINE static Mask<V> couples(const BandRow<V>& row, const V& next_diagonal) {
    return detail::exceeds(2, row, next_diagonal);
  }

  RUSHLIGHT_INLINE explicit BidiagonalSweep(const BlockEnds<V>& block)
      : shifts_(takes_shift(block)), bulge_(first_bulge(block, shifts_)), weight_(V(1)) {}

  RUSHLIGHT_INLINE SweepStep<V, kSides> advance(const BandRow<V>& next, const Mask<V>& active) {
    const auto [diagonal, beside] = bulge_.row();
    const Rotation<V> right = Rotation<V>::onto_axis(bulge_.x(), bulge_.y());
    const V above = right.first(bulge_.x(), bulge_.y()) * V(weight_);
    const V kept = right.first(diagonal, beside);
    const V rest = select(shifts_, right.second(diagonal, beside), 0);
    const V below = right.sine * next.diagonal;
    const V corner = right.cosine * next.diagonal;

    const Rotation<V> left = Rotation<V>::onto_axis(kept, below);
    bulge_.move(active, select(shifts_, left.first(rest, corner), corner),
                select(shifts_, left.sine * next.beside, next.beside),
                {left.second(rest, corner), left.cosine * next.beside});
    weight_ = select(active & !shifts_, left.sine, V(weight_));
    return {above, left.first(kept, below), {left, right}};
  }

  RUSHLIGHT_INLINE V above() const { return bulge_.x() * V(weight_); }
  RUSHLIGHT_INLINE V diagonal() const { return bulge_.row().diagonal; }

 private:
  RUSHLIGHT_INLINE static Mask<V> takes_shift(const BlockEnds<V>& block) {
    const V corner = larger(magnitude(block.last_but_one.beside), magnitude(block.last_diagonal));
    return block.smallest > larger(corner, magnitude(block.first.diagonal)) * Format<V>::kEpsilon;
  }

  /// The shift is Wilkinson's for B B^T, in differences that stay accurate within a cluster.
  RUSHLIGHT_INLINE static detail::Bulge<V, Control> first_bulge(const BlockEnds<V>& block,
                                                                const Mask<V>& shifts) {
    const auto& [diagonal, beside] = block.first;
    const auto& [upper, corner] = block.last_but_one;
    const V& lower = block.last_diagonal;
    const V gap = multiply_add(upper - lower, upper + lower, corner * corner);
    const V x = multiply_add(diagonal - lower, diagonal + lower,
                             -detail::wilkinson_offset(gap, corner * lower));
    const V y = diagonal * beside;
    const V unit = detail::pivot_scale<V>(larger(extent_of(x), extent_of(y)));
    return {select(shifts, x * unit, diagonal), select(shifts, y * unit, beside), block.first};
  }

  Mask<V> shifts_;
  detail::Bulge<V, Control> bulge_;
  /// Without a shift the bulge is kept apart from this factor, which may be zero.
  typename Control::template Cell<V> weight_;
};

}  // namespace rushlight::math
