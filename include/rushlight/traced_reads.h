#pragma once

// For a language that tells a trace what a function asks of a tensor without calling an operator.
// It may change in any release.

#include "rushlight/export.h"
#include "rushlight/tensor.h"

namespace rushlight::detail {

/// The function reads the tensor's shape, strides, dtype, device or `requires_grad`.
RUSHLIGHT_API void note_form_read(const Tensor& tensor);
/// It reads where the tensor lies in its storage.
RUSHLIGHT_API void note_offset_read(const Tensor& tensor);

}  // namespace rushlight::detail
