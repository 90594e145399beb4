#pragma once

#include <cstdint>

#include "rushlight/tensor.h"

namespace rushlight::ops {

void check_has_order(const char* name, ScalarType dtype);

/// The values that `sort` gives. Their indices are found only if a gradient may need them.
Tensor ascending(const Tensor& self, std::int64_t dim);

}  // namespace rushlight::ops
