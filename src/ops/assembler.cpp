#include "ops/assembler.h"

#include <algorithm>
#include <cstring>

#include "core/backend.h"
#include "core/tensor_impl.h"
#include "core/tensors.h"

namespace rushlight::ops {
namespace {

using Axis = AssemblyPlan::Axis;
using Piece = AssemblyPlan::Piece;

/// From this many elements on, the map family's tiles pay for a call of their own.
constexpr std::int64_t kWorthTiling = 1 << 14;

bool continues(const Axis& inner, const Axis& outer) {
  return outer.output_stride == inner.size * inner.output_stride &&
         outer.source_stride == inner.size * inner.source_stride &&
         (inner.slope | outer.slope) == 0;
}

void merge_axes(Piece& piece) {
  std::size_t last = 0;
  for (std::size_t i = 1; i < piece.axes.size(); ++i) {
    if (continues(piece.axes[last], piece.axes[i])) {
      piece.axes[last].size *= piece.axes[i].size;
    } else {
      piece.axes[++last] = piece.axes[i];
    }
  }
  piece.axes.resize(last + 1);
}

bool is_large_transposition(const Piece& piece) {
  const auto is_denser = [&](const Axis& axis) {
    return axis.source_stride > 0 && axis.source_stride < piece.axes[0].source_stride;
  };
  const auto suits_map = [](const Axis& axis) {
    return axis.source_stride >= 0 && axis.slope == 0;
  };
  return piece.numel >= kWorthTiling && std::ranges::any_of(piece.axes, is_denser) &&
         std::ranges::all_of(piece.axes, suits_map);
}

}  // namespace

Box::Box(IntArrayRef sizes, IntArrayRef output_strides, IntArrayRef source_strides) {
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    axes.push_back(
        {sizes[i], output_strides[i], source_strides.empty() ? 0 : source_strides[i], 0});
  }
}

void Box::narrow(std::size_t axis, std::int64_t length, std::int64_t output_start,
                 std::int64_t source_start) {
  axes[axis].size = length;
  output_offset += output_start * axes[axis].output_stride;
  source_offset += source_start * axes[axis].source_stride;
}

Assembler::Assembler(const Tensor& output, const Scalar& filler)
    : output_(output),
      data_(TensorImpl::of(output).data()),
      plan_{.pieces = {}, .element_size = output.element_size(), .filler = {}} {
  alignas(std::complex<double>) std::byte element[sizeof(plan_.filler)];
  filler.store(element, output.dtype());
  for (std::size_t i = 0; i < sizeof(element); ++i) {
    plan_.filler[i] = element[i & (plan_.element_size - 1)];
  }
}

void Assembler::copy(const Box& box, const Tensor& source) {
  Piece* piece = describe(box, /*with_source=*/true);
  if (piece == nullptr) return;
  if (source.dtype() != output_.dtype() || has_lazy_flag(source) ||
      is_large_transposition(*piece)) {
    copy_by_map(box, source);
    return;
  }
  piece->source = TensorImpl::of(source).data() + box.source_offset * plan_.element_size;
  piece->limit = box.limit;
  ++count_;
}

void Assembler::fill(const Box& box) {
  Piece* piece = describe(box, /*with_source=*/false);
  if (piece == nullptr) return;
  piece->source = piece->output;
  piece->limit = -1;
  ++count_;
}

void Assembler::finish() {
  if (count_ == 0) return;
  plan_.pieces = {pieces_.data(), std::exchange(count_, 0)};
  backend_of(output_).assemble(plan_);
}

Piece* Assembler::describe(const Box& box, bool with_source) {
  if (count_ == pieces_.size()) finish();
  Piece& piece = pieces_[count_];
  piece.numel = 1;
  piece.axes.clear();
  for (std::size_t i = box.axes.size(); i-- > 0;) {
    Axis axis = box.axes[i];
    if (axis.size == 0) return nullptr;
    if (axis.size == 1) continue;
    if (!with_source) axis.source_stride = 0;
    std::size_t place = piece.axes.size();
    while (place > 0 && piece.axes[place - 1].output_stride > axis.output_stride) --place;
    piece.axes.insert(place, axis);
    piece.numel *= axis.size;
  }
  if (piece.axes.empty()) piece.axes.push_back({1, 1, 0, 0});
  merge_axes(piece);
  piece.output = data_ + box.output_offset * plan_.element_size;
  return &piece;
}

void Assembler::copy_by_map(const Box& box, const Tensor& source) const {
  DimVector sizes;
  DimVector output_strides;
  DimVector source_strides;
  for (const Axis& axis : box.axes) {
    if (axis.size == 1) continue;
    sizes.push_back(axis.size);
    output_strides.push_back(axis.output_stride);
    source_strides.push_back(axis.source_stride);
  }
  copy_elements(
      restride(output_, sizes, output_strides, output_.storage_offset() + box.output_offset),
      restride(source, sizes, source_strides, source.storage_offset() + box.source_offset));
}

}  // namespace rushlight::ops
