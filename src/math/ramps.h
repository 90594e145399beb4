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

/// The rows of a triangle's `count` elements, and from position `count` on their columns. It has
/// `growing` rows that get longer by one from `shortest` on, and then rows of `columns` elements.
/// With `direction` -1 it is turned by half a circle, so that it is an upper one. A real number as
/// wide as `V` must hold the number of rows with three bits to spare.
template <IntegerLanes V>
RUSHLIGHT_INLINE V triangle_index(const V& position, const V& count, const V& growing,
                                  const V& shortest, const V& columns, const V& first_row,
                                  const V& direction) {
  const V forward = select(position < count, position, position - count);
  const V element = select(direction == 1, forward, count - 1 - forward);
  const auto start_of = [&](const V& row) {
    const V short_rows = smaller(row, growing);
    return short_rows * shortest + ((short_rows * (short_rows - 1)) >> 1) +
           (row - short_rows) * columns;
  };

  // `start_of` is inverted roughly, and the nearest row is then the right one or the next.
  using Real =
      typename V::template With<std::conditional_t<sizeof(Element<V>) == 4, float, double>>;
  const auto real = [](const V& x) { return convert<Real>(bit_cast<Signed<V>>(x)); };
  const V in_short_rows = start_of(growing);
  const Mask<V> is_short = element < in_short_rows;
  const Real rest = real(select(is_short, element, element - in_short_rows));
  const Real middle = real(shortest) - 0.5;
  const Real mean_length = (square_root(middle * middle + rest * 2) + middle) * 0.5;
  const Real rows = round_to_even(rest / select(is_short, mean_length, real(columns)));
  const V nearest = bit_cast<V>(convert<Signed<V>>(rows)) + select(is_short, V(0), growing);
  const V row = select(element < start_of(nearest), nearest - 1, nearest);

  const V column = element - start_of(row);
  return select(position < count, first_row + direction * row,
                select(direction == 1, column, columns - 1 - column));
}

}  // namespace rushlight::math
