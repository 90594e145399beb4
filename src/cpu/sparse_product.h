#pragma once

#include "core/plans/sparse.h"

namespace rushlight::cpu {

void sparse_product(const SparseProduct& product);
void sampled_product(const SampledProduct& product);

}  // namespace rushlight::cpu
