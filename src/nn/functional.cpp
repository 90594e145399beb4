#include "rushlight/nn/functional.h"

#include "core/fail.h"
#include "rushlight/generated/functions.h"

namespace rushlight::nn {

void detail::check_count(IntArrayRef values, std::size_t count) {
  if (values.size() != count)
    fail<ValueError>("an option is {}; expected {} numbers", values, count);
}

namespace functional {

Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  return rushlight::linear(input, weight, bias);
}

Tensor embedding(const Tensor& input, const Tensor& weight, const EmbeddingFuncOptions& options) {
  if (!options.padding_idx()) return rushlight::embedding(weight, input);
  const std::int64_t row = *options.padding_idx(), rows = weight.size(0);
  if (row < -rows || row >= rows)
    fail<IndexError>("embedding: padding_idx is {}; expected one of {} rows", row, rows);
  return rushlight::embedding(weight, input, row < 0 ? row + rows : row);
}

Tensor conv1d(const Tensor& input, const Tensor& weight, const Conv1dFuncOptions& options) {
  if (options.padding().is_same()) {
    return conv1d_padding(input, weight, options.bias(), options.stride(), "same",
                          options.dilation(), options.groups());
  }
  return rushlight::conv1d(input, weight, options.bias(), options.stride(), options.padding(),
                           options.dilation(), options.groups());
}

Tensor conv2d(const Tensor& input, const Tensor& weight, const Conv2dFuncOptions& options) {
  if (options.padding().is_same()) {
    return conv2d_padding(input, weight, options.bias(), options.stride(), "same",
                          options.dilation(), options.groups());
  }
  return rushlight::conv2d(input, weight, options.bias(), options.stride(), options.padding(),
                           options.dilation(), options.groups());
}

Tensor batch_norm(const Tensor& input, const Tensor& running_mean, const Tensor& running_var,
                  const BatchNormFuncOptions& options) {
  if (options.training() && input.numel() > 0 && input.numel() == input.size(1)) {
    fail<ValueError>(
        "batch_norm: input has shape {}; expected several values of each channel in "
        "training",
        input.sizes());
  }
  return rushlight::batch_norm(input, options.weight(), options.bias(), running_mean, running_var,
                               options.training(), options.momentum(), options.eps(), true);
}

Tensor layer_norm(const Tensor& input, const LayerNormFuncOptions& options) {
  return rushlight::layer_norm(input, options.normalized_shape(), options.weight(), options.bias(),
                               options.eps());
}

Tensor dropout(const Tensor& input, const DropoutFuncOptions& options) {
  if (options.inplace()) return dropout_(input, options.p(), options.training());
  return rushlight::dropout(input, options.p(), options.training());
}

Tensor max_pool1d(const Tensor& input, const MaxPool1dFuncOptions& options) {
  return rushlight::max_pool1d(input, options.kernel_size(), options.stride(), options.padding(),
                               options.dilation(), options.ceil_mode());
}

Tensor max_pool2d(const Tensor& input, const MaxPool2dFuncOptions& options) {
  return rushlight::max_pool2d(input, options.kernel_size(), options.stride(), options.padding(),
                               options.dilation(), options.ceil_mode());
}

Tensor avg_pool1d(const Tensor& input, const AvgPool1dFuncOptions& options) {
  return rushlight::avg_pool1d(input, options.kernel_size(), options.stride(), options.padding(),
                               options.ceil_mode(), options.count_include_pad());
}

Tensor avg_pool2d(const Tensor& input, const AvgPool2dFuncOptions& options) {
  return rushlight::avg_pool2d(input, options.kernel_size(), options.stride(), options.padding(),
                               options.ceil_mode(), options.count_include_pad());
}

Tensor adaptive_avg_pool1d(const Tensor& input, const AdaptiveAvgPool1dFuncOptions& options) {
  return rushlight::adaptive_avg_pool1d(input, options.output_size());
}

Tensor adaptive_avg_pool2d(const Tensor& input, const AdaptiveAvgPool2dFuncOptions& options) {
  return rushlight::adaptive_avg_pool2d(input, options.output_size());
}

Tensor relu(const Tensor& input, const ReLUFuncOptions& options) {
  return options.inplace() ? input.relu_() : input.relu();
}

Tensor leaky_relu(const Tensor& input, const LeakyReLUFuncOptions& options) {
  if (options.inplace()) return leaky_relu_(input, options.negative_slope());
  return rushlight::leaky_relu(input, options.negative_slope());
}

Tensor gelu(const Tensor& input, const GELUFuncOptions& options) {
  return rushlight::gelu(input, options.approximate());
}

Tensor silu(const Tensor& input) { return rushlight::silu(input); }

Tensor softmax(const Tensor& input, const SoftmaxFuncOptions& options) {
  return input.softmax(options.dim());
}

Tensor log_softmax(const Tensor& input, const LogSoftmaxFuncOptions& options) {
  return input.log_softmax(options.dim());
}

Tensor mse_loss(const Tensor& input, const Tensor& target, const MSELossFuncOptions& options) {
  return rushlight::mse_loss(input, target, options.reduction());
}

Tensor nll_loss(const Tensor& input, const Tensor& target, const NLLLossFuncOptions& options) {
  return rushlight::nll_loss(input, target, options.weight(), options.reduction(),
                             options.ignore_index());
}

Tensor cross_entropy(const Tensor& input, const Tensor& target,
                     const CrossEntropyFuncOptions& options) {
  return cross_entropy_loss(input, target, options.weight(), options.reduction(),
                            options.ignore_index(), options.label_smoothing());
}

}  // namespace functional
}  // namespace rushlight::nn
