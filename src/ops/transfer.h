#pragma once

#include "rushlight/tensor.h"

namespace rushlight::ops {

/// `copy_elements` between any two devices. With `non_blocking`, a copy between a GPU and pinned
/// memory may be only queued.
void transfer(const Tensor& destination, const Tensor& source, bool non_blocking = false);

/// False while a function is traced or replayed, whose later steps would not know to wait.
bool may_leave_queued();

}  // namespace rushlight::ops
