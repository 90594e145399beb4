#pragma once

#include "core/function_ref.h"
#include "gpu/builder.h"

namespace rushlight::gpu {

inline constexpr int kNarrowestStep = 8;

/// Runs `count` steps over a line of registers that drops its first entry at each. The steps are
/// then alike and can be a loop, or rather a few, each for a smaller `width` that covers what is
/// left. The `capacity` is at least `count`, and a multiple of `kNarrowestStep`.
inline void in_narrowing_steps(U32 count, int capacity, FunctionRef<void(U32, int width)> step) {
  U32 begin = 0;
  for (int width = capacity; width > 0;) {
    const int narrower = width - (width > 4 * kNarrowestStep ? 2 : 1) * kNarrowestStep;
    const U32 end = larger(count, narrower) - narrower;
    loop(begin, end, 1, [&](U32 index) { step(index, width); });
    width = narrower;
    begin = end;
  }
}

}  // namespace rushlight::gpu
