#pragma once

// Reading and writing the elements that index tensors pick. No tensor here has a lazy flag.

#include <cstdint>

#include "core/fault.h"
#include "core/small_vector.h"
#include "rushlight/tensor.h"

namespace rushlight {

/// What counts as an index, and what is thrown for one that does not.
struct IndexRules {
  /// Whether a negative index counts from the end.
  bool wraps;
  /// Gets the index, and the size and number of its dimension.
  Complaint complain;
};

/// Some elements of a table, which is any tensor, arranged in a shape. Each of an element's
/// coordinates in the table is either one of its coordinates in that shape, or read from an index.
/// A 0-d table counts as having one dimension.
struct Selection {
  static constexpr std::int64_t kNone = -1;

  struct Index {
    /// Int32 or int64, the same in all. It broadcasts to the first `rank` dimensions of `shape`.
    const Tensor* tensor;
    std::int64_t rank;
    /// The table's dimension that it picks along, which is not empty.
    std::int64_t dim;
  };

  DimVector shape;
  /// For each dimension of `shape`, the table's that runs along with it, or `kNone`.
  DimVector table_dims;
  SmallVector<Index, 2> indices;
  IndexRules rules;
};

/// The size of a dimension that an index picks along.
inline std::int64_t indexed_size(const Tensor& table, std::int64_t dim) {
  return table.dim() == 0 ? 1 : table.sizes()[dim];
}

/// Copies the selected elements, bit for bit.
struct GatherPlan {
  /// Has the selection's shape and the table's dtype.
  const Tensor& out;
  const Tensor& table;
  const Selection& selection;
};

/// What a scatter makes of an element and a value that is sent to it. `Max` and `Min` keep NaN and
/// take no complex numbers; `Sum` and `Product` take no bools.
enum class Combine : std::uint8_t { Replace, Sum, Product, Max, Min };

/// The number that leaves all others of the dtype as they are. Not for `Replace`.
Scalar identity_of(Combine combine, ScalarType dtype);

/// Combines a value into each selected element. The values for one element are combined in the
/// compute dtype or a wider one, in an order that neither threads nor timing change. Only which of
/// them `Replace` leaves is open, on a GPU; the CPU leaves the last.
struct ScatterPlan {
  /// None of its elements share memory.
  const Tensor& table;
  const Selection& selection;
  /// A number, or a tensor of the table's dtype or its compute dtype. That broadcasts to the
  /// selection's shape, or is larger and has the values in its first corner.
  const Operand& values;
  Combine combine = Combine::Replace;
  /// Whether a back end that throws at once must do so before it writes anything.
  bool checks_first = false;
};

}  // namespace rushlight
