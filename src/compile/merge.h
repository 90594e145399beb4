#pragma once

#include "compile/program.h"

namespace rushlight::tracing {

/// Offers `accept` each single pass that does what `first` and then `second` do, until it returns
/// true, and says whether it did. The pass has yet to be tidied.
bool offer_merged(const Pass& first, const Pass& second, FunctionRef<bool(Pass&)> accept);

}  // namespace rushlight::tracing
