#include "generated/angles_parts.h"
#include "ops/operands.h"

namespace rushlight::ops {

void polar_check(const Tensor& abs, const Tensor& angle) {
  check_same_dtype({"angle", angle}, {"abs", abs});
}

}  // namespace rushlight::ops
