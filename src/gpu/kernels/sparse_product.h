#pragma once

#include "core/plans/sparse.h"
#include "gpu/backend.h"

namespace rushlight::gpu {

void sparse_product(GpuBackend& backend, const SparseProduct& product);
void sampled_product(GpuBackend& backend, const SampledProduct& product);

}  // namespace rushlight::gpu
