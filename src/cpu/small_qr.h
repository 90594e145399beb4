#pragma once

#include "cpu/small_matrices.h"

namespace rushlight::cpu {

/// See `QrPlan`.
struct SmallQrs {
  Matrices a;
  Matrices factors;
  Matrices tau;
  Matrices q;
  Matrices r;
};

/// See `ReflectorPlan`.
struct SmallReflections {
  Matrices out;
  Matrices reflectors;
  Matrices tau;
  Matrices c;
  bool adjoint = false;
};

/// The scratch of both kernels has columns of `rows | 1` entries, which keeps them apart in the
/// cache. The first holds tau. Then comes the wider of a and q, followed by r if there is a q;
/// or else the reflectors and `out`, which without a c takes their place.
RUSHLIGHT_FOR_EACH_SET(LaneKernel<SmallQrs> small_qr_kernel(ScalarType dtype));
RUSHLIGHT_FOR_EACH_SET(LaneKernel<SmallReflections> small_reflection_kernel(ScalarType dtype));

}  // namespace rushlight::cpu
