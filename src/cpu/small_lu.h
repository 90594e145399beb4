#pragma once

#include "cpu/small_matrices.h"

namespace rushlight::cpu {

/// See `LinearSystems`. The scratch holds a and b.
struct SmallSystems {
  Matrices x;
  Matrices a;
  Matrices b;
  std::int32_t* info = nullptr;
};

RUSHLIGHT_FOR_EACH_SET(LaneKernel<SmallSystems> small_solve_kernel(ScalarType dtype));

}  // namespace rushlight::cpu
