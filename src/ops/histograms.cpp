#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "core/backend.h"
#include "core/fail.h"
#include "core/iteration.h"
#include "generated/map_function.h"
#include "generated/summaries_parts.h"
#include "ops/checks.h"
#include "ops/conversions.h"
#include "ops/operands.h"
#include "ops/sorting.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

/// Whole numbers up to here are exact in float32.
constexpr std::int64_t kExactInFloat = std::int64_t{1} << 24;

struct Interval {
  double low = 0;
  double high = 0;
};

void check_bin_count(std::int64_t bins) {
  constexpr std::int64_t kMost = std::numeric_limits<std::int32_t>::max() - 1;
  if (bins < 1 || bins > kMost) fail("bins is {}; expected from 1 to {}", bins, kMost);
}

/// The least and greatest of each column of a matrix, or `otherwise` if it has no data. Waits.
std::vector<Interval> column_ranges(const Tensor& matrix, Interval otherwise) {
  const std::int64_t columns = matrix.size(1);
  std::vector<Interval> ranges(columns, otherwise);
  if (matrix.numel() == 0 || matrix.is_meta()) return ranges;
  const Tensor ends = empty({2, columns}, matrix.options());
  aminmax_out(ends[0], ends[1], matrix, 0);
  const std::vector<double> numbers = ends.to_vector<double>();
  for (std::int64_t i = 0; i < columns; ++i) ranges[i] = {numbers[i], numbers[columns + i]};
  return ranges;
}

/// Checks a range that is to be held in float32 or float64. A single point gets a margin on both
/// sides, and a larger one than asked for if rounding would lose that.
Interval usable_range(Interval range, double margin, ScalarType dtype) {
  const auto fit = [&]<class T>(std::numeric_limits<T> limits) -> Interval {
    const double most = limits.max();
    const bool is_valid = -most <= range.low && range.low <= range.high && range.high <= most;
    if (!is_valid) {
      fail("the range is from {} to {}; expected finite ends in ascending order", range.low,
           range.high);
    }
    if (range.low < range.high) return range;
    margin = std::max(margin, std::abs(range.low) * limits.epsilon());
    return {std::max(range.low - margin, -most), std::min(range.high + margin, most)};
  };
  return dtype == kFloat ? fit(std::numeric_limits<float>()) : fit(std::numeric_limits<double>());
}

/// The count or weight of each bin's number below `bins`; that one itself stands for none.
Tensor tally(const Tensor& numbers, std::int64_t bins, OptionalRef<Tensor> weight,
             ScalarType dtype) {
  const Tensor zero = zeros({bins + 1}, numbers.options().dtype(weight ? dtype : kLong));
  const Tensor totals = weight ? zero.scatter_add(0, numbers, weight->reshape({-1}))
                               : zero.scatter(0, numbers, 1, "add");
  return totals.narrow(0, 0, bins).to(dtype);
}

/// The least number of the dtype that is no less than each float64 bound, where there is one.
Tensor round_up_to(const Tensor& bounds, ScalarType dtype) {
  if (dtype == kFloat) {
    const Tensor nearest = bounds.to(kFloat);
    const Tensor above =
        nextafter(nearest, full_like(nearest, std::numeric_limits<float>::infinity()));
    return where(nearest.lt(bounds), above, nearest);
  }
  const double least = dtype == kLong ? -0x1p63 : 0;
  const Tensor whole = bounds.ceil().clamp_min(least);
  return whole.masked_select(whole.lt(least + 0x1p64)).to(dtype);
}

/// Each element's bin, or `bins` for none, on a device that cannot divide with enough digits.
Tensor search_even_bins(const Tensor& flat, Interval range, std::int64_t bins) {
  const Tensor edges = arange(bins + 1, TensorOptions(kDouble).device(kCPU));
  edges.mul_(range.high - range.low).div_(bins).add_(range.low);
  edges[0].fill_(range.low);
  edges[bins].fill_(std::nextafter(range.high, std::numeric_limits<double>::infinity()));
  const ScalarType dtype = flat.is_floating_point()  ? kFloat
                           : flat.dtype() == kUInt64 ? kUInt64
                                                     : kLong;
  const Tensor passed = searchsorted(round_up_to(edges, dtype).to(flat.device()), flat.to(dtype),
                                     /*out_int32=*/false, /*right=*/true);
  return where(passed.eq(0), bins, passed - 1);
}

void check_points(const Tensor& self, std::int64_t bins_given) {
  check_dtype("input", self.dtype(), {kFloat, kDouble});
  check_min_rank({"input", self}, 2);
  if (bins_given != self.size(-1)) {
    fail<ShapeError>("bins has {} entries; expected one for each of the input's {} coordinates",
                     bins_given, self.size(-1));
  }
}

/// A row for each point.
Tensor as_matrix(const Tensor& self) {
  return self.reshape({checked_numel(leading_sizes(self, 1)), self.size(-1)});
}

/// Each point's place in the flattened histogram of this shape, or its size if it is outside.
Tensor find_cells(const Tensor& points, TensorList edges, IntArrayRef shape) {
  if (edges.empty()) return zeros({points.size(0)}, points.options().dtype(kInt));
  Tensor cells = _find_bins(points.select(1, 0), edges[0]);
  if (edges.size() == 1) return cells;

  // A point that is outside in one coordinate stays at the end of the cells counted so far.
  cells = cells.to(kLong);
  std::int64_t size = shape[0];
  for (std::int64_t dim = 1; dim < std::ssize(edges); ++dim) {
    const Tensor bins = _find_bins(points.select(1, dim), edges[dim]);
    size *= shape[dim];
    cells = bins.add(cells, shape[dim]).clamp_max_(size).masked_fill_(bins.eq(shape[dim]), size);
  }
  return cells;
}

Tensor to_density(Tensor hist, TensorList edges) {
  hist = hist / hist.sum();
  for (std::int64_t dim = 0; dim < hist.dim(); ++dim) {
    const std::int64_t bins = hist.size(dim);
    hist.transpose(dim, -1).div_(edges[dim].narrow(0, 1, bins) - edges[dim].narrow(0, 0, bins));
  }
  return hist;
}

Tensor count_in_edges(const Tensor& self, const Tensor& edges, OptionalRef<Tensor> weight,
                      bool density) {
  // As in PyTorch, the weights may have any shape with as many elements.
  const Tensor flat = weight ? weight->reshape({-1}) : Tensor();
  return _histogramdd_from_bin_tensors(self.reshape({self.numel(), 1}), edges, flat, density);
}

}  // namespace

Tensor histc_composite(const Tensor& self, std::int64_t bins, const Scalar& min,
                       const Scalar& max) {
  check_has_order("input", self.dtype());
  if (self.dtype() == kBool) fail<NotImplementedError>("input has dtype bool; expected numbers");
  check_bin_count(bins);
  const bool narrow = self.is_floating_point() && self.dtype() != kDouble && bins <= kExactInFloat;
  const ScalarType compute = narrow ? kFloat : kDouble;
  const Tensor column = self.reshape({self.numel(), 1});
  Interval range = {min.toDouble(), max.toDouble()};
  if (range.low == range.high) range = column_ranges(column, range)[0];
  range = usable_range(range, 1, compute);

  if (compute == kDouble && widest_real(self.device()) != kDouble) {
    return tally(search_even_bins(self.reshape({-1}), range, bins), bins, std::nullopt,
                 self.dtype());
  }
  const Tensor numbers = allocate_tensor(column.sizes(), kInt, self.device());
  if (needs_kernel(numbers)) {
    const bool is_vast = range.high - range.low > (narrow ? 0x1p64 : 0x1p512);
    const Scalar parameters[] = {range.low, range.high, is_vast ? 0x1p-40 : 1.0, bins};
    MapPlanner planner(numbers, compute, 1 + std::size(parameters));
    planner.add(column);
    for (const Scalar& parameter : parameters) planner.add(parameter);
    run_map(self, MapFunction::EvenBin, planner.finish());
  }
  return tally(numbers.view({-1}), bins, std::nullopt, self.dtype());
}

std::tuple<Tensor, Tensor> histogram_composite(const Tensor& self, const Tensor& bins,
                                               OptionalRef<Tensor> weight, bool density) {
  return {count_in_edges(self, bins, weight, density), bins.clone()};
}

std::tuple<Tensor, Tensor> histogram_even_composite(const Tensor& self, std::int64_t bins,
                                                    std::optional<ArrayRef<double>> range,
                                                    OptionalRef<Tensor> weight, bool density) {
  const Tensor edges = _histogramdd_bin_edges(self.reshape({self.numel(), 1}), bins, range)[0];
  return {count_in_edges(self, edges, weight, density), edges};
}

std::vector<Tensor> histogramdd_bin_edges_composite(const Tensor& self, IntArrayRef bins,
                                                    std::optional<ArrayRef<double>> range) {
  check_points(self, std::ssize(bins));
  if (range && range->size() != 2 * bins.size()) {
    fail("range has {} numbers; expected {}, two for each coordinate", range->size(),
         2 * bins.size());
  }
  const auto found = range ? std::vector<Interval>() : column_ranges(as_matrix(self), {0, 1});
  std::vector<Tensor> edges;
  for (std::size_t dim = 0; dim < bins.size(); ++dim) {
    check_bin_count(bins[dim]);
    const Interval given = range ? Interval{(*range)[2 * dim], (*range)[2 * dim + 1]} : found[dim];
    const auto [low, high] = usable_range(given, 0.5, self.dtype());
    edges.push_back(linspace(low, high, bins[dim] + 1, self.options()));
  }
  return edges;
}

Tensor histogramdd_from_bin_tensors_composite(const Tensor& self, TensorList bins,
                                              OptionalRef<Tensor> weight, bool density) {
  check_points(self, std::ssize(bins));
  if (weight) {
    check_same_dtype_and_device({"weight", *weight}, {"input", self});
    if (weight->sizes() != leading_sizes(self, 1)) {
      fail<ShapeError>("weight has shape {}; expected one weight for each point, {}",
                       weight->sizes(), leading_sizes(self, 1));
    }
  }
  DimVector shape;
  for (const Tensor& edges : bins) {
    check_bin_count(edges.numel() - 1);
    shape.push_back(edges.numel() - 1);
  }
  const std::int64_t size = checked_numel(shape);
  const Tensor hist =
      tally(find_cells(as_matrix(self), bins, shape), size, weight, self.dtype()).view(shape);
  return density ? to_density(hist, bins) : hist;
}

}  // namespace rushlight::ops
