#pragma once

// How the taps of core/plans/resample.h are combined.

#include <limits>

#include "math/rounding.h"

namespace rushlight::math {

/// What a maximum starts from, and the index that goes with it.
template <class T>
inline constexpr T kLeastPeak =
    std::numeric_limits<T>::has_infinity ? -std::numeric_limits<T>::infinity()
                                         : std::numeric_limits<T>::lowest();
inline constexpr std::int32_t kNoIndex = std::numeric_limits<std::int32_t>::max();

template <Lanes V>
RUSHLIGHT_INLINE V raise_peak(const V& peak, const V& x) {
  if constexpr (RealLanes<V>) {
    return select((x > peak) | is_nan(x), x, peak);
  } else {
    return larger(peak, x);
  }
}

/// Whether `x` takes the place of the peak. The winner does not depend on the order of the taps.
template <Lanes V, IntegerLanes I>
RUSHLIGHT_INLINE Mask<V> beats_peak(const V& x, const I& index, const V& peak,
                                    const I& peak_index) {
  const Mask<V> earlier = index < peak_index;
  const Mask<V> beats = (x > peak) | ((x == peak) & earlier);
  if constexpr (RealLanes<V>) {
    return beats | (is_nan(x) & !(is_nan(peak) & earlier));
  } else {
    return beats;
  }
}

/// The nearest value of uint8, with halves rounded up.
template <RealLanes V>
RUSHLIGHT_INLINE V round_to_byte(const V& x) {
  return floor(larger(smaller(x, 255), 0) + V(0.5));
}

}  // namespace rushlight::math
