#pragma once

#include "core/plans/spectral.h"

namespace rushlight::cpu {

void eigh(const EighPlan& plan);
void svd(const SvdPlan& plan);

}  // namespace rushlight::cpu
