#include <algorithm>
#include <limits>
#include <vector>

#include "core/backend.h"
#include "core/fail.h"
#include "core/plans/compact.h"
#include "generated/counting_parts.h"
#include "ops/indexed.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

/// One more than the largest element of a vector of integers.
std::int64_t count_bins(const Tensor& bins) {
  if (bins.numel() == 0) return 0;
  // In one tensor, so that one wait brings both.
  const Tensor ends = empty({2}, bins.options());
  aminmax_out(ends[0], ends[1], bins);
  const std::vector<std::int64_t> range = ends.to_vector<std::int64_t>();
  if (range[0] < 0 || range[1] == std::numeric_limits<std::int64_t>::max()) {
    fail("input holds {}; expected numbers from 0 to below 2^63 - 1", range[range[0] < 0 ? 0 : 1]);
  }
  return range[1] + 1;
}

void bad_repeats(Fault fault) {
  if (fault.value < 0) fail("repeats has a negative element or too large a sum; expected counts");
  fail("output_size is {}; expected the sum of the repeats, {}", fault.limit, fault.value);
}

}  // namespace

Tensor bincount_composite(const Tensor& self, OptionalRef<Tensor> weights, std::int64_t minlength) {
  if (minlength < 0) fail("minlength is {}; expected at least 0", minlength);
  if (kind_of(self.dtype()) != NumberKind::Integer) {
    fail<NotImplementedError>("input has dtype {}; expected integers", self.dtype());
  }
  check_rank({"input", self}, 1);
  if (weights && weights->sizes() != self.sizes()) {
    fail<ShapeError>("weights has shape {}; expected input's, {}", weights->sizes(), self.sizes());
  }
  if (weights && weights->is_complex()) {
    fail<DTypeError>("weights has dtype {}; expected a real one", weights->dtype());
  }
  const Tensor bins = self.to(self.element_size() < 4 || self.dtype() == kInt ? kInt : kLong);
  const std::int64_t length = std::max(count_bins(bins), minlength);
  if (!weights) return zeros({length}, self.options().dtype(kLong)).scatter_(0, bins, 1, "add");
  const ScalarType dtype = weights->dtype() == kFloat ? kFloat : kDouble;
  return zeros({length}, self.options().dtype(dtype)).scatter_add_(0, bins, weights->to(dtype));
}

Tensor repeat_interleave_positions_primitive(const Tensor& repeats,
                                             std::optional<std::int64_t> output_size) {
  check_rank({"repeats", repeats}, 1);
  check_dtype("repeats", repeats.dtype(), {kInt, kLong});
  if (repeats.dtype() == kInt && repeats.numel() - 1 > std::numeric_limits<std::int32_t>::max()) {
    fail<DTypeError>("repeats has {} elements of int32, which cannot number them; expected int64",
                     repeats.numel());
  }
  if (output_size.value_or(0) < 0) fail("output_size is {}; expected at least 0", *output_size);
  if (repeats.numel() == 0) {
    if (output_size > 0) bad_repeats({.limit = *output_size});
    return empty({0}, repeats.options());
  }
  const Tensor ends = repeats.cumsum(0, kLong);
  const std::int64_t length = output_size ? *output_size : ends[-1].item<std::int64_t>();
  if (length < 0) bad_repeats({.value = length});
  Tensor out = empty({length}, repeats.options());
  if (!out.is_meta()) backend_of(out).number_runs({out, plain_contiguous(ends), bad_repeats});
  return out;
}

Tensor repeat_interleave_composite(const Tensor& self, const Tensor& repeats,
                                   std::optional<std::int64_t> dim,
                                   std::optional<std::int64_t> output_size) {
  const Tensor input = dim ? self : self.flatten();
  const std::int64_t along = dim.value_or(0);
  const std::int64_t size = input.size(along);
  if (repeats.dim() > 1 || (repeats.numel() != 1 && repeats.numel() != size)) {
    fail<ShapeError>("repeats has shape {}; expected one element, or a vector of {}",
                     repeats.sizes(), size);
  }
  const Tensor positions = repeat_interleave(repeats.expand({size}), output_size);
  // A number on the CPU goes with tensors on any device.
  return input.index_select(along, repeats.dim() == 0 ? positions.to(self.device()) : positions);
}

Tensor repeat_interleave_evenly_composite(const Tensor& self, std::int64_t repeats,
                                          std::optional<std::int64_t> dim,
                                          std::optional<std::int64_t> output_size) {
  if (repeats < 0) fail("repeats is {}; expected at least 0", repeats);
  const Tensor input = dim ? self : self.flatten();
  const std::int64_t length = checked_numel({input.size(dim.value_or(0)), repeats});
  if (output_size.value_or(length) != length) bad_repeats({.value = length, .limit = *output_size});
  const std::int64_t along = wrap_dim(dim.value_or(0), input.dim());
  DimVector shape = input.sizes();
  shape.insert(along + 1, repeats);
  return empty(shape, input.options()).copy_(input.unsqueeze(along + 1)).flatten(along, along + 1);
}

std::vector<Tensor> unravel_index_composite(const Tensor& indices, IntArrayRef shape) {
  if (kind_of(indices.dtype()) != NumberKind::Integer) {
    fail<TypeError>("indices has dtype {}; expected integers", indices.dtype());
  }
  const std::int64_t least = indices.numel() > 0 ? 1 : 0;
  if (std::ranges::any_of(shape, [least](std::int64_t size) { return size < least; })) {
    fail<ValueError>("shape is {}; expected sizes of at least {}", shape, least);
  }
  std::vector<Tensor> coordinates(shape.size());
  Tensor rest = indices.to(kLong);
  for (std::size_t dim = shape.size(); dim-- > 0;) {
    const std::int64_t size = std::max<std::int64_t>(shape[dim], 1);
    coordinates[dim] = remainder(rest, size);
    if (dim > 0) rest = floor_divide(rest, size);
  }
  return coordinates;
}

}  // namespace rushlight::ops
