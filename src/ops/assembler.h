#pragma once

// Puts a result together from boxes of other tensors' elements, with few calls to the back end.

#include <array>
#include <cstdint>

#include "core/plans/assembly.h"
#include "rushlight/tensor.h"

namespace rushlight::ops {

/// Some elements of the output, and as many of a source. See `AssemblyPlan` for the members.
struct Box {
  /// Without axes, it is one element.
  Box() = default;
  /// An empty list stands for strides of zero.
  Box(IntArrayRef sizes, IntArrayRef output_strides, IntArrayRef source_strides = {});

  /// Keeps `length` positions along an axis, which begin at these places on the two sides.
  void narrow(std::size_t axis, std::int64_t length, std::int64_t output_start,
              std::int64_t source_start = 0);

  SmallVector<AssemblyPlan::Axis, kInlineRank> axes;
  /// In elements, from the first of each tensor.
  std::int64_t output_offset = 0;
  std::int64_t source_offset = 0;
  std::int64_t limit = 0;
};

class Assembler {
 public:
  /// `output` has elements, and no lazy flag.
  explicit Assembler(const Tensor& output, const Scalar& filler = 0);

  /// `source` must live until `finish`. Unless the box has slopes or negative strides, it may have
  /// another dtype and lazy flags.
  void copy(const Box& box, const Tensor& source);
  void fill(const Box& box);
  /// Writes what has been put off.
  void finish();

 private:
  /// Null if the box is empty.
  AssemblyPlan::Piece* describe(const Box& box, bool with_source);
  void copy_by_map(const Box& box, const Tensor& source) const;

  const Tensor& output_;
  std::byte* data_;
  AssemblyPlan plan_;
  std::size_t count_ = 0;
  std::array<AssemblyPlan::Piece, AssemblyPlan::kMaxPieces> pieces_;
};

}  // namespace rushlight::ops
