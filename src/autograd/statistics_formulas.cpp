#include "autograd/statistics_formulas.h"

#include <cmath>

#include "autograd/norms_formulas.h"
#include "core/plans/reduce.h"

namespace rushlight::autograd {
namespace {

/// Halves, since a whole deviation may overflow. The second mean is what rounding the first left.
Tensor half_deviations(const Tensor& x, OptionalIntArrayRef dims) {
  const Tensor wide = widened(x);
  const Tensor mean = std::get<1>(var_mean(wide.detach(), dims, Scalar(0), true));
  const Tensor rough = _difference_over(wide, mean, 2);
  return rough - rough.mean(dims, true);
}

double freedom_of(const Tensor& x, OptionalIntArrayRef dims,
                  const std::optional<Scalar>& correction) {
  return degrees_of_freedom(count_terms(x.sizes(), reduced_dims(dims, x.dim())), correction);
}

/// With no degree of freedom, a spread that was not used must not spoil the mean's gradient.
Tensor over(const Tensor& gradient, double divisor) {
  const Tensor quotient = widened(gradient) / divisor;
  return divisor == 0 ? quotient.masked_fill(gradient == 0, 0) : quotient;
}

}  // namespace

Tensor var_backward(const Tensor& gradient, const Tensor& x, OptionalIntArrayRef dims,
                    const std::optional<Scalar>& correction) {
  const Tensor factor = over(gradient, freedom_of(x, dims, correction) / 4);
  return with_kept_dims(factor, x.sizes(), dims) * half_deviations(x, dims);
}

Tensor std_backward(const Tensor& gradient, const Tensor& x, OptionalIntArrayRef dims,
                    const std::optional<Scalar>& correction) {
  const Tensor factor = over(gradient, std::sqrt(freedom_of(x, dims, correction)));
  return norm_backward(factor, half_deviations(x, dims), 2, dims);
}

}  // namespace rushlight::autograd
