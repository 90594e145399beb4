#include "rushlight/nn/init.h"

#include <cmath>
#include <numbers>

#include "core/fail.h"
#include "rushlight/autograd.h"

namespace rushlight::nn::init {
namespace {

/// How many inputs feed one output, or how many outputs one input feeds. At least 1, since the
/// deviation of a weight without elements does not matter.
double fan(const Tensor& weight, FanMode mode) {
  if (weight.dim() < 2)
    fail<ValueError>("init: the weight has shape {}; expected 2 or more dimensions",
                     weight.sizes());
  if (weight.numel() == 0) return 1;
  return static_cast<double>(weight.numel()) /
         static_cast<double>(weight.size(mode == kFanIn ? 0 : 1));
}

double xavier_deviation(const Tensor& weight, double gain) {
  return gain * std::sqrt(2 / (fan(weight, kFanIn) + fan(weight, kFanOut)));
}

Tensor uniform_with_deviation(const Tensor& tensor, double deviation) {
  const double bound = std::numbers::sqrt3 * deviation;
  return init::uniform_(tensor, -bound, bound);
}

}  // namespace

double calculate_gain(Nonlinearity nonlinearity, double negative_slope) {
  if (nonlinearity == kTanh) return 5.0 / 3;
  if (nonlinearity == kReLU) return std::numbers::sqrt2;
  return nonlinearity == kLeakyReLU ? std::sqrt(2 / (1 + negative_slope * negative_slope)) : 1;
}

Tensor constant_(const Tensor& tensor, const Scalar& value) {
  const NoGradGuard no_grad;
  return tensor.fill_(value);
}

Tensor zeros_(const Tensor& tensor) { return constant_(tensor, 0); }
Tensor ones_(const Tensor& tensor) { return constant_(tensor, 1); }

Tensor uniform_(const Tensor& tensor, double low, double high) {
  const NoGradGuard no_grad;
  return tensor.uniform_(low, high);
}

Tensor normal_(const Tensor& tensor, double mean, double std) {
  const NoGradGuard no_grad;
  return tensor.normal_(mean, std);
}

Tensor xavier_uniform_(const Tensor& tensor, double gain) {
  return uniform_with_deviation(tensor, xavier_deviation(tensor, gain));
}

Tensor xavier_normal_(const Tensor& tensor, double gain) {
  return init::normal_(tensor, 0, xavier_deviation(tensor, gain));
}

Tensor kaiming_uniform_(const Tensor& tensor, double negative_slope, FanMode mode,
                        Nonlinearity nonlinearity) {
  const double gain = calculate_gain(nonlinearity, negative_slope);
  return uniform_with_deviation(tensor, gain / std::sqrt(fan(tensor, mode)));
}

Tensor kaiming_normal_(const Tensor& tensor, double negative_slope, FanMode mode,
                       Nonlinearity nonlinearity) {
  const double gain = calculate_gain(nonlinearity, negative_slope);
  return init::normal_(tensor, 0, gain / std::sqrt(fan(tensor, mode)));
}

}  // namespace rushlight::nn::init
