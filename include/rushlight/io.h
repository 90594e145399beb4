#pragma once

// Tensors as text.

#include <cstdint>
#include <optional>

#include "rushlight/export.h"
#include "rushlight/tensor.h"

namespace rushlight {

/// How tensors are printed; the fields are those of PyTorch's `set_printoptions`.
struct PrintOptions {
  int precision = 4;
  /// A tensor with more elements than this shows only `edgeitems` at the ends of each dimension.
  std::int64_t threshold = 1000;
  std::int64_t edgeitems = 3;
  std::int64_t linewidth = 80;
  /// Left out, scientific notation is used where the values need it.
  std::optional<bool> sci_mode;
};

RUSHLIGHT_API PrintOptions get_printoptions();
RUSHLIGHT_API void set_printoptions(const PrintOptions& options);

}  // namespace rushlight
