#include "core/plans/random.h"

#include <cmath>

#include "core/backend.h"
#include "core/generator.h"
#include "generated/random_parts.h"
#include "ops/checks.h"

namespace rushlight::ops {
namespace {

TensorSpec checked_for_random(const TensorSpec& spec) {
  check_dtype("the result", spec.dtype,
              {kHalf, kBFloat16, kFloat, kDouble, kComplexFloat, kComplexDouble});
  return spec;
}

/// Fills a dense tensor in the order of its memory, a complex one as pairs of real numbers.
void draw(const Tensor& out, Distribution distribution) {
  RandomPlan plan;
  plan.distribution = distribution;
  plan.output = elements_of(out);
  plan.output.dtype = to_real(out.dtype());
  plan.numel = out.is_complex() ? 2 * out.numel() : out.numel();
  // The two parts of a complex number share its unit variance.
  plan.deviation = out.is_complex() ? std::sqrt(0.5) : 1;

  const std::int64_t per_block = plan.output.dtype == kDouble ? 2 : 4;
  const RandomPosition position =
      claim_random_blocks(out.device(), (plan.numel + per_block - 1) / per_block);
  plan.seed = position.seed;
  plan.counter = position.counter;
  backend_of(out).random(plan);
}

}  // namespace

TensorSpec rand_meta(IntArrayRef size, const TensorOptions& options) {
  return checked_for_random({size, options.dtype(), options.device()});
}
void rand_kernel(const Tensor& out, IntArrayRef, const TensorOptions&) {
  draw(out, Distribution::Uniform);
}

TensorSpec rand_like_meta(const Tensor& self, const TensorOptions& options) {
  return checked_for_random({self.sizes(), strides_like(self),
                             options.dtype_opt().value_or(self.dtype()),
                             options.device_opt().value_or(self.device())});
}
void rand_like_kernel(const Tensor& out, const Tensor&, const TensorOptions&) {
  draw(out, Distribution::Uniform);
}

TensorSpec randn_meta(IntArrayRef size, const TensorOptions& options) {
  return checked_for_random({size, options.dtype(), options.device()});
}
void randn_kernel(const Tensor& out, IntArrayRef, const TensorOptions&) {
  draw(out, Distribution::Normal);
}

TensorSpec randn_like_meta(const Tensor& self, const TensorOptions& options) {
  return checked_for_random({self.sizes(), strides_like(self),
                             options.dtype_opt().value_or(self.dtype()),
                             options.device_opt().value_or(self.device())});
}
void randn_like_kernel(const Tensor& out, const Tensor&, const TensorOptions&) {
  draw(out, Distribution::Normal);
}

}  // namespace rushlight::ops
