// Tensors whose elements follow from their positions.

#include "ops/ranges.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "core/backend.h"
#include "core/fail.h"
#include "core/iteration.h"
#include "generated/factories_parts.h"
#include "generated/map_function.h"
#include "ops/checks.h"
#include "ops/conversions.h"
#include "ops/huge_sizes.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {
namespace {

bool all_whole(std::initializer_list<Scalar> numbers) {
  for (const Scalar& number : numbers) {
    if (number.kind() > NumberKind::Integer) return false;
  }
  return true;
}

/// Positions beyond 2^24 need more than float32, and one rounding gives all devices the same
/// values.
ScalarType widest_float(const Tensor& out) {
  const ScalarType real = widest_real(out.device());
  return out.is_complex() ? to_complex(real) : real;
}

std::int64_t count_steps(const Scalar& start, const Scalar& end, const Scalar& step) {
  // The difference of any two doubles is within the range of a long double.
  const long double span = exactly(end) - exactly(start);
  const bool leads_there = (exactly(step) > 0 && span >= 0) || (exactly(step) < 0 && span <= 0);
  if (!std::isfinite(span) || !leads_there) {
    fail(
        "start, end and step are {}, {} and {}; expected finite bounds and a step that leads from "
        "start to end",
        start, end, step);
  }
  // PyTorch and NumPy divide in double, and programs rely on the counts that this gives.
  const long double quotient = all_whole({start, end, step})
                                   ? span / exactly(step)
                                   : (end.toDouble() - start.toDouble()) / step.toDouble();
  const long double count = std::ceil(quotient);
  if (!(count < 0x1p63L)) {
    fail<ShapeError>("the count of steps of {} from {} to {} overflows; expected fewer than 2^63",
                     step, start, end);
  }
  return static_cast<std::int64_t>(count);
}

Scalar bound_of(const Operand& bound) {
  return bound.is_tensor() ? bound.tensor().item() : bound.scalar();
}

/// For an integer dtype PyTorch truncates the bounds first.
std::complex<double> bound_for(const Tensor& out, const Operand& bound) {
  const Scalar number = bound_of(bound);
  return kind_of(out.dtype()) == NumberKind::Integer ? std::trunc(number.toDouble())
                                                     : number.toComplexDouble();
}

/// For checks. Of a `meta` tensor only the kind is known.
Scalar bound_or_zero(const Operand& bound) {
  if (bound.is_tensor()) check_rank({"a bound", bound.tensor()}, 0);
  if (!bound.is_tensor() || !bound.tensor().is_meta()) return bound_of(bound);
  return bound.tensor().is_complex() ? Scalar(std::complex<double>()) : Scalar(0);
}

TensorSpec spaced_spec(const Scalar& start, const Scalar& end, std::int64_t steps,
                       const TensorOptions& options) {
  if (steps < 0) fail("steps is {}; expected at least 0", steps);
  const NumberKind kind = std::max({start.kind(), end.kind(), NumberKind::Floating});
  const ScalarType dtype = options.dtype_opt().value_or(default_dtype_for(kind));
  if (dtype == kBool) fail<NotImplementedError>("the dtype is bool; expected a numeric one");
  if (kind == NumberKind::Complex && !is_complex(dtype)) {
    fail<DTypeError>("the dtype is {}; expected a complex one for the bounds {} and {}", dtype,
                     start, end);
  }
  return {steps, dtype, options.device()};
}

/// Applies a function of `interpolate`'s parameters.
void map_between(const Tensor& out, MapFunction function, std::complex<double> first,
                 std::complex<double> last) {
  if (out.numel() == 1) last = first;
  const auto intervals = static_cast<double>(out.numel() - 1);
  std::complex<double> step = (last - first) / intervals;
  if (!std::isfinite(std::abs(step))) step = last / intervals - first / intervals;
  // Two points need no step, and theirs may overflow.
  if (out.numel() <= 2) step = 0;
  map_positions(out, function, widest_float(out), {first, last, step, intervals});
}

/// The elements of a matrix on one side of a diagonal. An upper triangle is a lower one, turned.
class Triangle {
 public:
  Triangle(std::int64_t rows, std::int64_t columns, std::int64_t offset, bool is_upper)
      : rows_(rows), columns_(columns), is_upper_(is_upper) {
    if (rows < 0 || columns < 0)
      fail("row and col are {} and {}; expected neither to be negative", rows, columns);
    offset = std::clamp(offset, -rows, columns);
    if (is_upper) offset = offset < 0 ? columns - (rows + offset) : columns - offset - rows;
    empty_rows_ = std::max<std::int64_t>(-offset, 0);
    shortest_ = std::min(std::max<std::int64_t>(offset, 0), columns - 1) + 1;
    growing_ = std::min(rows - empty_rows_, columns - shortest_);
  }

  TensorSpec spec(const TensorOptions& options) const {
    const ScalarType dtype = options.dtype_opt().value_or(kLong);
    check_dtype("the result", dtype, {kInt, kLong});
    const auto rows = static_cast<double>(rows_ - empty_rows_);
    const double growing = static_cast<double>(growing_);
    const double count = growing * (static_cast<double>(shortest_) + (growing - 1) / 2) +
                         (rows - growing) * static_cast<double>(columns_);
    const double largest = std::max(count, static_cast<double>(std::max(rows_, columns_)));
    const double limit = dtype == kInt ? 0x1p31 : 0x1p48;
    if (count > 0 && largest > limit) {
      fail<ShapeError>(
          "the triangle of a {} by {} matrix is too large; expected sizes and a count of at most "
          "{}",
          rows_, columns_, limit);
    }
    return {{2, static_cast<std::int64_t>(count)}, dtype, options.device()};
  }

  void write(const Tensor& out) const {
    const bool is_small = rows_ <= 1 << 20 && std::max(out.size(1), columns_) < 1 << 30;
    const std::int64_t first_row = is_upper_ ? rows_ - 1 - empty_rows_ : empty_rows_;
    map_positions(out, MapFunction::TriangleIndex, is_small ? kInt : kLong,
                  {out.size(1), growing_, shortest_, columns_, first_row, is_upper_ ? -1 : 1});
  }

 private:
  std::int64_t rows_;
  std::int64_t columns_;
  bool is_upper_;
  std::int64_t empty_rows_ = 0;
  /// The length of the first row that is not empty.
  std::int64_t shortest_ = 0;
  /// The rows that are neither empty nor whole.
  std::int64_t growing_ = 0;
};

}  // namespace

void map_positions(const Tensor& out, MapFunction function, ScalarType compute,
                   std::initializer_list<Scalar> parameters) {
  MapPlanner planner(out, compute, 1 + parameters.size());
  planner.add_position();
  for (const Scalar& parameter : parameters) planner.add(parameter);
  run_map(out, function, planner.finish());
}

TensorSpec arange_meta(const Scalar& start, const Scalar& end, const Scalar& step,
                       const TensorOptions& options) {
  const ScalarType dtype =
      options.dtype_opt().value_or(all_whole({start, end, step}) ? kLong : get_default_dtype());
  if (dtype == kBool || is_complex(dtype)) {
    fail<NotImplementedError>("the dtype is {}; expected an integer or floating-point one", dtype);
  }
  const std::int64_t count = count_steps(start, end, step);
  if (count > 0 && kind_of(dtype) == NumberKind::Integer) check_fill_value(start, dtype);
  return {count, dtype, options.device()};
}

void arange_kernel(const Tensor& out, const Scalar& start, const Scalar& end, const Scalar& step,
                   const TensorOptions&) {
  // For an integer dtype PyTorch truncates the start and the step first.
  if (!out.is_floating_point() && start.fits(kLong) && step.fits(kLong)) {
    map_positions(out, MapFunction::Ramp, kLong, {start.toLong(), step.toLong()});
    return;
  }
  // Whole numbers are counted exactly, unless only a floating-point result can hold them.
  const bool in_integers = all_whole({start, step}) &&
                           (!out.is_floating_point() || (start.fits(kLong) && end.fits(kLong)));
  map_positions(out, MapFunction::Ramp, in_integers ? kLong : widest_float(out), {start, step});
}

Tensor arange_to_end_composite(const Scalar& end, const TensorOptions& options) {
  return arange(0, end, 1, options);
}

TensorSpec range_meta(const Scalar& start, const Scalar& end, const Scalar& step,
                      const TensorOptions& options) {
  TensorSpec spec = arange_meta(start, end, step, options.dtype(options.dtype()));
  const double steps = (end.toDouble() - start.toDouble()) / step.toDouble();
  if (steps == std::floor(steps)) spec.sizes[0] = add_sizes(spec.sizes[0], 1);
  return spec;
}

void range_kernel(const Tensor& out, const Scalar& start, const Scalar& end, const Scalar& step,
                  const TensorOptions& options) {
  arange_kernel(out, start, end, step, options);
}

TensorSpec linspace_meta(const Operand& start, const Operand& end, std::int64_t steps,
                         const TensorOptions& options) {
  const Scalar first = bound_or_zero(start);
  const Scalar last = bound_or_zero(end);
  TensorSpec spec = spaced_spec(first, last, steps, options);
  first.check_fits(spec.dtype);
  last.check_fits(spec.dtype);
  return spec;
}

void linspace_kernel(const Tensor& out, const Operand& start, const Operand& end,
                     std::int64_t steps, const TensorOptions&) {
  if (steps == 1) return fill_elements(out, bound_of(start));
  map_between(out, MapFunction::Interpolate, bound_for(out, start), bound_for(out, end));
}

TensorSpec logspace_meta(const Operand& start, const Operand& end, std::int64_t steps,
                         double /*base*/, const TensorOptions& options) {
  return spaced_spec(bound_or_zero(start), bound_or_zero(end), steps, options);
}

void logspace_kernel(const Tensor& out, const Operand& start, const Operand& end,
                     std::int64_t /*steps*/, double base, const TensorOptions&) {
  const std::complex<double> first = bound_for(out, start);
  const std::complex<double> last = bound_for(out, end);
  const ScalarType wide = widest_float(out);
  // Spare digits hide the rounding of the logarithm, so that whole powers still come out exactly.
  const double rate = std::log(base);
  if (out.is_floating_point() && out.dtype() != kDouble && wide == kDouble && std::isfinite(rate)) {
    return map_between(out, MapFunction::ExpInterpolate, first * rate, last * rate);
  }
  const Tensor powers =
      out.dtype() == wide ? out.data() : allocate({out.sizes(), wide, out.device()});
  map_between(powers, MapFunction::Interpolate, first, last);
  pow_out(powers, base, powers);
  if (out.dtype() != wide) copy_elements(out, powers);
}

TensorSpec tril_indices_meta(std::int64_t row, std::int64_t col, std::int64_t offset,
                             const TensorOptions& options) {
  return Triangle(row, col, offset, /*is_upper=*/false).spec(options);
}
void tril_indices_kernel(const Tensor& out, std::int64_t row, std::int64_t col, std::int64_t offset,
                         const TensorOptions&) {
  Triangle(row, col, offset, /*is_upper=*/false).write(out);
}

TensorSpec triu_indices_meta(std::int64_t row, std::int64_t col, std::int64_t offset,
                             const TensorOptions& options) {
  return Triangle(row, col, offset, /*is_upper=*/true).spec(options);
}
void triu_indices_kernel(const Tensor& out, std::int64_t row, std::int64_t col, std::int64_t offset,
                         const TensorOptions&) {
  Triangle(row, col, offset, /*is_upper=*/true).write(out);
}

}  // namespace rushlight::ops
