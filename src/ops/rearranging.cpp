// Copies that move, repeat or surround a tensor's elements.

#include <algorithm>

#include "core/fail.h"
#include "generated/rearranging_parts.h"
#include "ops/assembler.h"
#include "ops/checks.h"
#include "ops/conversions.h"
#include "ops/memory_format.h"
#include "ops/view.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {
namespace {

TensorSpec spec_in_format_of(const Tensor& self, IntArrayRef shape) {
  return {shape, strides_in(self.suggest_memory_format(), shape), self.dtype(), self.device()};
}

/// From 0 up to `period`, for any `value`.
std::int64_t modulo(std::int64_t value, std::int64_t period) {
  const std::int64_t remainder = value % period;
  return remainder < 0 ? remainder + period : remainder;
}

/// Each shift cuts the box in two parts, which change places.
void copy_shifted(Assembler& assembler, const Box& box, const Tensor& source, IntArrayRef shifts) {
  if (shifts.empty()) return assembler.copy(box, source);
  const std::size_t axis = shifts.size() - 1;
  const std::int64_t shift = shifts[axis];
  const std::int64_t rest = box.axes[axis].size - shift;
  Box part = box;
  part.narrow(axis, rest, shift, 0);
  copy_shifted(assembler, part, source, shifts.slice(0, axis));
  if (shift == 0) return;
  part = box;
  part.narrow(axis, shift, 0, rest);
  copy_shifted(assembler, part, source, shifts.slice(0, axis));
}

}  // namespace

TensorSpec flip_meta(const Tensor& self, IntArrayRef dims) {
  wrap_dims(dims, self.dim());
  return {self.sizes(), strides_like(self), self.dtype(), self.device()};
}

void flip_kernel(const Tensor& out, const Tensor& self, IntArrayRef dims) {
  const Tensor source = without_lazy_flags(self);
  const DimSet flipped = wrap_dims(dims, self.dim());
  Box box(out.sizes(), out.strides(), source.strides());
  for (std::size_t dim = 0; dim < box.axes.size(); ++dim) {
    if (!flipped[dim]) continue;
    AssemblyPlan::Axis& axis = box.axes[dim];
    box.source_offset += (axis.size - 1) * axis.source_stride;
    axis.source_stride = -axis.source_stride;
  }
  Assembler assembler(out);
  assembler.copy(box, source);
  assembler.finish();
}

Tensor fliplr_composite(const Tensor& self) {
  check_min_rank({"input", self}, 2);
  return self.flip(1);
}

Tensor flipud_composite(const Tensor& self) {
  check_min_rank({"input", self}, 1);
  return self.flip(0);
}

Tensor rot90_composite(const Tensor& self, std::int64_t k, IntArrayRef dims) {
  check_min_rank({"input", self}, 2);
  if (dims.size() != 2) fail("dims is {}; expected the two dimensions of a plane", dims);
  wrap_dims(dims, self.dim());
  switch (modulo(k, 4)) {
    case 0: return self.clone(MemoryFormat::Contiguous);
    case 1: return self.transpose(dims[0], dims[1]).flip(dims[0]);
    case 2: return self.flip(dims);
    default: return self.transpose(dims[0], dims[1]).flip(dims[1]);
  }
}

TensorSpec roll_meta(const Tensor& self, IntArrayRef shifts, IntArrayRef dims) {
  if (shifts.size() != std::max<std::size_t>(dims.size(), 1)) {
    fail("shifts is {}; expected one for each of dims, {}, or a sole one without dims", shifts,
         dims);
  }
  if (dims.empty()) return {self.sizes(), self.dtype(), self.device()};
  for (const std::int64_t dim : dims) wrap_indexed_dim(self, dim);
  return spec_in_format_of(self, self.sizes());
}

void roll_kernel(const Tensor& out, const Tensor& self, IntArrayRef shifts, IntArrayRef dims) {
  const Tensor source = dims.empty() ? plain_contiguous(self) : self;
  Assembler assembler(out);
  if (dims.empty()) {
    copy_shifted(assembler, Box(out.numel(), 1, 1), source, modulo(shifts[0], out.numel()));
  } else {
    DimVector totals(out.dim(), 0);
    for (std::size_t i = 0; i < dims.size(); ++i) {
      std::int64_t& total = totals[wrap_dim(dims[i], out.dim())];
      total = (total + modulo(shifts[i], out.size(dims[i]))) % out.size(dims[i]);
    }
    copy_shifted(assembler, Box(out.sizes(), out.strides(), source.strides()), source, totals);
  }
  assembler.finish();
}

TensorSpec repeat_meta(const Tensor& self, IntArrayRef repeats) {
  if (std::ssize(repeats) < self.dim()) {
    fail<ShapeError>("repeats is {}; expected a count for each dimension of shape {}", repeats,
                     self.sizes());
  }
  DimVector shape = repeats;
  bool is_valid = std::ranges::all_of(repeats, [](std::int64_t count) { return count >= 0; });
  std::int64_t* size = shape.end() - self.dim();
  for (const std::int64_t own : self.sizes()) {
    is_valid &= !__builtin_mul_overflow(*size, own, size);
    ++size;
  }
  if (!is_valid) {
    fail<ShapeError>("repeats is {}; expected no negative count, and fewer than 2^63 elements",
                     repeats);
  }
  return {shape, self.dtype(), self.device()};
}

void repeat_kernel(const Tensor& out, const Tensor& self, IntArrayRef repeats) {
  Box box;
  for (std::int64_t dim = 0; dim < out.dim(); ++dim) {
    const std::int64_t size = out.sizes()[dim] / repeats[dim];
    const std::int64_t stride = out.strides()[dim];
    box.axes.push_back({repeats[dim], size * stride, 0, 0});
    box.axes.push_back({size, stride, broadcast_stride(self, out.dim(), dim), 0});
  }
  Assembler assembler(out);
  assembler.copy(box, self);
  assembler.finish();
}

Tensor tile_composite(const Tensor& self, IntArrayRef dims) {
  DimVector repeats(std::max<std::int64_t>(self.dim() - std::ssize(dims), 0), 1);
  repeats.append(dims);
  return self.repeat(repeats);
}

TensorSpec constant_pad_nd_meta(const Tensor& self, IntArrayRef pad, const Scalar& value) {
  if (pad.size() % 2 != 0 || std::ssize(pad) > 2 * self.dim()) {
    fail<ShapeError>("pad is {}; expected pairs of widths, for at most the dimensions of shape {}",
                     pad, self.sizes());
  }
  check_fill_value(value, self.dtype());
  DimVector shape = self.sizes();
  for (std::size_t i = 0; i < pad.size(); i += 2) {
    std::int64_t& size = shape[shape.size() - 1 - i / 2];
    const bool cuts_too_much =
        pad[i] < -size || pad[i + 1] < -size - std::min<std::int64_t>(pad[i], 0);
    if (cuts_too_much || __builtin_add_overflow(size, pad[i], &size) ||
        __builtin_add_overflow(size, pad[i + 1], &size)) {
      fail<ShapeError>(
          "pad is {}; expected it to cut no more than shape {} has, and to give fewer than 2^63 "
          "elements",
          pad, self.sizes());
    }
  }
  return spec_in_format_of(self, shape);
}

void constant_pad_nd_kernel(const Tensor& out, const Tensor& self, IntArrayRef pad,
                            const Scalar& value) {
  Assembler assembler(out, value);
  // Margins are taken off from the outermost dimension on, which leaves them the longest rows.
  Box inside(out.sizes(), out.strides(), self.strides());
  for (std::size_t pair = pad.size() / 2; pair-- > 0;) {
    const std::size_t axis = out.dim() - 1 - pair;
    const std::int64_t before = std::max<std::int64_t>(pad[2 * pair], 0);
    const std::int64_t after = std::max<std::int64_t>(pad[2 * pair + 1], 0);
    const std::int64_t kept = out.sizes()[axis] - before - after;
    Box margin = inside;
    margin.narrow(axis, before, 0);
    assembler.fill(margin);
    margin.narrow(axis, after, before + kept);
    assembler.fill(margin);
    inside.narrow(axis, kept, before, before - pad[2 * pair]);
  }
  assembler.copy(inside, self);
  assembler.finish();
}

}  // namespace rushlight::ops
