#include "cpu/correlation_buffers.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "core/divisions.h"
#include "cpu/convert.h"
#include "cpu/strided_copy.h"

namespace rushlight::cpu {
namespace {

using enum Correlation::Box;
using Operand = Correlation::Operand;
using CopyAxes = SmallVector<CopyAxis, Correlation::kDims>;

/// By the destination's strides, and joined where both sides allow. The second is the source's
/// innermost, so that a transposition is seen as one.
CopyAxes arranged(const CopyAxes& sorted) {
  CopyAxes axes;
  for (const CopyAxis& axis : sorted) {
    if (!axes.empty() &&
        axis.destination_stride == axes.back().count * axes.back().destination_stride &&
        axis.source_stride == axes.back().count * axes.back().source_stride) {
      axes.back().count *= axis.count;
    } else {
      axes.push_back(axis);
    }
  }
  while (axes.size() < 2) axes.push_back({});
  for (std::size_t i = 2; i < axes.size(); ++i) {
    if (axes[i].source_stride == 1) std::rotate(&axes[1], &axes[i], &axes[i] + 1);
  }
  return axes;
}

void copy_box(std::byte* to, const std::byte* from, ArrayRef<CopyAxis> axes, StridedCopy copy,
              std::int64_t bytes) {
  if (axes.size() == 2) return copy(to, from, axes[0], axes[1]);
  const CopyAxis& last = axes.back();
  for (std::int64_t i = 0; i < last.count; ++i) {
    copy_box(to + i * last.destination_stride * bytes, from + i * last.source_stride * bytes,
             axes.slice(0, axes.size() - 1), copy, bytes);
  }
}

/// One copy between a region of an operand and a buffer of the same dtype.
class Transfer {
 public:
  Transfer(const Operand& operand, const Region& region, std::byte* buffer,
           const BufferLayout& layout, bool writes)
      : operand_(operand),
        region_(region),
        buffer_(buffer),
        layout_(layout),
        writes_(writes),
        other_(writes ? kFilters : kTerms) {}

  bool is_clipped() const { return is_clipped(0) || is_clipped(1) || is_clipped(2); }

  /// Cuts `part` into boxes that are inside the windows from `axis` on, and copies those.
  void run(const Region& part, int axis = 0) const {
    if (axis == Correlation::kAxes) return copy(part);
    if (!is_clipped(axis)) return run(part, axis + 1);
    const int other = other_ + axis;
    const std::int64_t end = part.begin[other] + part.sizes[other];
    Region inner = part;
    for (std::int64_t j = part.begin[other]; j < end;) {
      const auto positions = inside(axis, j);
      inner.begin[other] = j;
      do {
        ++j;
      } while (j < end && inside(axis, j) == positions);
      inner.sizes[other] = j - inner.begin[other];
      inner.begin[axis] = positions.first;
      inner.sizes[axis] = positions.second - positions.first;
      if (inner.sizes[axis] > 0) run(inner, axis + 1);
    }
  }

 private:
  bool is_clipped(int axis) const {
    const auto& [origin, step, spacing, size] = operand_.windows[axis];
    const int other = other_ + axis;
    const std::int64_t first = origin + region_.begin[axis] * step + region_.begin[other] * spacing;
    const std::int64_t last = first + (region_.sizes[axis] - 1) * step;
    const std::int64_t span = (region_.sizes[other] - 1) * spacing;
    return std::min(first, first + span) < 0 || std::max(last, last + span) >= size;
  }

  /// The range of the region's positions that meet the tensor, for one term or filter.
  std::pair<std::int64_t, std::int64_t> inside(int axis, std::int64_t j) const {
    const auto& [origin, step, spacing, size] = operand_.windows[axis];
    const std::int64_t start = origin + j * spacing;
    return {std::max(divide_up(-start, step), region_.begin[axis]),
            std::min(divide_up(size - start, step), region_.begin[axis] + region_.sizes[axis])};
  }

  void copy(const Region& part) const {
    std::int64_t in_tensor = operand_.offset;
    std::int64_t in_buffer = 0;
    CopyAxes axes;
    for (int dim = 0; dim < Correlation::kDims; ++dim) {
      in_tensor += part.begin[dim] * operand_.strides[dim];
      in_buffer += (part.begin[dim] - region_.begin[dim]) * layout_.strides[dim];
      if (part.sizes[dim] == 1) continue;
      CopyAxis axis{part.sizes[dim], layout_.strides[dim], operand_.strides[dim]};
      if (writes_) std::swap(axis.destination_stride, axis.source_stride);
      std::size_t place = 0;
      while (place < axes.size() && axes[place].destination_stride < axis.destination_stride)
        ++place;
      axes.insert(place, axis);
    }
    const auto bytes = static_cast<std::int64_t>(element_size(operand_.dtype));
    std::byte* const tensor = operand_.data + in_tensor * bytes;
    std::byte* const buffer = buffer_ + in_buffer * bytes;
    copy_box(writes_ ? tensor : buffer, writes_ ? buffer : tensor, arranged(axes),
             find_strided_copy(bytes), bytes);
  }

  const Operand& operand_;
  const Region& region_;
  std::byte* buffer_;
  const BufferLayout& layout_;
  bool writes_;
  /// The box that shares the windows with the positions.
  Correlation::Box other_;
};

}  // namespace

Region Region::without(Correlation::Box box) const {
  Region rest = *this;
  std::fill_n(&rest.sizes[box], Correlation::kOuter + 1, 1);
  return rest;
}

BufferLayout::BufferLayout(const Indices& sizes, const Operand& operand, std::optional<Lanes> lanes,
                           std::int64_t line) {
  const auto rank = [&](int dim) {
    return lanes && dim == lanes->dim ? -1 : std::abs(operand.strides[dim]);
  };
  for (int dim = 0; dim < Correlation::kDims; ++dim) {
    if (sizes[dim] == 1 && rank(dim) >= 0) continue;
    std::size_t place = 0;
    while (place < order.size() && rank(order[place]) <= rank(dim)) ++place;
    order.insert(place, dim);
  }
  std::int64_t elements = 1;
  for (const int dim : order) {
    if (line > 0 && size % (4 * line) == 0) size += line;
    strides[dim] = size;
    size *= lanes && dim == lanes->dim ? round_up(sizes[dim], lanes->count) : sizes[dim];
    elements *= sizes[dim];
  }
  has_gaps = size > elements;
}

void RegionCopier::read(std::byte* buffer, const BufferLayout& layout, const Operand& operand,
                        const Region& region) {
  const auto bytes = static_cast<std::int64_t>(layout.size * element_size(operand.dtype));
  std::byte* const copy = operand.dtype == compute_ ? buffer : unconverted_.at_least(bytes);
  const Transfer transfer(operand, region, copy, layout, false);
  if (layout.has_gaps || transfer.is_clipped()) std::memset(copy, 0, bytes);
  transfer.run(region);
  if (copy != buffer) find_converter(operand.dtype, compute_)(buffer, copy, layout.size);
}

void RegionCopier::write(const Operand& out, const Region& region, std::byte* buffer,
                         const BufferLayout& layout) {
  const auto bytes = static_cast<std::int64_t>(layout.size * element_size(out.dtype));
  std::byte* const copy = out.dtype == compute_ ? buffer : unconverted_.at_least(bytes);
  if (copy != buffer) find_converter(compute_, out.dtype)(copy, buffer, layout.size);
  Transfer(out, region, copy, layout, true).run(region);
}

}  // namespace rushlight::cpu
