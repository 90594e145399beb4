#pragma once

// LAPACK's divide and conquer routines, a member at a time. They throw if one does not converge.

#include "core/plans/spectral.h"

namespace rushlight::cpu {

void eigh_with_lapack(const EighPlan& plan);
void svd_with_lapack(const SvdPlan& plan);

}  // namespace rushlight::cpu
