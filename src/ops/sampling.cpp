#include <cmath>

#include "core/fail.h"
#include "generated/sampling_parts.h"
#include "ops/conversions.h"
#include "ops/deferred.h"
#include "ops/draw.h"
#include "ops/operands.h"
#include "ops/output.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

using OptionalGenerator = OptionalRef<Generator>;

/// PyTorch's limit.
constexpr std::int64_t kMostCategories = 1 << 24;

/// Draws in the compute dtype of `parameter`, on its device.
Tensor draw_for(const Tensor& parameter, IntArrayRef shape, const Law& law,
                OptionalGenerator generator) {
  return drawn(shape, compute_dtype(parameter.dtype()), parameter.device(), law, generator);
}

Tensor chances(const Tensor& parameter, IntArrayRef shape, OptionalGenerator generator) {
  return draw_for(parameter, shape, {Distribution::Chance}, generator);
}

void check_deviations(const Tensor& deviations) {
  if (deviations.is_complex()) {
    fail<DTypeError>("std has dtype {}; expected a real one", deviations.dtype());
  }
  fail_if_any(~(deviations >= 0),
              [](Fault) { fail("std has a negative or NaN element; expected all to be >= 0.0"); });
}

void check_not_complex(const Tensor& self) {
  if (self.is_complex()) {
    fail<NotImplementedError>("input has dtype {}; expected a real one", self.dtype());
  }
}

/// Bools of this shape, which `p` broadcasts to.
Tensor successes(const Tensor& p, IntArrayRef shape, OptionalGenerator generator) {
  check_dtype("p", p.dtype(), kFloatingDTypes);
  fail_if_any(p.clamp(0, 1) != p,
              [](Fault) { fail("a probability is out of range or NaN; expected all in [0, 1]"); });
  return chances(p, shape, generator) < p;
}

/// Inverts the cumulative weights, whose largest step is 1.
Tensor draw_with_replacement(const Tensor& weights, IntArrayRef shape,
                             OptionalGenerator generator) {
  const Tensor totals = weights.cumsum(-1);
  const std::int64_t last = totals.size(-1) - 1;
  const Tensor targets = chances(totals, shape, generator).mul_(totals.narrow(-1, last, 1));
  // Without the last total, even invalid weights give an index that is in range.
  return searchsorted(totals.narrow(-1, 0, last), targets, false, true);
}

/// Each category arrives after an exponential time with its weight as the rate, and the first to
/// arrive are taken (Efraimidis and Spirakis, "Weighted random sampling with a reservoir", 2006).
Tensor draw_without_replacement(const Tensor& weights, std::int64_t count,
                                OptionalGenerator generator) {
  const Tensor times = draw_for(weights, weights.sizes(), {Distribution::Exponential}, generator);
  return std::get<1>(weights.to(times.dtype()).log().sub_(times.log_()).topk(count));
}

}  // namespace

Tensor normal_composite(const Tensor& mean, const Tensor& std, OptionalGenerator generator) {
  const Law law = normal_law(mean.dtype(), 0, 1);
  const DimVector shape = common_shape({"mean", mean}, {"std", std});
  check_deviations(std);
  // A 0-d mean may be on the CPU beside deviations that are not.
  const Device device = is_host_number(mean) ? std.device() : mean.device();
  const Tensor noise = drawn(shape, compute_dtype(mean.dtype()), device, law, generator);
  return noise.mul_(std).add_(mean).to(mean.dtype());
}

Tensor normal_means_composite(const Tensor& mean, double std, OptionalGenerator generator) {
  const Law law = normal_law(mean.dtype(), 0, std);
  return draw_for(mean, mean.sizes(), law, generator).add_(mean).to(mean.dtype());
}

Tensor normal_deviations_composite(double mean, const Tensor& std, OptionalGenerator generator) {
  check_deviations(std);
  const Law law = normal_law(std.dtype(), 0, 1);
  return draw_for(std, std.sizes(), law, generator).mul_(std).add_(mean).to(std.dtype());
}

TensorSpec normal_sized_meta(double mean, double std, IntArrayRef size, OptionalGenerator generator,
                             const TensorOptions& options) {
  normal_law(options.dtype(), mean, std);
  return random_spec(size, options.dtype(), options.device(), generator);
}
void normal_sized_kernel(const Tensor& out, double mean, double std, IntArrayRef /*size*/,
                         OptionalGenerator generator, const TensorOptions& /*options*/) {
  draw(out, normal_law(out.dtype(), mean, std), generator);
}

Tensor bernoulli_composite(const Tensor& self, OptionalGenerator generator) {
  return successes(self, self.sizes(), generator).to(self.dtype());
}

Tensor bernoulli_constant_composite(const Tensor& self, double p, OptionalGenerator generator) {
  return empty(self.sizes(), self.options()).bernoulli_(p, generator);
}

void bernoulli_inplace_primitive(const Tensor& self, const Tensor& p, OptionalGenerator generator) {
  check_not_complex(self);
  check_broadcasts_to({"p", p}, self.sizes());
  check_writable({"input", self});
  copy_elements(self, successes(p.to(self.device()), self.sizes(), generator));
  count_write(self);
}

void bernoulli_constant_inplace_primitive(const Tensor& self, double p,
                                          OptionalGenerator generator) {
  check_not_complex(self);
  if (std::isnan(p) || p < 0 || p > 1) fail("p is {}; expected it to be in [0, 1]", p);
  draw_in_place(self, {.distribution = Distribution::Bernoulli, .probability = p}, generator);
}

Tensor poisson_composite(const Tensor& self, OptionalGenerator generator) {
  check_dtype("input", self.dtype(), kFloatingDTypes);
  fail_if_any(~(self >= 0),
              [](Fault) { fail("a rate is negative or NaN; expected all to be >= 0"); });
  const Tensor u = chances(self, self.sizes(), generator);
  const Tensor v = chances(self, self.sizes(), generator);
  return _poisson_count(self.contiguous(), u, v).to(self.dtype());
}

Tensor binomial_composite(const Tensor& count, const Tensor& prob, OptionalGenerator generator) {
  if (!count.is_floating_point() || !prob.is_floating_point()) {
    fail<ValueError>("count has dtype {} and prob has {}; expected floating-point ones",
                     count.dtype(), prob.dtype());
  }
  const DimVector shape = common_shape({"count", count}, {"prob", prob});
  const Tensor u = chances(count, shape, generator);
  const Tensor v = chances(count, shape, generator);
  return _binomial_count(count, prob, u, v).to(count.dtype());
}

TensorSpec multinomial_meta(const Tensor& self, std::int64_t num_samples, bool replacement,
                            OptionalGenerator generator) {
  if (self.dim() != 1 && self.dim() != 2) {
    fail<ShapeError>("input has shape {}; expected 1 or 2 dimensions", self.sizes());
  }
  if (!self.is_floating_point()) {
    fail<DTypeError>("input has dtype {}; expected a floating-point one", self.dtype());
  }
  const std::int64_t categories = self.size(-1);
  if (categories < 1 || categories > kMostCategories) {
    fail<ShapeError>("input has {} categories; expected 1 to {}", categories, kMostCategories);
  }
  if (num_samples < 1) fail("num_samples is {}; expected at least 1", num_samples);
  if (!replacement && num_samples > categories) {
    fail("num_samples is {}; without replacement, expected at most the {} categories", num_samples,
         categories);
  }
  DimVector shape = self.sizes();
  shape.back() = num_samples;
  return random_spec(shape, kLong, self.device(), generator);
}

void multinomial_kernel(const Tensor& out, const Tensor& self, std::int64_t num_samples,
                        bool replacement, OptionalGenerator generator) {
  const auto [least, most] = self.aminmax(-1, true);
  const Tensor scale = most.to(widest_real(self.device()));
  // The quotient is NaN if the largest weight is zero, infinite or NaN.
  fail_if_any((least < 0) | (scale / scale).isnan(), [](Fault) {
    fail("a row has a negative, infinite or NaN weight, or only zeros; expected a distribution");
  });
  copy_elements(out, replacement || num_samples == 1
                         ? draw_with_replacement(self / scale, out.sizes(), generator)
                         : draw_without_replacement(self, num_samples, generator));
}

TensorSpec randperm_meta(std::int64_t n, const TensorOptions& options,
                         OptionalGenerator generator) {
  const ScalarType dtype = options.dtype_opt().value_or(kLong);
  if (n < 0) fail("n is {}; expected at least 0", n);
  if (dtype == kBool || is_complex(dtype)) {
    fail<NotImplementedError>("dtype is {}; expected an integer or floating-point one", dtype);
  }
  if (n - 1 > last_exact_integer(dtype)) {
    fail("n is {}; expected at most {} for {}", n, last_exact_integer(dtype) + 1, dtype);
  }
  return random_spec({n}, dtype, options.device(), generator);
}

void randperm_kernel(const Tensor& out, std::int64_t n, const TensorOptions& /*options*/,
                     OptionalGenerator generator) {
  // Only equal keys favour one order, and of a billion keys, two are equal once in forty draws.
  const Law any_bits{Distribution::Integers};
  copy_elements(out, drawn({n}, kLong, out.device(), any_bits, generator).argsort());
}

}  // namespace rushlight::ops
