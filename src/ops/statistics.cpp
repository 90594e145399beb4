#include <bit>
#include <cmath>

#include "core/dtypes.h"
#include "core/fail.h"
#include "generated/statistics_parts.h"
#include "ops/checks.h"
#include "ops/deferred.h"
#include "ops/reduce.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

using Correction = std::optional<Scalar>;

enum class Spread : bool { Variance, Deviation };

/// `mean` may be null.
void find_moments(Spread kind, const Tensor& spread, const Tensor* mean, const Tensor& self,
                  OptionalIntArrayRef dim, const Correction& correction) {
  if (self.numel() == 0) {
    fill_undefined(spread);
    if (mean != nullptr) fill_undefined(*mean);
    return;
  }
  DimSet dims = reduced_dims(dim, self.dim());
  const double freedom = degrees_of_freedom(count_terms(self.sizes(), dims), correction);
  const auto run = [&](const Tensor& of_spread, const Tensor* of_mean, const Tensor& terms) {
    const bool is_root = kind == Spread::Deviation;
    reduce(Reduction::Moments,
           {is_root ? nullptr : &of_spread, is_root ? &of_spread : nullptr, of_mean}, terms, dims,
           compute_dtype(terms.dtype()), freedom);
  };
  if (!self.is_complex()) return run(spread, mean, self);

  // The variances of the real and the imaginary parts add up.
  const Tensor parts = view_as_real(self.resolve_conj());
  dims.reset(self.dim());
  DimVector shape = spread.sizes();
  shape.push_back(2);
  const Tensor spreads = allocate_tensor(shape, spread.dtype(), spread.device());
  const Tensor means = mean != nullptr ? view_as_real(*mean) : Tensor();
  run(spreads, mean != nullptr ? &means : nullptr, parts);
  reduce(kind == Spread::Variance ? Reduction::Sum : Reduction::Norm2, &spread, spreads,
         DimSet().set(spread.dim()), spread.dtype());
}

/// A row for each variable, in the dtype to compute in.
Tensor as_variables(const Tensor& self, ScalarType result) {
  if (self.dim() > 2) {
    fail<ShapeError>("input has shape {}; expected at most 2 dimensions", self.sizes());
  }
  if (self.dtype() == kBool) fail<NotImplementedError>("input has dtype bool; expected numbers");
  return (self.dim() < 2 ? self.reshape({1, self.numel()}) : self).to(compute_dtype(result));
}

void check_weights(Named weights, NumberKind kind, const Tensor& self) {
  const std::int64_t observations = self.dim() < 2 ? self.numel() : self.size(1);
  if (weights.tensor.dim() > 1 || weights.tensor.numel() != observations) {
    fail<ShapeError>("{} has shape {}; expected a weight for each of {} observations", weights.name,
                     weights.tensor.sizes(), observations);
  }
  if (kind_of(weights.tensor.dtype()) != kind) {
    fail<DTypeError>("{} has dtype {}; expected {} one", weights.name, weights.tensor.dtype(),
                     kind == NumberKind::Integer ? "an integer" : "a floating-point");
  }
  check_same_device(weights, {"input", self});
  fail_if_any(weights.tensor < 0, [](Fault) { fail("a weight is negative; expected none to be"); });
}

/// The sums of products of the rows' deviations from their means, each over its `unit`.
Tensor products_of_deviations(const Tensor& rows, const Tensor& means, const Operand& unit) {
  const Tensor deviations = _difference_over(rows, means, unit);
  // What the rounding of a mean leaves is taken out of whichever matrix is smaller.
  const Tensor left = deviations.mean(1, true);
  if (rows.size(0) < rows.size(1)) {
    return addmm(left * left.mH(), deviations, deviations.mH(), -rows.size(1));
  }
  const Tensor centred = deviations - left;
  return centred.mm(centred.mH());
}

Tensor plain_covariance(const Tensor& rows, std::int64_t correction) {
  const double freedom = degrees_of_freedom(rows.size(1), correction);
  // A power of two costs no rounding, and this one keeps the sums from exceeding the result.
  const auto unit =
      static_cast<double>(std::bit_ceil(static_cast<std::uint64_t>(std::sqrt(freedom)) + 1));
  const Tensor means = std::get<1>(var_mean(rows.detach(), 1, Scalar(0), true));
  return products_of_deviations(rows, means, unit).div_(freedom / (unit * unit));
}

/// `reliabilities` may be undefined.
Tensor weighted_covariance(const Tensor& rows, const Tensor& weights, const Tensor& reliabilities,
                           std::int64_t correction) {
  const Tensor total = weights.sum();
  fail_if_any(total == 0, [](Fault) { fail("the weights sum to zero; expected a positive sum"); });
  const Tensor shares = weights / total;
  const auto centred = [&](const Tensor& x) { return x - (x * shares).sum(1, true); };
  const Tensor deviations = centred(centred(rows));
  const Tensor lost = reliabilities.defined() ? (shares * reliabilities).sum() : ones_like(total);
  const Tensor freedom = total.sub(lost, correction).clamp_min(0);
  return (deviations * shares).mm(deviations.mH()) / (freedom / total);
}

}  // namespace

TensorSpec var_meta(const Tensor& self, OptionalIntArrayRef dim, const Correction& correction,
                    bool keepdim) {
  check_inexact("input", self.dtype());
  if (correction) correction->check_fits(kDouble);
  TensorSpec spec =
      reduced_spec(self, reduced_dims(dim, self.dim()), keepdim, to_real(self.dtype()));
  spec.converts = true;
  return spec;
}

void var_kernel(const Tensor& out, const Tensor& self, OptionalIntArrayRef dim,
                const Correction& correction, bool /*keepdim*/) {
  find_moments(Spread::Variance, out, nullptr, self, dim, correction);
}

Tensor var_all_composite(const Tensor& self, bool unbiased) {
  return var_unbiased_composite(self, std::nullopt, unbiased, false);
}

Tensor var_unbiased_composite(const Tensor& self, OptionalIntArrayRef dim, bool unbiased,
                              bool keepdim) {
  return self.var(dim, Scalar(unbiased), keepdim);
}

TensorSpec std_meta(const Tensor& self, OptionalIntArrayRef dim, const Correction& correction,
                    bool keepdim) {
  return var_meta(self, dim, correction, keepdim);
}

void std_kernel(const Tensor& out, const Tensor& self, OptionalIntArrayRef dim,
                const Correction& correction, bool /*keepdim*/) {
  find_moments(Spread::Deviation, out, nullptr, self, dim, correction);
}

Tensor std_all_composite(const Tensor& self, bool unbiased) {
  return std_unbiased_composite(self, std::nullopt, unbiased, false);
}

Tensor std_unbiased_composite(const Tensor& self, OptionalIntArrayRef dim, bool unbiased,
                              bool keepdim) {
  return self.std(dim, Scalar(unbiased), keepdim);
}

std::array<TensorSpec, 2> var_mean_meta(const Tensor& self, OptionalIntArrayRef dim,
                                        const Correction& correction, bool keepdim) {
  const TensorSpec spread = var_meta(self, dim, correction, keepdim);
  return {spread, TensorSpec(spread.sizes, self.dtype(), spread.device)};
}

void var_mean_kernel(const Tensor& variance, const Tensor& mean, const Tensor& self,
                     OptionalIntArrayRef dim, const Correction& correction, bool /*keepdim*/) {
  find_moments(Spread::Variance, variance, &mean, self, dim, correction);
}

std::tuple<Tensor, Tensor> var_mean_all_composite(const Tensor& self, bool unbiased) {
  return var_mean_unbiased_composite(self, std::nullopt, unbiased, false);
}

std::tuple<Tensor, Tensor> var_mean_unbiased_composite(const Tensor& self, OptionalIntArrayRef dim,
                                                       bool unbiased, bool keepdim) {
  return var_mean(self, dim, Scalar(unbiased), keepdim);
}

std::array<TensorSpec, 2> std_mean_meta(const Tensor& self, OptionalIntArrayRef dim,
                                        const Correction& correction, bool keepdim) {
  return var_mean_meta(self, dim, correction, keepdim);
}

void std_mean_kernel(const Tensor& deviation, const Tensor& mean, const Tensor& self,
                     OptionalIntArrayRef dim, const Correction& correction, bool /*keepdim*/) {
  find_moments(Spread::Deviation, deviation, &mean, self, dim, correction);
}

std::tuple<Tensor, Tensor> std_mean_all_composite(const Tensor& self, bool unbiased) {
  return std_mean_unbiased_composite(self, std::nullopt, unbiased, false);
}

std::tuple<Tensor, Tensor> std_mean_unbiased_composite(const Tensor& self, OptionalIntArrayRef dim,
                                                       bool unbiased, bool keepdim) {
  return std_mean(self, dim, Scalar(unbiased), keepdim);
}

Tensor cov_composite(const Tensor& self, std::int64_t correction, OptionalRef<Tensor> fweights,
                     OptionalRef<Tensor> aweights) {
  if (fweights.has_value()) check_weights({"fweights", *fweights}, NumberKind::Integer, self);
  if (aweights.has_value()) check_weights({"aweights", *aweights}, NumberKind::Floating, self);
  const ScalarType result = inexact_dtype(
      aweights.has_value() ? promote_types(self.dtype(), aweights->dtype()) : self.dtype());
  const Tensor rows = as_variables(self, result);
  const ScalarType real = to_real(rows.dtype());
  const Tensor reliabilities = aweights.has_value() ? aweights->to(real) : Tensor();
  Tensor weights = reliabilities;
  if (fweights.has_value()) weights = weights.defined() ? weights * *fweights : fweights->to(real);
  const Tensor matrix = weights.defined() && weights.numel() > 0
                            ? weighted_covariance(rows, weights, reliabilities, correction)
                            : plain_covariance(rows, correction);
  return matrix.squeeze().to(result);
}

Tensor corrcoef_composite(const Tensor& self) {
  const ScalarType result = inexact_dtype(self.dtype());
  const Tensor rows = as_variables(self, result);
  // The result does not depend on the units, and these keep the products in range.
  const auto [units, means] = std_mean(rows.detach(), 1, Scalar(0), true);
  const Tensor products = products_of_deviations(rows, means, units);
  const Tensor squares = products.diagonal().real().unsqueeze(1);
  const Tensor matrix = products / (squares * squares.t()).sqrt();
  const Tensor bounded = matrix.is_complex() ? view_as_complex(view_as_real(matrix).clamp(-1, 1))
                                             : matrix.clamp(-1, 1);
  return bounded.squeeze().to(result);
}

}  // namespace rushlight::ops
