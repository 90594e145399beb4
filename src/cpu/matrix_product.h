#pragma once

#include "core/plans.h"

namespace rushlight::cpu {

void matrix_product(const MatrixProduct& product);

}  // namespace rushlight::cpu
