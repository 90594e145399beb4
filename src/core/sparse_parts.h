#pragma once

#include <cstdint>

#include "rushlight/tensor.h"

namespace rushlight {

/// The strided tensors that a sparse one consists of. They share memory with the user's tensors but
/// never a handle, so their shapes hold for good, whereas their elements may be overwritten.
struct SparseParts {
  /// Counts the writes to the indices.
  std::int64_t index_version() const {
    return indices._version() + (starts.defined() ? starts._version() : 0);
  }

  /// In a compressed layout, where each row or column begins: (*batch, count + 1).
  Tensor starts{};
  /// (sparse dimensions, entries), or in a compressed layout (*batch, entries).
  Tensor indices;
  /// (*batch, entries, *dense dimensions).
  Tensor values;
  /// Whether the entries are known to be in the layout's order, and distinct.
  bool is_coalesced = false;
  /// Whether the operators that made the tensor read its gradient only where it has entries.
  bool masks_gradient = false;
  /// The `index_version` at which the indices were known to be in range.
  std::int64_t checked_version = -1;
};

/// Throws for a strided tensor.
const SparseParts& parts_of(const Tensor& sparse);

}  // namespace rushlight
