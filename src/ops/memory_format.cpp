#include "ops/memory_format.h"

#include <algorithm>

#include "core/fail.h"
#include "core/shapes.h"

namespace rushlight {
namespace {

std::int64_t rank_of(MemoryFormat channels_last) {
  return channels_last == MemoryFormat::ChannelsLast ? 4 : 5;
}

/// The dimensions, innermost first: the channels, space from its last on, and the batch.
DimVector channels_last_order(std::int64_t rank) {
  DimVector order{1};
  for (std::int64_t dim = rank - 1; dim > 1; --dim) order.push_back(dim);
  order.push_back(0);
  return order;
}

/// Whether each dimension lies outside those before it in that order, with or without gaps. Where
/// sizes of 1 leave it open, the answer is no.
bool has_channels_last(const Tensor& tensor) {
  std::int64_t least = tensor.stride(1);
  if (least == 0 || tensor.numel() == 0) return false;
  for (const std::int64_t dim : channels_last_order(tensor.dim())) {
    if (tensor.stride(dim) < least || (dim == 0 && least == tensor.stride(1))) return false;
    least = tensor.stride(dim) * tensor.size(dim);
  }
  return true;
}

}  // namespace

bool Tensor::is_contiguous(MemoryFormat format) const {
  if (format == MemoryFormat::Contiguous || format == MemoryFormat::Preserve)
    return is_contiguous();
  return dim() == rank_of(format) &&
         equivalent_strides(sizes(), strides(), ops::strides_in(format, sizes()));
}

MemoryFormat Tensor::suggest_memory_format() const {
  if ((dim() != 4 && dim() != 5) || !has_channels_last(*this)) return MemoryFormat::Contiguous;
  return dim() == 4 ? MemoryFormat::ChannelsLast : MemoryFormat::ChannelsLast3d;
}

namespace ops {

DimVector strides_in(MemoryFormat format, IntArrayRef sizes) {
  if (format == MemoryFormat::Contiguous) return contiguous_strides(sizes);
  if (format == MemoryFormat::Preserve) {
    fail("memory_format is preserve_format; expected one that says how to lay out the result");
  }
  if (std::ssize(sizes) != rank_of(format)) {
    fail<ShapeError>("the shape is {}; expected {} dimensions for channels_last{}", sizes,
                     rank_of(format), format == MemoryFormat::ChannelsLast ? "" : "_3d");
  }
  return dense_strides(sizes, channels_last_order(rank_of(format)));
}

DimVector strides_of_copy(const Tensor& tensor, std::optional<MemoryFormat> format) {
  const bool preserves = !format || format == MemoryFormat::Preserve;
  return preserves ? strides_like(tensor) : strides_in(*format, tensor.sizes());
}

}  // namespace ops
}  // namespace rushlight
