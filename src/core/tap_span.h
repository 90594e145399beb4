#pragma once

#include <cstdint>

namespace rushlight {

/// The taps of one position have the numbers `first`, `first + step` and so on. Even if there is
/// none, `first` is some tap's.
struct TapSpan {
  std::int32_t first;
  std::int32_t count;
};

}  // namespace rushlight
