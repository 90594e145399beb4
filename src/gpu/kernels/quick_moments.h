#pragma once

#include <span>

#include "gpu/kernels/reducer.h"

namespace rushlight::gpu {

/// States of `math::Moments` from plain sums about a centre, since its `combine` is some sixty
/// operations. Numbers outside the moderate range still go through the reducer.
template <class V>
struct QuickMoments {
  static Words fold(const Reducer& reducer, std::span<const Reducer::Candidate> terms);
  static Words join(const Reducer& reducer, const TeamTree& team, const Words& own);
};

}  // namespace rushlight::gpu
