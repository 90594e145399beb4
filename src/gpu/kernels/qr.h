#pragma once

#include <cstdint>

#include "core/function_ref.h"
#include "core/plans/qr.h"
#include "gpu/backend.h"

namespace rushlight::gpu {

void factor_qr(GpuBackend& backend, const QrPlan& plan);
void apply_reflectors(GpuBackend& backend, const ReflectorPlan& plan);

/// Gives all outputs of the plan from a routine that replaces matrices, which are stored by
/// columns, by their factors.
void factor_qr_by(GpuBackend& backend, const QrPlan& plan,
                  FunctionRef<void(const Tensor& factors, const Tensor& tau)> factor_in_place);

// The routes.

bool suits_threads(const QrPlan& plan);
void factor_in_threads(GpuBackend& backend, const QrPlan& plan);

/// The most rows that the registers of a group hold, and the most columns with so many rows.
std::int64_t tile_height(const Limits& limits, ScalarType dtype);
std::int64_t tile_width(const Limits& limits, ScalarType dtype, std::int64_t rows);
/// The rows that 32 threads hold.
std::int64_t chunk_height(ScalarType dtype);

/// In one launch, for an `a` and a `q` that fit in a tile. The outputs may be sections.
void factor_in_tiles(GpuBackend& backend, const QrPlan& plan);

/// In one launch, for any number of columns that are no higher than a tile. Rows that `c` lacks are
/// zero. If `out` fits in a tile and is no higher than a chunk, it may be exactly `reflectors`.
void reflect_in_tiles(GpuBackend& backend, const ReflectorPlan& plan);

}  // namespace rushlight::gpu
