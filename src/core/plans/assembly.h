#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/small_vector.h"

namespace rushlight {

/// Writes pieces of one output, each a box of elements that are copied bit for bit or filled. No
/// two pieces write the same place, and a source overlaps the output only by being exactly its
/// piece.
struct AssemblyPlan {
  static constexpr std::size_t kMaxPieces = 32;

  /// Strides are in elements.
  struct Axis {
    std::int64_t size;
    std::int64_t output_stride;
    /// Negative where the source is read backwards.
    std::int64_t source_stride;
    /// -1, 0 or 1; see `Piece::limit`.
    std::int64_t slope;
  };

  struct Piece {
    std::byte* output;
    /// Readable even if nothing is copied.
    const std::byte* source;
    /// An element is copied if the sum of its coordinates times the slopes is at most this, and
    /// otherwise filled. Without slopes, a piece is therefore all copied (0) or all filled (-1).
    std::int64_t limit;
    std::int64_t numel;
    /// At least one, by rising output stride. Only a sole one may have size 1.
    SmallVector<Axis, 3> axes;
  };

  ArrayRef<Piece> pieces;
  std::int64_t element_size;
  /// The element that fills, repeated.
  std::array<std::byte, 16> filler;
};

/// The part of a piece from `begin` up to `end` along one of its axes.
inline AssemblyPlan::Piece section(AssemblyPlan::Piece piece, std::size_t along, std::int64_t begin,
                                   std::int64_t end, std::int64_t element_size) {
  AssemblyPlan::Axis& axis = piece.axes[along];
  piece.output += begin * axis.output_stride * element_size;
  piece.source += begin * axis.source_stride * element_size;
  piece.limit -= begin * axis.slope;
  piece.numel = piece.numel / axis.size * (end - begin);
  axis.size = end - begin;
  return piece;
}

}  // namespace rushlight
