#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/plans/map.h"
#include "core/plans/reduce.h"

namespace rushlight {

/// Several maps and reductions as one pass over a space of points. A row is the points that differ
/// only along the reduced dimensions; if there are none, every point is a row.
///
/// Each node has the value that a `MapPlan` or `ReducePlan` would have stored, rounded to its
/// dtype. Every node leads to a store.
///
/// Stores do not overlap each other or themselves. A store overlaps a load only by having exactly
/// its address, dtype and strides, and the load then gives the old values.
struct FusedPlan {
  using NodeId = std::uint16_t;

  struct Dim {
    std::int64_t size;
    bool reduced = false;
  };

  /// Its address is given with each run.
  struct Operand {
    ScalarType dtype = kFloat;
    /// See `Elements`. Only loads have them.
    bool conj = false;
    bool neg = false;
    /// For each dimension, in elements; never negative.
    DimVector strides = {};
  };

  enum class Kind : std::uint8_t {
    /// The element of `operand`.
    Load,
    /// The offset that the strides of `operand` give, as an int64. Its address is null.
    Position,
    /// `constant`, as `Scalar::store` gives it in the node's dtype.
    Constant,
    /// Converts the inputs to `compute`, applies `function`, and converts the result.
    Apply,
    /// Converts the sole input to `compute`, reduces it over the row, and converts result number
    /// `result`. Nodes that differ only in that number and their dtype are one reduction.
    Reduce,
  };

  struct Node {
    Kind kind = Kind::Load;
    ScalarType dtype = kFloat;
    /// Whether it is the same at all points of a row: a constant, a reduction, what has no stride
    /// along a reduced dimension, or a function of only such nodes.
    bool is_per_row = false;
    std::size_t operand = 0;
    Scalar constant = 0;
    /// Earlier nodes.
    SmallVector<NodeId, 3> inputs = {};
    ScalarType compute = kFloat;
    MapFunction function = kCopyFunction;
    /// See `ReducePlan`. It is never `FirstExtreme`.
    Reduction reduction = Reduction::Sum;
    std::uint8_t result = 0;
    double parameter = 0;
  };

  /// The node has the operand's dtype. An operand with no stride along the reduced dimensions is
  /// written once for each row, and its node is then per row.
  struct Store {
    NodeId node;
    std::size_t operand;
  };

  /// By the strides of the first operand that has one along every dimension, innermost first, and
  /// merged wherever all operands allow. There is at least one, and only a sole one may have
  /// size 1.
  SmallVector<Dim, kInlineRank> dims;
  /// Each belongs to one node or one store.
  std::vector<Operand> operands;
  std::vector<Node> nodes;
  std::vector<Store> stores;
};

/// A `FusedPlan` that one back end has made ready. Many threads may run it at once.
class FusedKernel {
 public:
  virtual ~FusedKernel() = default;
  /// Takes the address of each operand's first element, aligned as `Elements::data` is.
  virtual void run(std::span<std::byte* const> addresses) const = 0;
};

}  // namespace rushlight
