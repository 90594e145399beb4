#pragma once

#include <cstdint>

#include "cpu/small_matrices.h"

namespace rushlight::cpu {

/// See `TriangularSystems`. A member takes n * (n + k) entries of scratch.
struct SmallTriangularSystems {
  Matrices x;
  Matrices a;
  Matrices b;
  bool upper = false;
  bool unitriangular = false;
};

/// See `CholeskyPlan`. A member takes n * (n + 1) entries of scratch.
struct SmallCholesky {
  Matrices factor;
  Matrices a;
  std::int32_t* info = nullptr;
};

RUSHLIGHT_FOR_EACH_SET(LaneKernel<SmallTriangularSystems> small_triangular_kernel(ScalarType));
RUSHLIGHT_FOR_EACH_SET(LaneKernel<SmallCholesky> small_cholesky_kernel(ScalarType));

}  // namespace rushlight::cpu
