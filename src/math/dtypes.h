#pragma once

#include "rushlight/dtype.h"
#include "rushlight/lanes.h"

namespace rushlight::math {

/// The dtype of what lanes, or a `Complex` of them, hold.
template <class V>
inline constexpr ScalarType kDTypeIn = dtype_of<typename V::Element>;
template <class V>
inline constexpr ScalarType kDTypeIn<Complex<V>> = to_complex(kDTypeIn<V>);

}  // namespace rushlight::math
