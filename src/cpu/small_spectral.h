#pragma once

#include "cpu/small_matrices.h"

namespace rushlight::cpu {

/// An `EighPlan`, whose vectors are `left`, or an `SvdPlan`. All matrices are given transposed, so
/// that the lanes hold them column after column.
struct SmallSpectra {
  Matrices values;
  Matrices left;
  Matrices right;
  Matrices a;
};

/// The scratch holds `a` or the larger `left`, then `right`, and then this many entries for each
/// row of `a`.
inline constexpr int kSpectralScratchPerRow = 6;

RUSHLIGHT_FOR_EACH_SET(LaneKernel<SmallSpectra> small_eigh_kernel(ScalarType dtype));
RUSHLIGHT_FOR_EACH_SET(LaneKernel<SmallSpectra> small_svd_kernel(ScalarType dtype));

}  // namespace rushlight::cpu
