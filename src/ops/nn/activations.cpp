#include "core/activations.h"

#include <cmath>

#include "core/fail.h"
#include "generated/activations_parts.h"
#include "generated/map_function.h"
#include "ops/draw.h"
#include "ops/map.h"
#include "ops/operands.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

/// As in PyTorch, a real number does not promote integers but is truncated.
Scalar truncated_for(const Scalar& value, const Tensor& like) {
  if (like.is_floating_point() || value.kind() != NumberKind::Floating) return value;
  return value.toLong();
}

Tensor run_elu(const MapRequest& request, const Tensor& self, double alpha, double scale,
               double rate) {
  return request.run(MapFunction::ExponentialUnit, {{"input", self},
                                                    {"scale", scale, kParameter},
                                                    {"alpha", alpha * scale, kParameter},
                                                    {"input_scale", rate, kParameter}});
}

Tensor run_shrink(const MapRequest& request, const Tensor& self, const Scalar& lambd,
                  const Scalar& shift) {
  const MapInput input("input", self);
  return request.run(MapFunction::KeepBeyond,
                     {input, input, {"lambd", lambd, kParameter}, {"lambd", shift, kParameter}});
}

}  // namespace

Tensor relu_mapped(const MapRequest& request, const Tensor& self) {
  return request.run(MapFunction::Maximum, {{"input", self}, {"zero", 0, kParameter}});
}

Tensor threshold_mapped(const MapRequest& request, const Tensor& self, const Scalar& threshold,
                        const Scalar& value) {
  check_fill_value(truncated_for(value, self), self.dtype());
  const bool rounds = !self.is_floating_point() && threshold.kind() == NumberKind::Floating;
  const Scalar limit = rounds ? Scalar(std::floor(threshold.toDouble())).toLong() : threshold;
  const MapInput input("input", self);
  return request.run(MapFunction::KeepAbove, {input,
                                              input,
                                              {"threshold", limit, kParameter},
                                              {"value", truncated_for(value, self), kParameter}});
}

Tensor hardtanh_mapped(const MapRequest& request, const Tensor& self, const Scalar& min_val,
                       const Scalar& max_val) {
  if (min_val.toDouble() > max_val.toDouble()) {
    fail<ValueError>("min_val is {} and max_val is {}; expected min_val <= max_val", min_val,
                     max_val);
  }
  if (kind_of(self.dtype()) == NumberKind::Integer) {
    min_val.check_fits(self.dtype());
    max_val.check_fits(self.dtype());
  }
  return request.run(MapFunction::Confine, {{"input", self},
                                            {"min_val", truncated_for(min_val, self), kParameter},
                                            {"max_val", truncated_for(max_val, self), kParameter}});
}

Tensor relu6_mapped(const MapRequest& request, const Tensor& self) {
  return hardtanh_mapped(request, self, 0, 6);
}

Tensor leaky_relu_mapped(const MapRequest& request, const Tensor& self,
                         const Scalar& negative_slope) {
  const MapInput input("input", self);
  return request.run(MapFunction::Leak,
                     {input, input, {"negative_slope", negative_slope, kParameter}});
}

void leaky_relu_inplace_primitive(const Tensor& self, const Scalar& negative_slope) {
  const MapOperator rules{
      .dtypes = kFloatingDTypes, .int_to_float = false, .result = MapResult::Same};
  leaky_relu_mapped({rules, CallForm::Inplace, &self}, self, negative_slope);
}

Tensor prelu_composite(const Tensor& self, const Tensor& weight) {
  check_dtype("input", self.dtype(), kFloatingDTypes);
  check_same_dtype_and_device({"weight", weight}, {"input", self});
  const std::int64_t channels = self.dim() > 1 ? self.size(1) : 1;
  if (weight.dim() > 1 || (weight.numel() != 1 && weight.numel() != channels)) {
    fail<ShapeError>(
        "weight has shape {}; expected one slope, or a vector with one for each of "
        "the {} channels of an input of shape {}",
        weight.sizes(), channels, self.sizes());
  }
  DimVector shape(self.dim(), 1);
  if (self.dim() > 1) shape[1] = weight.numel();
  return _leak(self, self.detach(), weight.reshape(shape));
}

Tensor rrelu_composite(const Tensor& self, const Scalar& lower, const Scalar& upper, bool training,
                       OptionalRef<Generator> generator) {
  check_dtype("input", self.dtype(), kFloatingDTypes);
  const double low = lower.toDouble();
  const double high = upper.toDouble();
  if (!std::isfinite(low) || !std::isfinite(high) || low > high) {
    fail("lower is {} and upper is {}; expected lower <= upper, both finite", low, high);
  }
  if (!training) return leaky_relu(self, (low + high) / 2);
  return _leak(self, self.detach(), empty_like(self).uniform_(low, high, generator));
}

Tensor elu_mapped(const MapRequest& request, const Tensor& self, const Scalar& alpha,
                  const Scalar& scale, const Scalar& input_scale) {
  return run_elu(request, self, alpha.toDouble(), scale.toDouble(), input_scale.toDouble());
}

Tensor selu_mapped(const MapRequest& request, const Tensor& self) {
  return run_elu(request, self, kSeluAlpha, kSeluScale, 1);
}

Tensor celu_mapped(const MapRequest& request, const Tensor& self, const Scalar& alpha) {
  if (alpha == 0) fail("alpha is 0; expected a number to divide by");
  return run_elu(request, self, alpha.toDouble(), 1, 1 / alpha.toDouble());
}

Tensor gelu_mapped(const MapRequest& request, const Tensor& self, std::string_view approximate) {
  if (approximate != "none" && approximate != "tanh") {
    fail("approximate is '{}'; expected 'none' or 'tanh'", approximate);
  }
  return request.run(approximate == "tanh" ? MapFunction::GeluTanh : MapFunction::GeluExact,
                     {{"input", self}});
}

Tensor silu_mapped(const MapRequest& request, const Tensor& self) {
  if (self.is_complex()) return request.deliver(self * self.sigmoid());
  return request.run(MapFunction::RealSilu, {{"input", self}});
}

Tensor glu_composite(const Tensor& self, std::int64_t dim) {
  check_dtype("input", self.dtype(), kFloatingDTypes);
  check_min_rank({"input", self}, 1);
  if (self.size(dim) % 2 != 0) {
    fail<ShapeError>("input has shape {}; expected an even size in dimension {}", self.sizes(),
                     dim);
  }
  const std::int64_t half = self.size(dim) / 2;
  return _times_sigmoid(self.narrow(dim, 0, half), self.narrow(dim, half, half), 1, kNoLimit);
}

Tensor softplus_mapped(const MapRequest& request, const Tensor& self, const Scalar& beta,
                       const Scalar& threshold) {
  return request.run(MapFunction::SoftRamp, {{"input", self},
                                             {"beta", beta, kParameter},
                                             {"beta", 1 / beta.toDouble(), kParameter},
                                             {"threshold", threshold, kParameter}});
}

Tensor log_sigmoid_mapped(const MapRequest& request, const Tensor& self) {
  return softplus_mapped(request, self, -1, kNoLimit);
}

Tensor softsign_mapped(const MapRequest& request, const Tensor& self) {
  if (self.is_complex()) return request.deliver(self / (self.abs() + 1));
  return request.run(MapFunction::RealSoftsign, {{"input", self}});
}

Tensor tanhshrink_mapped(const MapRequest& request, const Tensor& self) {
  if (self.is_complex()) return request.deliver(self - self.tanh());
  return request.run(MapFunction::RealTanhshrink, {{"input", self}});
}

Tensor hardshrink_mapped(const MapRequest& request, const Tensor& self, const Scalar& lambd) {
  return run_shrink(request, self, lambd, 0);
}

Tensor softshrink_mapped(const MapRequest& request, const Tensor& self, const Scalar& lambd) {
  if (!(lambd.toDouble() >= 0)) fail("lambd is {}; expected lambd >= 0", lambd);
  return run_shrink(request, self, lambd, lambd);
}

Tensor softmin_composite(const Tensor& self, std::int64_t dim, std::optional<ScalarType> dtype) {
  return (-self).softmax(dim, dtype);
}

Tensor gumbel_softmax_composite(const Tensor& logits, const Operand& tau, bool hard,
                                std::int64_t dim) {
  check_dtype("logits", logits.dtype(), kFloatingDTypes);
  const Tensor waits = drawn(logits.sizes(), compute_dtype(logits.dtype()), logits.device(),
                             {Distribution::Exponential}, std::nullopt);
  const Tensor soft = ((logits - waits.log_()) / tau).softmax(dim);
  if (!hard || soft.numel() == 0) return soft.to(logits.dtype());
  const Tensor one_hot = zeros_like(soft).scatter_(dim, soft.argmax(dim, true), 1);
  return (one_hot + (soft - soft.detach())).to(logits.dtype());
}

}  // namespace rushlight::ops
