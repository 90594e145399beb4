#pragma once

#include "ops/elementwise/program.h"

namespace rushlight::ops {

/// Records `factor` times the slope of `value` along `argument`, by forward differentiation of what
/// has been recorded between the two. Throws if the slope passes through an operation that has
/// none.
Term record_tangent(const Term& value, const Term& argument, const Term& factor);

}  // namespace rushlight::ops
