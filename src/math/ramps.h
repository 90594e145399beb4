#pragma once

// The elements of `arange` and `linspace`.

#include "math/complex.h"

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

}  // namespace rushlight::math
