// Evenly spaced values.

#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "core/backend.h"
#include "core/fail.h"
#include "core/iteration.h"
#include "generated/factories_parts.h"
#include "generated/map_function.h"
#include "ops/checks.h"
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
  const ScalarType real = backend_of(out).holds(kDouble) ? kDouble : kFloat;
  return out.is_complex() ? to_complex(real) : real;
}

void map_positions(const Tensor& out, MapFunction function, ScalarType compute,
                   std::initializer_list<Scalar> parameters) {
  MapPlanner planner(out, compute, 1 + parameters.size());
  planner.add_position();
  for (const Scalar& parameter : parameters) planner.add(parameter);
  backend_of(out).map(function, planner.finish());
}

std::int64_t count_steps(const Scalar& start, const Scalar& end, const Scalar& step) {
  // A long double holds every int64, and the difference of any two doubles.
  const auto exact = [](const Scalar& number) -> long double {
    return number.type() == kLong ? static_cast<long double>(number.toLong()) : number.toDouble();
  };
  const long double span = exact(end) - exact(start);
  if (!std::isfinite(span) || std::isnan(exact(step)) || step == 0 || span / exact(step) < 0) {
    fail(
        "start, end and step are {}, {} and {}; expected finite bounds and a step that leads from "
        "start to end",
        start, end, step);
  }
  // PyTorch and NumPy divide in double, and programs rely on the counts that this gives.
  const long double quotient = all_whole({start, end, step})
                                   ? span / exact(step)
                                   : (end.toDouble() - start.toDouble()) / step.toDouble();
  const long double count = std::ceil(quotient);
  if (!(count < 0x1p63L)) {
    fail<ShapeError>("the count of steps of {} from {} to {} overflows; expected fewer than 2^63",
                     step, start, end);
  }
  return static_cast<std::int64_t>(count);
}

}  // namespace

TensorSpec arange_meta(const Scalar& start, const Scalar& end, const Scalar& step,
                       const TensorOptions& options) {
  const ScalarType dtype =
      options.dtype_opt().value_or(all_whole({start, end, step}) ? kLong : get_default_dtype());
  if (dtype == kBool || is_complex(dtype)) {
    fail<NotImplementedError>("the dtype is {}; expected an integer or floating-point one", dtype);
  }
  const std::int64_t count = count_steps(start, end, step);
  if (count > 0 && kind_of(dtype) == NumberKind::Integer) start.check_fits(dtype);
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

TensorSpec linspace_meta(const Scalar& start, const Scalar& end, std::int64_t steps,
                         const TensorOptions& options) {
  if (steps < 0) fail("steps is {}; expected at least 0", steps);
  const NumberKind kind = std::max({start.kind(), end.kind(), NumberKind::Floating});
  const ScalarType dtype = options.dtype_opt().value_or(default_dtype_for(kind));
  if (dtype == kBool) fail<NotImplementedError>("the dtype is bool; expected a numeric one");
  if (kind == NumberKind::Complex && !is_complex(dtype)) {
    fail<DTypeError>("the dtype is {}; expected a complex one for the bounds {} and {}", dtype,
                     start, end);
  }
  start.check_fits(dtype);
  end.check_fits(dtype);
  return {steps, dtype, options.device()};
}

void linspace_kernel(const Tensor& out, const Scalar& start, const Scalar& end, std::int64_t steps,
                     const TensorOptions&) {
  if (steps == 1) {
    fill_elements(out, start);
    return;
  }
  // For an integer dtype PyTorch truncates the bounds first.
  const auto bound = [&out](const Scalar& number) -> std::complex<double> {
    return kind_of(out.dtype()) == NumberKind::Integer ? std::trunc(number.toDouble())
                                                       : number.toComplexDouble();
  };
  const std::complex<double> first = bound(start);
  const std::complex<double> last = bound(end);
  const auto intervals = static_cast<double>(steps - 1);
  std::complex<double> step = (last - first) / intervals;
  if (!std::isfinite(std::abs(step))) step = last / intervals - first / intervals;
  // Two points need no step, and theirs may overflow.
  if (steps == 2) step = 0;
  map_positions(out, MapFunction::Interpolate, widest_float(out), {first, last, step, intervals});
}

}  // namespace rushlight::ops
