#pragma once

// The points of a fused kernel and its operands' strides, in the order that its threads count them.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/function_ref.h"
#include "gpu/kernels/fused_program.h"

namespace rushlight::gpu {

struct FusedSpace {
  enum class Role : std::uint8_t { Unused, Load, Position, Store };

  struct Operand {
    Role role = Role::Unused;
    Encoding encoding;
    /// The offset of the first point, in elements.
    std::int64_t origin = 0;
    DimVector strides;

    bool is_memory() const { return role == Role::Load || role == Role::Store; }
  };

  /// The kept dimensions, of which there is one at least, and then the reduced ones.
  DimVector sizes;
  std::size_t kept_rank = 0;
  /// Whether operands are densest along the first kept dimension, or the first reduced one.
  bool is_dense_along_kept = true;
  std::vector<Operand> operands;

  std::size_t dense_dimension() const { return is_dense_along_kept ? 0 : kept_rank; }
  std::int64_t rows() const;
  std::int64_t row_length() const;
  /// Whether it has an element for each point, and so moves through memory and not only cache.
  bool is_full(const Operand& operand) const;

  /// Takes these dimensions, in this order, but for those of size 1. The first `kept` are kept.
  FusedSpace with_dimensions(ArrayRef<std::size_t> order, std::size_t kept) const;
  /// The rows, each with this many points that no operand tells apart.
  FusedSpace with_row_length(std::int64_t length) const;

  /// Whether cuts between rows can leave pieces that 32 bits index.
  bool can_be_cut() const;
  void for_each_piece(FunctionRef<void(const FusedSpace&)> visit) const;
};

/// The space in which the graph, which is the plan's or has some of its stores, is run.
FusedSpace space_of(const FusedPlan& plan, const FusedGraph& graph);

}  // namespace rushlight::gpu
