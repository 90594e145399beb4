#pragma once

// The layers as functions with options. The operators beneath them, and many more, take the same
// as plain arguments: `rushlight::conv2d`, `rushlight::scaled_dot_product_attention`.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "rushlight/export.h"
#include "rushlight/nn/options.h"
#include "rushlight/tensor.h"

namespace rushlight::nn::functional {

template <std::size_t kDims>
struct ConvFuncOptions {
  RUSHLIGHT_ARG(Tensor, bias);
  RUSHLIGHT_ARG(ExpandingArray<kDims>, stride) = 1;
  RUSHLIGHT_ARG(ConvPadding<kDims>, padding) = 0;
  RUSHLIGHT_ARG(ExpandingArray<kDims>, dilation) = 1;
  RUSHLIGHT_ARG(std::int64_t, groups) = 1;
};
using Conv1dFuncOptions = ConvFuncOptions<1>;
using Conv2dFuncOptions = ConvFuncOptions<2>;

struct BatchNormFuncOptions {
  RUSHLIGHT_ARG(Tensor, weight);
  RUSHLIGHT_ARG(Tensor, bias);
  RUSHLIGHT_ARG(bool, training) = false;
  RUSHLIGHT_ARG(double, momentum) = 0.1;
  RUSHLIGHT_ARG(double, eps) = 1e-5;
};

struct LayerNormFuncOptions {
  LayerNormFuncOptions(IntArrayRef shape) : normalized_shape_(shape.vec()) {}
  RUSHLIGHT_ARG(std::vector<std::int64_t>, normalized_shape);
  RUSHLIGHT_ARG(Tensor, weight);
  RUSHLIGHT_ARG(Tensor, bias);
  RUSHLIGHT_ARG(double, eps) = 1e-5;
};

struct EmbeddingFuncOptions {
  RUSHLIGHT_ARG(std::optional<std::int64_t>, padding_idx);
};

struct DropoutFuncOptions {
  RUSHLIGHT_ARG(double, p) = 0.5;
  RUSHLIGHT_ARG(bool, training) = true;
  RUSHLIGHT_ARG(bool, inplace) = false;
};

struct NLLLossFuncOptions {
  RUSHLIGHT_ARG(Tensor, weight);
  RUSHLIGHT_ARG(std::int64_t, ignore_index) = -100;
  RUSHLIGHT_ARG(LossReduction, reduction) = kMean;
};

using MaxPool1dFuncOptions = MaxPool1dOptions;
using MaxPool2dFuncOptions = MaxPool2dOptions;
using AvgPool1dFuncOptions = AvgPool1dOptions;
using AvgPool2dFuncOptions = AvgPool2dOptions;
using AdaptiveAvgPool1dFuncOptions = AdaptiveAvgPool1dOptions;
using AdaptiveAvgPool2dFuncOptions = AdaptiveAvgPool2dOptions;
using ReLUFuncOptions = ReLUOptions;
using LeakyReLUFuncOptions = LeakyReLUOptions;
using GELUFuncOptions = GELUOptions;
using SoftmaxFuncOptions = SoftmaxOptions;
using LogSoftmaxFuncOptions = LogSoftmaxOptions;
using MSELossFuncOptions = MSELossOptions;
using CrossEntropyFuncOptions = CrossEntropyLossOptions;

RUSHLIGHT_API Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias = {});
RUSHLIGHT_API Tensor embedding(const Tensor& input, const Tensor& weight,
                               const EmbeddingFuncOptions& options = {});
RUSHLIGHT_API Tensor conv1d(const Tensor& input, const Tensor& weight,
                            const Conv1dFuncOptions& options = {});
RUSHLIGHT_API Tensor conv2d(const Tensor& input, const Tensor& weight,
                            const Conv2dFuncOptions& options = {});

RUSHLIGHT_API Tensor batch_norm(const Tensor& input, const Tensor& running_mean,
                                const Tensor& running_var,
                                const BatchNormFuncOptions& options = {});
RUSHLIGHT_API Tensor layer_norm(const Tensor& input, const LayerNormFuncOptions& options);
RUSHLIGHT_API Tensor dropout(const Tensor& input, const DropoutFuncOptions& options = {});

RUSHLIGHT_API Tensor max_pool1d(const Tensor& input, const MaxPool1dFuncOptions& options);
RUSHLIGHT_API Tensor max_pool2d(const Tensor& input, const MaxPool2dFuncOptions& options);
RUSHLIGHT_API Tensor avg_pool1d(const Tensor& input, const AvgPool1dFuncOptions& options);
RUSHLIGHT_API Tensor avg_pool2d(const Tensor& input, const AvgPool2dFuncOptions& options);
RUSHLIGHT_API Tensor adaptive_avg_pool1d(const Tensor& input,
                                         const AdaptiveAvgPool1dFuncOptions& options);
RUSHLIGHT_API Tensor adaptive_avg_pool2d(const Tensor& input,
                                         const AdaptiveAvgPool2dFuncOptions& options);

RUSHLIGHT_API Tensor relu(const Tensor& input, const ReLUFuncOptions& options = {});
RUSHLIGHT_API Tensor leaky_relu(const Tensor& input, const LeakyReLUFuncOptions& options = {});
RUSHLIGHT_API Tensor gelu(const Tensor& input, const GELUFuncOptions& options = {});
RUSHLIGHT_API Tensor silu(const Tensor& input);
RUSHLIGHT_API Tensor softmax(const Tensor& input, const SoftmaxFuncOptions& options);
RUSHLIGHT_API Tensor log_softmax(const Tensor& input, const LogSoftmaxFuncOptions& options);

RUSHLIGHT_API Tensor mse_loss(const Tensor& input, const Tensor& target,
                              const MSELossFuncOptions& options = {});
RUSHLIGHT_API Tensor nll_loss(const Tensor& input, const Tensor& target,
                              const NLLLossFuncOptions& options = {});
RUSHLIGHT_API Tensor cross_entropy(const Tensor& input, const Tensor& target,
                                   const CrossEntropyFuncOptions& options = {});

}  // namespace rushlight::nn::functional
