// A large plan is cut into slices that fit the cache. A slice takes the same share of every piece,
// so pieces that interleave, as the columns of a matrix do, write each cache line together.

#include "cpu/assemble.h"

#include <algorithm>

#include "cpu/strided_copy.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

using Axis = AssemblyPlan::Axis;
using Piece = AssemblyPlan::Piece;

constexpr std::int64_t kSliceBytes = 128 << 10;
/// Rows are not cut into parts shorter than this while another axis can be cut.
constexpr std::int64_t kShortestRow = 256;

/// Writes a piece by two-dimensional copies, of its innermost axis and a partner.
class PieceWriter {
 public:
  PieceWriter(const AssemblyPlan& plan, const Piece& piece)
      : plan_(plan), piece_(piece), copy_(find_strided_copy(plan.element_size)) {
    for (std::size_t i = 1; i < piece.axes.size(); ++i) {
      const Axis& axis = piece.axes[i];
      if (axis.slope != 0 || axis.size <= rows_.count) continue;
      partner_ = i;
      rows_ = {axis.size, axis.output_stride, axis.source_stride};
    }
  }

  void write() const { write(piece_.axes.size() - 1, piece_.output, piece_.source, piece_.limit); }

 private:
  void write(std::size_t outermost, std::byte* output, const std::byte* source,
             std::int64_t limit) const {
    if (outermost > 0 && outermost == partner_) --outermost;
    if (outermost == 0) return write_rows(output, source, limit);
    const Axis& axis = piece_.axes[outermost];
    for (std::int64_t i = 0; i < axis.size; ++i) {
      write(outermost - 1, output + bytes(i * axis.output_stride),
            source + bytes(i * axis.source_stride), limit - i * axis.slope);
    }
  }

  void write_rows(std::byte* output, const std::byte* source, std::int64_t limit) const {
    const Axis& row = piece_.axes[0];
    const auto inside = [&](std::int64_t at) { return std::clamp<std::int64_t>(at, 0, row.size); };
    // The elements from `begin` up to `end` are copied.
    const std::int64_t begin = row.slope < 0 ? inside(-limit) : 0;
    const std::int64_t end = row.slope > 0                 ? inside(limit + 1)
                             : row.slope < 0 || limit >= 0 ? row.size
                                                           : 0;
    fill(output, begin);
    if (end > begin && output != source) {
      copy_(output + bytes(begin * row.output_stride), source + bytes(begin * row.source_stride),
            {end - begin, row.output_stride, row.source_stride}, rows_);
    }
    fill(output + bytes(end * row.output_stride), row.size - end);
  }

  void fill(std::byte* output, std::int64_t count) const {
    if (count == 0) return;
    copy_(output, plan_.filler.data(), {count, piece_.axes[0].output_stride, 0},
          {rows_.count, rows_.destination_stride, 0});
  }

  std::int64_t bytes(std::int64_t elements) const { return elements * plan_.element_size; }

  const AssemblyPlan& plan_;
  const Piece& piece_;
  StridedCopy copy_;
  /// Zero if there is none.
  std::size_t partner_ = 0;
  CopyAxis rows_;
};

/// The outermost of the axes that come nearest to having a part for each slice.
std::size_t axis_to_cut(const Piece& piece, std::int64_t slices) {
  std::size_t best = 0;
  std::int64_t most = std::min(piece.axes[0].size / kShortestRow, slices);
  for (std::size_t i = 1; i < piece.axes.size(); ++i) {
    const std::int64_t parts = std::min(piece.axes[i].size, slices);
    if (parts < most) continue;
    best = i;
    most = parts;
  }
  return best;
}

void write_slice(const AssemblyPlan& plan, std::int64_t slice, std::int64_t slices) {
  for (const Piece& piece : plan.pieces) {
    const std::size_t along = axis_to_cut(piece, slices);
    const std::int64_t size = piece.axes[along].size;
    const auto start = [&](std::int64_t i) {
      return size / slices * i + size % slices * i / slices;
    };
    if (start(slice) == start(slice + 1)) continue;
    const Piece part = section(piece, along, start(slice), start(slice + 1), plan.element_size);
    PieceWriter(plan, part).write();
  }
}

}  // namespace

void assemble(const AssemblyPlan& plan) {
  std::int64_t numel = 0;
  for (const Piece& piece : plan.pieces) numel += piece.numel;
  const std::int64_t slices = numel * plan.element_size / kSliceBytes;
  if (slices < 2) {
    for (const Piece& piece : plan.pieces) PieceWriter(plan, piece).write();
    return;
  }
  parallel_for(slices, 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t slice = begin; slice < end; ++slice) write_slice(plan, slice, slices);
  });
}

}  // namespace rushlight::cpu
