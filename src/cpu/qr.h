#pragma once

#include "core/plans/qr.h"

namespace rushlight::cpu {

void factor_qr(const QrPlan& plan);
void apply_reflectors(const ReflectorPlan& plan);

/// The same for the members from `begin` up to `end`, through LAPACK. See `for_blas_ranges`.
void factor_qr_with_lapack(const QrPlan& plan, std::int64_t begin, std::int64_t end);
void apply_reflectors_with_lapack(const ReflectorPlan& plan, std::int64_t begin, std::int64_t end);

}  // namespace rushlight::cpu
