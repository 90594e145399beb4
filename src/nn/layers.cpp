#include "rushlight/nn/layers.h"

#include <cmath>
#include <utility>

#include "core/fail.h"
#include "rushlight/generated/functions.h"
#include "rushlight/nn/functional.h"
#include "rushlight/nn/init.h"

namespace rushlight::nn {
namespace {

namespace F = functional;

/// Draws both evenly from within one over the root of the number of inputs of each output.
void reset_affine(const Tensor& weight, const Tensor& bias) {
  const std::int64_t inputs = weight.numel() == 0 ? 0 : weight.numel() / weight.size(0);
  const double bound = inputs == 0 ? 0 : 1 / std::sqrt(static_cast<double>(inputs));
  init::uniform_(weight, -bound, bound);
  if (bias.defined()) init::uniform_(bias, -bound, bound);
}

/// The first for one dimension, the second for two.
template <std::size_t kDims, class First, class Second>
constexpr auto by_dims(First first, Second second) {
  return std::get<kDims - 1>(std::pair(first, second));
}

/// The name and the function of the pool that takes such options.
template <std::size_t kDims>
auto pool_for(const MaxPoolOptions<kDims>& /*options*/) {
  return std::pair("MaxPool", by_dims<kDims>(F::max_pool1d, F::max_pool2d));
}
template <std::size_t kDims>
auto pool_for(const AvgPoolOptions<kDims>& /*options*/) {
  return std::pair("AvgPool", by_dims<kDims>(F::avg_pool1d, F::avg_pool2d));
}
template <std::size_t kDims>
auto pool_for(const AdaptiveAvgPoolOptions<kDims>& /*options*/) {
  return std::pair("AdaptiveAvgPool",
                   by_dims<kDims>(F::adaptive_avg_pool1d, F::adaptive_avg_pool2d));
}

}  // namespace

LinearImpl::LinearImpl(std::int64_t in_features, std::int64_t out_features)
    : LinearImpl(LinearOptions(in_features, out_features)) {}

LinearImpl::LinearImpl(const LinearOptions& given) : options(given) {
  weight = register_parameter("weight", empty({given.out_features(), given.in_features()}));
  if (given.bias()) bias = register_parameter("bias", empty({given.out_features()}));
  reset_parameters();
}

void LinearImpl::reset_parameters() { reset_affine(weight, bias); }
Tensor LinearImpl::forward(const Tensor& input) { return linear(input, weight, bias); }

EmbeddingImpl::EmbeddingImpl(std::int64_t num_embeddings, std::int64_t embedding_dim)
    : EmbeddingImpl(EmbeddingOptions(num_embeddings, embedding_dim)) {}

EmbeddingImpl::EmbeddingImpl(const EmbeddingOptions& given) : options(given) {
  weight = register_parameter("weight", empty({given.num_embeddings(), given.embedding_dim()}));
  reset_parameters();
}

void EmbeddingImpl::reset_parameters() {
  init::normal_(weight);
  if (const auto row = options.padding_idx()) init::zeros_(weight.detach()[*row]);
}

Tensor EmbeddingImpl::forward(const Tensor& indices) {
  return F::embedding(indices, weight,
                      F::EmbeddingFuncOptions().padding_idx(options.padding_idx()));
}

template <std::size_t kDims>
ConvImpl<kDims>::ConvImpl(std::int64_t in_channels, std::int64_t out_channels,
                          ExpandingArray<kDims> kernel_size)
    : ConvImpl(ConvOptions<kDims>(in_channels, out_channels, kernel_size)) {}

template <std::size_t kDims>
ConvImpl<kDims>::ConvImpl(const ConvOptions<kDims>& given)
    : Module(text("Conv{}d", kDims)), options(given) {
  const std::int64_t inputs = given.in_channels(), outputs = given.out_channels();
  const std::int64_t groups = given.groups();
  if (groups <= 0 || inputs % groups != 0 || outputs % groups != 0) {
    fail<ValueError>("{}: groups is {}; expected a divisor of the channels, {} and {}", name(),
                     groups, inputs, outputs);
  }
  std::vector<std::int64_t> shape = IntArrayRef(given.kernel_size()).vec();
  shape.insert(shape.begin(), {outputs, inputs / groups});
  weight = register_parameter("weight", rushlight::empty(shape));
  if (given.bias()) bias = register_parameter("bias", empty({outputs}));
  reset_parameters();
}

template <std::size_t kDims>
void ConvImpl<kDims>::reset_parameters() {
  reset_affine(weight, bias);
}

template <std::size_t kDims>
Tensor ConvImpl<kDims>::forward(const Tensor& input) {
  F::ConvFuncOptions<kDims> call;
  call.bias(bias).stride(options.stride()).padding(options.padding());
  call.dilation(options.dilation()).groups(options.groups());
  return by_dims<kDims>(F::conv1d, F::conv2d)(input, weight, call);
}

template <std::size_t kDims>
BatchNormImpl<kDims>::BatchNormImpl(const BatchNormOptions& given)
    : Module(text("BatchNorm{}d", kDims)), options(given) {
  const std::int64_t features = given.num_features();
  if (given.affine()) {
    weight = register_parameter("weight", ones({features}));
    bias = register_parameter("bias", zeros({features}));
  }
  if (given.track_running_stats()) {
    running_mean = register_buffer("running_mean", zeros({features}));
    running_var = register_buffer("running_var", ones({features}));
    num_batches_tracked = register_buffer("num_batches_tracked", zeros({}, kLong));
  }
}

template <std::size_t kDims>
Tensor BatchNormImpl<kDims>::forward(const Tensor& input) {
  if (input.dim() != kDims + 2 && (kDims != 1 || input.dim() != 2)) {
    fail<ValueError>("{}: input has shape {}; expected {} dimensions", name(), input.sizes(),
                     kDims == 1 ? "2 or 3" : "4");
  }
  const bool counts = is_training() && num_batches_tracked.defined();
  F::BatchNormFuncOptions call;
  call.weight(weight).bias(bias).eps(options.eps());
  call.training(is_training() || !running_mean.defined()).momentum(options.momentum().value_or(0));
  if (counts && !options.momentum()) call.momentum(1 / (num_batches_tracked.item<double>() + 1));
  Tensor output = F::batch_norm(input, running_mean, running_var, call);
  if (counts) num_batches_tracked.add_(1);
  return output;
}

LayerNormImpl::LayerNormImpl(IntArrayRef normalized_shape)
    : LayerNormImpl(LayerNormOptions(normalized_shape)) {}

LayerNormImpl::LayerNormImpl(LayerNormOptions given) : options(std::move(given)) {
  if (!options.elementwise_affine()) return;
  weight = register_parameter("weight", ones(options.normalized_shape()));
  bias = register_parameter("bias", zeros(options.normalized_shape()));
}

Tensor LayerNormImpl::forward(const Tensor& input) {
  return layer_norm(input, options.normalized_shape(), weight, bias, options.eps());
}

DropoutImpl::DropoutImpl(const DropoutOptions& given) : options(given) {
  if (std::isnan(given.p()) || given.p() < 0 || given.p() > 1)
    fail<ValueError>("Dropout: p is {}; expected a probability from 0 to 1", given.p());
}

Tensor DropoutImpl::forward(const Tensor& input) {
  return F::dropout(
      input,
      F::DropoutFuncOptions().p(options.p()).training(is_training()).inplace(options.inplace()));
}

template <template <std::size_t> class Options, std::size_t kDims>
PoolImpl<Options, kDims>::PoolImpl(ExpandingArray<kDims> size) : PoolImpl(Options<kDims>(size)) {}

template <template <std::size_t> class Options, std::size_t kDims>
PoolImpl<Options, kDims>::PoolImpl(const Options<kDims>& given)
    : Module(text("{}{}d", pool_for(given).first, kDims)), options(given) {}

template <template <std::size_t> class Options, std::size_t kDims>
Tensor PoolImpl<Options, kDims>::forward(const Tensor& input) {
  return pool_for(options).second(input, options);
}

template struct ConvImpl<1>;
template struct ConvImpl<2>;
template struct BatchNormImpl<1>;
template struct BatchNormImpl<2>;
template struct PoolImpl<MaxPoolOptions, 1>;
template struct PoolImpl<MaxPoolOptions, 2>;
template struct PoolImpl<AvgPoolOptions, 1>;
template struct PoolImpl<AvgPoolOptions, 2>;
template struct PoolImpl<AdaptiveAvgPoolOptions, 1>;
template struct PoolImpl<AdaptiveAvgPoolOptions, 2>;

ReLUImpl::ReLUImpl(const ReLUOptions& given) : options(given) {}
Tensor ReLUImpl::forward(const Tensor& input) { return F::relu(input, options); }

LeakyReLUImpl::LeakyReLUImpl(const LeakyReLUOptions& given) : options(given) {}
Tensor LeakyReLUImpl::forward(const Tensor& input) { return F::leaky_relu(input, options); }

GELUImpl::GELUImpl(GELUOptions given) : options(std::move(given)) {}
Tensor GELUImpl::forward(const Tensor& input) { return F::gelu(input, options); }

Tensor SiLUImpl::forward(const Tensor& input) { return silu(input); }
Tensor SigmoidImpl::forward(const Tensor& input) { return input.sigmoid(); }
Tensor TanhImpl::forward(const Tensor& input) { return input.tanh(); }
Tensor IdentityImpl::forward(const Tensor& input) { return input; }

SoftmaxImpl::SoftmaxImpl(const SoftmaxOptions& given) : options(given) {}
Tensor SoftmaxImpl::forward(const Tensor& input) { return F::softmax(input, options); }

LogSoftmaxImpl::LogSoftmaxImpl(const LogSoftmaxOptions& given) : options(given) {}
Tensor LogSoftmaxImpl::forward(const Tensor& input) { return F::log_softmax(input, options); }

FlattenImpl::FlattenImpl(const FlattenOptions& given) : options(given) {}
Tensor FlattenImpl::forward(const Tensor& input) {
  return input.flatten(options.start_dim(), options.end_dim());
}

FunctionalImpl::FunctionalImpl(std::function<Tensor(const Tensor&)> given)
    : function(std::move(given)) {}
Tensor FunctionalImpl::forward(const Tensor& input) { return function(input); }

MSELossImpl::MSELossImpl(const MSELossOptions& given) : options(given) {}
Tensor MSELossImpl::forward(const Tensor& input, const Tensor& target) {
  return F::mse_loss(input, target, options);
}

CrossEntropyLossImpl::CrossEntropyLossImpl(CrossEntropyLossOptions given)
    : options(std::move(given)) {
  register_buffer("weight", options.weight());
}
Tensor CrossEntropyLossImpl::forward(const Tensor& input, const Tensor& target) {
  return F::cross_entropy(input, target, options);
}

}  // namespace rushlight::nn
