#pragma once

#include "core/plans/linear_algebra.h"

namespace rushlight::cpu {

void matrix_product(const MatrixProduct& product);

}  // namespace rushlight::cpu
