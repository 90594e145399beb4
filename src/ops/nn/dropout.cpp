#include <cmath>

#include "core/activations.h"
#include "core/fail.h"
#include "generated/dropout_parts.h"
#include "ops/checks.h"
#include "ops/draw.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

/// What is dropped as a whole.
enum class Unit : std::uint8_t { Element, Channel };
enum class Form : std::uint8_t { New, InPlace };

bool drops_any(const Tensor& self, double p, bool train) {
  if (std::isnan(p) || p < 0 || p > 1) fail("p is {}; expected a probability from 0 to 1", p);
  return train && p > 0 && self.numel() > 0;
}

Tensor draw_kept(const Tensor& self, double p, Unit unit) {
  check_dtype("input", self.dtype(), kFloatingDTypes);
  DimVector shape(self.sizes());
  if (unit == Unit::Channel) {
    check_min_rank({"input", self}, 2);
    std::fill(shape.begin() + 2, shape.end(), 1);
  }
  const DimVector strides = unit == Unit::Channel ? contiguous_strides(shape) : strides_like(self);
  return allocate_tensor(shape, strides, kBool, self.device()).bernoulli_(1 - p);
}

double compensation(double p) { return p == 1 ? 0 : 1 / (1 - p); }

Tensor drop(const Tensor& self, double p, bool train, Unit unit, Form form) {
  if (!drops_any(self, p, train)) return self;
  const Tensor kept = draw_kept(self, p, unit);
  if (form == Form::InPlace) return _scale_kept_(self, kept, compensation(p));
  return _scale_kept(self, kept, compensation(p));
}

/// A dropped element becomes the limit of `selu` on the left, and then mean and variance are
/// restored.
Tensor drop_to_limit(const Tensor& self, double p, bool train, Unit unit, Form form) {
  if (!drops_any(self, p, train)) return self;
  constexpr double kDepth = kSeluAlpha * kSeluScale;
  const double scale = std::sqrt(compensation(p) / (1 + kDepth * kDepth * p));
  const Tensor kept = draw_kept(self, p, unit);
  const Tensor wide = self.to(compute_dtype(self.dtype()));
  const Tensor result = _scale_kept(wide + kDepth, kept, scale).sub_(kDepth * scale * (1 - p));
  return form == Form::InPlace ? self.copy_(result) : result.to(self.dtype());
}

}  // namespace

Tensor dropout_composite(const Tensor& self, double p, bool train) {
  return drop(self, p, train, Unit::Element, Form::New);
}
void dropout_inplace_composite(const Tensor& self, double p, bool train) {
  drop(self, p, train, Unit::Element, Form::InPlace);
}

Tensor feature_dropout_composite(const Tensor& self, double p, bool train) {
  return drop(self, p, train, Unit::Channel, Form::New);
}
void feature_dropout_inplace_composite(const Tensor& self, double p, bool train) {
  drop(self, p, train, Unit::Channel, Form::InPlace);
}

Tensor alpha_dropout_composite(const Tensor& self, double p, bool train) {
  return drop_to_limit(self, p, train, Unit::Element, Form::New);
}
void alpha_dropout_inplace_composite(const Tensor& self, double p, bool train) {
  drop_to_limit(self, p, train, Unit::Element, Form::InPlace);
}

Tensor feature_alpha_dropout_composite(const Tensor& self, double p, bool train) {
  return drop_to_limit(self, p, train, Unit::Channel, Form::New);
}
void feature_alpha_dropout_inplace_composite(const Tensor& self, double p, bool train) {
  drop_to_limit(self, p, train, Unit::Channel, Form::InPlace);
}

std::tuple<Tensor, Tensor> native_dropout_composite(const Tensor& self, double p,
                                                    std::optional<bool> train) {
  if (!drops_any(self, p, train.value_or(true))) {
    return {self.clone(), ones_like(self, TensorOptions().dtype(kBool))};
  }
  const Tensor kept = draw_kept(self, p, Unit::Element);
  return {_scale_kept(self, kept, compensation(p)), kept};
}

}  // namespace rushlight::ops
