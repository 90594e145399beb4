#pragma once

// Initial values. Each function fills its tensor without recording gradients, and returns it.

#include <cstdint>

#include "rushlight/export.h"
#include "rushlight/tensor.h"

namespace rushlight {

/// Whether a weight keeps the variance of the forward pass, or that of the backward pass.
enum class FanMode : std::uint8_t { In, Out };
inline constexpr FanMode kFanIn = FanMode::In;
inline constexpr FanMode kFanOut = FanMode::Out;

enum class Nonlinearity : std::uint8_t { Linear, Sigmoid, Tanh, ReLU, LeakyReLU };
inline constexpr Nonlinearity kLinear = Nonlinearity::Linear;
inline constexpr Nonlinearity kSigmoid = Nonlinearity::Sigmoid;
inline constexpr Nonlinearity kTanh = Nonlinearity::Tanh;
inline constexpr Nonlinearity kReLU = Nonlinearity::ReLU;
inline constexpr Nonlinearity kLeakyReLU = Nonlinearity::LeakyReLU;

namespace nn::init {

/// The factor that makes up for the function's effect on the deviation.
RUSHLIGHT_API double calculate_gain(Nonlinearity nonlinearity, double negative_slope = 0.01);

RUSHLIGHT_API Tensor constant_(const Tensor& tensor, const Scalar& value);
RUSHLIGHT_API Tensor zeros_(const Tensor& tensor);
RUSHLIGHT_API Tensor ones_(const Tensor& tensor);
RUSHLIGHT_API Tensor uniform_(const Tensor& tensor, double low = 0, double high = 1);
RUSHLIGHT_API Tensor normal_(const Tensor& tensor, double mean = 0, double std = 1);

/// After Glorot and Bengio (2010).
RUSHLIGHT_API Tensor xavier_uniform_(const Tensor& tensor, double gain = 1);
RUSHLIGHT_API Tensor xavier_normal_(const Tensor& tensor, double gain = 1);

/// After He et al. (2015).
RUSHLIGHT_API Tensor kaiming_uniform_(const Tensor& tensor, double negative_slope = 0,
                                      FanMode mode = kFanIn,
                                      Nonlinearity nonlinearity = kLeakyReLU);
RUSHLIGHT_API Tensor kaiming_normal_(const Tensor& tensor, double negative_slope = 0,
                                     FanMode mode = kFanIn, Nonlinearity nonlinearity = kLeakyReLU);

}  // namespace nn::init
}  // namespace rushlight
