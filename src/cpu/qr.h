#pragma once

#include "core/plans/qr.h"

namespace rushlight::cpu {

void factor_qr(const QrPlan& plan);
void apply_reflectors(const ReflectorPlan& plan);

/// The route of both for matrices that do not suit the lanes.
void factor_qr_with_lapack(const QrPlan& plan);
void apply_reflectors_with_lapack(const ReflectorPlan& plan);

}  // namespace rushlight::cpu
