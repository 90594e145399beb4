#pragma once

#include "core/plans/sparse.h"
#include "gpu/backend.h"

namespace rushlight::gpu {

void sparse_product(GpuBackend& backend, const SparseProduct& product);
/// The route of `sparse_product` for one dense column.
void sparse_times_vector(GpuBackend& backend, const SparseProduct& product);
void sampled_product(GpuBackend& backend, const SampledProduct& product);

}  // namespace rushlight::gpu
