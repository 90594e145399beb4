#pragma once

// The elements of ranges, each from its position.

#include "math/complex.h"
#include "math/exponential.h"

namespace rushlight::math {

/// Nothing is fused here or in `interpolate`, so that all devices give the same range.
template <Lanes V>
RUSHLIGHT_INLINE V ramp(const V& position, const V& start, const V& step) {
  return start + position * step;
}

/// Steps from the nearer end, so that both ends are exact.
template <RealLanes V>
RUSHLIGHT_INLINE V interpolate(const V& position, const V& start, const V& end, const V& step,
                               const V& last) {
  return select(position < last * 0.5, start + position * step, end - (last - position) * step);
}

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> interpolate(const Complex<V>& position, const Complex<V>& start,
                                        const Complex<V>& end, const Complex<V>& step,
                                        const Complex<V>& last) {
  return {interpolate(position.re, start.re, end.re, step.re, last.re),
          interpolate(position.re, start.im, end.im, step.im, last.re)};
}

template <RealLanes V>
RUSHLIGHT_INLINE V exp_interpolate(const V& position, const V& start, const V& end, const V& step,
                                   const V& last) {
  return exp(interpolate(position, start, end, step, last));
}

/// The rows of a triangle's `count` elements, and from position `count` on their columns. Its rows
/// grow by one from `shortest` up to `columns` elements. With `direction` -1 it is turned by half a
/// circle, so that it is an upper one. All arguments are whole numbers.
template <RealLanes V>
RUSHLIGHT_INLINE V triangle_index(const V& position, const V& count, const V& shortest,
                                  const V& columns, const V& first_row, const V& direction) {
  const V forward = select(position < count, position, position - count);
  const V element = select(direction > 0, forward, count - 1 - forward);
  const V growing = columns - shortest;
  const auto start_of = [&](const V& row) {
    const V short_rows = smaller(row, growing);
    return short_rows * (shortest + (short_rows - 1) * 0.5) + (row - short_rows) * columns;
  };
  // `start_of` is inverted roughly, and the nearest row is then the right one or the next.
  const V in_short_rows = start_of(growing);
  const auto is_short = element < in_short_rows;
  const V slope = shortest * 2 - 1;
  const V quotient = select(is_short, element * 4, element - in_short_rows) /
                     select(is_short, square_root(slope * slope + element * 8) + slope, columns);
  const V nearest = round_to_even(select(is_short, quotient, quotient + growing));
  const V row = select(start_of(nearest) > element, nearest - 1, nearest);
  const V column = element - start_of(row);
  return select(position < count, first_row + direction * row,
                select(direction > 0, column, columns - 1 - column));
}

}  // namespace rushlight::math
