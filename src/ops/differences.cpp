#include <algorithm>
#include <cmath>
#include <vector>

#include "core/dtypes.h"
#include "core/fail.h"
#include "core/function_ref.h"
#include "generated/differences_parts.h"
#include "ops/checks.h"
#include "ops/reduce.h"
#include "ops/view.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

/// Slices along one dimension, which count from the end if they are negative.
struct Axis {
  Tensor from(const Tensor& x, std::int64_t start) const { return x.slice(dim, start); }
  Tensor until(const Tensor& x, std::int64_t end) const { return x.slice(dim, 0, end); }
  Tensor at(const Tensor& x, std::int64_t index) const { return x.narrow(dim, index, 1); }

  std::int64_t dim;
};

Axis axis_of(const Tensor& self, std::int64_t dim) { return {wrap_indexed_dim(self, dim)}; }

void check_not_bool(Named argument) {
  if (argument.tensor.dtype() == kBool) {
    fail<NotImplementedError>("{} has dtype bool; expected numbers", argument.name);
  }
}

/// In a dtype where differences neither wrap nor round to half precision.
Tensor for_subtracting(const Tensor& x) {
  return x.to(is_integral(x.dtype()) ? kLong : compute_dtype(x.dtype()));
}

/// A vector as a tensor of the given rank that lies along the axis.
Tensor laid_along(const Tensor& vector, Axis axis, std::int64_t rank) {
  DimVector shape(rank, 1);
  shape[axis.dim] = vector.numel();
  return vector.view(shape);
}

Tensor steps_of(const Tensor& x, Axis axis) { return axis.from(x, 1) - axis.until(x, -1); }

void check_joins(Named end, const Tensor& self, Axis axis) {
  DimVector wanted = self.sizes();
  if (end.tensor.dim() == self.dim()) wanted[axis.dim] = end.tensor.size(axis.dim);
  if (end.tensor.sizes() != wanted) {
    fail<ShapeError>("{} has shape {}; expected that of input, {}, except in dimension {}",
                     end.name, end.tensor.sizes(), self.sizes(), axis.dim);
  }
}

/// The slopes at the inner samples, and over the first and the last step.
struct Slopes {
  Tensor inner;
  Tensor first;
  Tensor last;
};

Slopes even_slopes(const Tensor& y, Axis axis, const Scalar& step) {
  const bool is_real = step.kind() != NumberKind::Complex;
  const auto slope = [&](const Tensor& later, const Tensor& earlier, double steps) {
    if (!is_real) return (later - earlier) / (step.toComplexDouble() * steps);
    const double run = step.toDouble() * steps;
    return is_integral(y.dtype()) ? (later - earlier) / run : _difference_over(later, earlier, run);
  };
  return {slope(axis.from(y, 2), axis.until(y, -2), 2), slope(axis.at(y, 1), axis.at(y, 0), 1),
          slope(axis.at(y, -1), axis.at(y, -2), 1)};
}

/// Inside, the slope is that of the parabola through a sample and its neighbours.
Slopes uneven_slopes(const Tensor& y, Axis axis, const Tensor& coordinates) {
  if (coordinates.dim() != 1 || coordinates.numel() != y.size(axis.dim)) {
    fail<ShapeError>(
        "spacing has a tensor of shape {}; expected the {} coordinates of dimension {}",
        coordinates.sizes(), y.size(axis.dim), axis.dim);
  }
  const Tensor exact = steps_of(laid_along(for_subtracting(coordinates), axis, y.dim()), axis);
  const Tensor runs = exact.to(inexact_dtype(promote_types(y.dtype(), exact.dtype())));
  const Tensor secants = steps_of(y, axis) / runs;
  const Tensor before = axis.until(runs, -1);
  const Tensor after = axis.from(runs, 1);
  const Tensor both = before + after;
  return {(axis.until(secants, -1) * (after / both)).addcmul(axis.from(secants, 1), before / both),
          axis.at(secants, 0), axis.at(secants, -1)};
}

Tensor with_edges(const Slopes& slopes, Axis axis, std::int64_t edge_order) {
  // A parabola's slope over a step is the mean of those at its two ends.
  const auto edge = [&](const Tensor& secant, std::int64_t neighbour) {
    return edge_order == 1 ? secant : secant + (secant - axis.at(slopes.inner, neighbour));
  };
  return cat({edge(slopes.first, 0), slopes.inner, edge(slopes.last, -1)}, axis.dim);
}

DimVector gradient_dims(const Tensor& self, OptionalIntArrayRef dim, std::int64_t edge_order) {
  check_not_bool({"input", self});
  if (edge_order != 1 && edge_order != 2) fail("edge_order is {}; expected 1 or 2", edge_order);
  DimVector dims;
  if (dim) wrap_dims(*dim, self.dim());
  for (std::int64_t i = 0; i < (dim ? std::ssize(*dim) : self.dim()); ++i) {
    dims.push_back(dim ? axis_of(self, (*dim)[i]).dim : i);
    if (self.size(dims.back()) <= edge_order) {
      fail<ShapeError>("input has shape {}; expected at least {} samples along dimension {}",
                       self.sizes(), edge_order + 1, dims.back());
    }
  }
  return dims;
}

void check_one_each(std::size_t spacings, IntArrayRef dims) {
  if (spacings != dims.size()) {
    fail("spacing has {} entries; expected one for each of the dimensions {}", spacings, dims);
  }
}

std::vector<Tensor> even_gradient(const Tensor& self, IntArrayRef dims, std::int64_t edge_order,
                                  FunctionRef<Scalar(std::size_t)> step_of) {
  const Tensor y = for_subtracting(self);
  std::vector<Tensor> results;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    const Axis axis{dims[i]};
    const Tensor slopes = with_edges(even_slopes(y, axis, step_of(i)), axis, edge_order);
    const bool keeps_dtype = self.is_floating_point() && slopes.is_floating_point();
    results.push_back(keeps_dtype ? slopes.to(self.dtype()) : slopes);
  }
  return results;
}

/// The samples of a function to integrate.
class Integrand {
 public:
  Integrand(const Tensor& y, std::int64_t dim, ScalarType other = kBool)
      : axis_(axis_of(y, dim)),
        result_(inexact_dtype(promote_types(y.dtype(), other))),
        y_(y.to(compute_dtype(result_))) {
    check_not_bool({"y", y});
  }

  Tensor widths_between(const Tensor& x) const {
    check_not_bool({"x", x});
    Tensor points = for_subtracting(x);
    if (x.dim() == 1) points = laid_along(points, axis_, y_.dim());
    while (points.dim() < y_.dim()) points = points.unsqueeze(0);
    if (points.size(axis_.dim) != y_.size(axis_.dim)) {
      fail<ShapeError>(
          "x has shape {}; expected a point for each of the {} samples along dimension {}",
          x.sizes(), y_.size(axis_.dim), axis_.dim);
    }
    return steps_of(points, axis_);
  }

  Tensor total(const Tensor& widths) const { return areas(widths).sum(axis_.dim).to(result_); }
  Tensor running_totals(const Operand& widths) const {
    return areas(widths).cumsum(axis_.dim).to(result_);
  }

  /// In one pass: the inner samples count in full, and the two at the ends by half.
  Tensor even_total(double width) const {
    const std::int64_t dim = axis_.dim;
    if (y_.size(dim) < 2) return areas(width).sum(dim).to(result_);
    const Tensor ends = _trapezoid_area(y_.select(dim, 0), y_.select(dim, -1), width);
    // A power of two near the reciprocal of the width keeps the sum as small as the result.
    const double divisor = std::exp2(std::clamp(-std::logb(width), 0.0, 100.0));
    return ends.add(_sum_over(y_.slice(dim, 1, -1), dim, divisor), width * divisor).to(result_);
  }

 private:
  Tensor areas(const Operand& widths) const {
    return _trapezoid_area(axis_.until(y_, -1), axis_.from(y_, 1), widths);
  }

  Axis axis_;
  ScalarType result_;
  Tensor y_;
};

double real_width(const Scalar& dx) {
  if (dx.kind() == NumberKind::Complex || dx.type() == kBool) {
    fail("dx is {}; expected a real number", dx);
  }
  return dx.toDouble();
}

}  // namespace

Tensor diff_composite(const Tensor& self, std::int64_t n, std::int64_t dim,
                      OptionalRef<Tensor> prepend, OptionalRef<Tensor> append) {
  check_min_rank({"input", self}, 1);
  if (n < 0) fail("n is {}; expected at least 0", n);
  const Axis axis = axis_of(self, dim);
  if (prepend.has_value()) check_joins({"prepend", *prepend}, self, axis);
  if (append.has_value()) check_joins({"append", *append}, self, axis);
  if (n == 0) return self.clone();

  Tensor result = self;
  if (prepend.has_value() || append.has_value()) {
    std::vector<Tensor> pieces = {self};
    if (prepend.has_value()) pieces.insert(pieces.begin(), *prepend);
    if (append.has_value()) pieces.push_back(*append);
    result = cat(pieces, axis.dim);
  }
  if (result.numel() == 0 || result.is_meta()) {
    // Nothing is left to compute, however many times. The last two steps settle the strides.
    const std::int64_t steps = std::min(n, result.size(axis.dim));
    n = std::min<std::int64_t>(steps, 2);
    result = axis.from(result, steps - n);
  }
  do {
    result = result.dtype() == kBool ? axis.from(result, 1) != axis.until(result, -1)
                                     : steps_of(result, axis);
  } while (--n > 0 && result.size(axis.dim) > 0);
  return result;
}

std::vector<Tensor> gradient_composite(const Tensor& self, const std::optional<Scalar>& spacing,
                                       OptionalIntArrayRef dim, std::int64_t edge_order) {
  return even_gradient(self, gradient_dims(self, dim, edge_order), edge_order,
                       [&](std::size_t) { return spacing.value_or(1); });
}

std::vector<Tensor> gradient_steps_composite(const Tensor& self,
                                             std::optional<ArrayRef<double>> spacing,
                                             OptionalIntArrayRef dim, std::int64_t edge_order) {
  const DimVector dims = gradient_dims(self, dim, edge_order);
  if (spacing) check_one_each(spacing->size(), dims);
  return even_gradient(self, dims, edge_order,
                       [&](std::size_t i) { return Scalar(spacing ? (*spacing)[i] : 1); });
}

std::vector<Tensor> gradient_coordinates_composite(const Tensor& self, TensorList spacing,
                                                   OptionalIntArrayRef dim,
                                                   std::int64_t edge_order) {
  const DimVector dims = gradient_dims(self, dim, edge_order);
  check_one_each(spacing.size(), dims);
  for (const Tensor& each : spacing) check_same_device({"spacing", each}, {"input", self});
  const Tensor y = for_subtracting(self);
  std::vector<Tensor> results;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    const Axis axis{dims[i]};
    const Tensor slopes = with_edges(uneven_slopes(y, axis, spacing[i]), axis, edge_order);
    results.push_back(slopes.to(inexact_dtype(promote_types(self.dtype(), spacing[i].dtype()))));
  }
  return results;
}

Tensor trapezoid_composite(const Tensor& y, const Scalar& dx, std::int64_t dim) {
  return Integrand(y, dim).even_total(real_width(dx));
}

Tensor trapezoid_points_composite(const Tensor& y, const Tensor& x, std::int64_t dim) {
  const Integrand integrand(y, dim, x.dtype());
  return integrand.total(integrand.widths_between(x));
}

Tensor cumulative_trapezoid_composite(const Tensor& y, const Scalar& dx, std::int64_t dim) {
  return Integrand(y, dim).running_totals(real_width(dx));
}

Tensor cumulative_trapezoid_points_composite(const Tensor& y, const Tensor& x, std::int64_t dim) {
  const Integrand integrand(y, dim, x.dtype());
  return integrand.running_totals(integrand.widths_between(x));
}

}  // namespace rushlight::ops
