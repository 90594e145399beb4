#pragma once

// The layers, with the parameter names and initial distributions of PyTorch's. A tensor that the
// options leave out, such as a bias, is undefined.

#include <cstddef>
#include <cstdint>
#include <functional>

#include "rushlight/export.h"
#include "rushlight/nn/module.h"
#include "rushlight/nn/options.h"

namespace rushlight::nn {

struct RUSHLIGHT_API LinearImpl : Module {
  LinearImpl(std::int64_t in_features, std::int64_t out_features);
  explicit LinearImpl(const LinearOptions& given);
  void reset_parameters();
  Tensor forward(const Tensor& input);

  LinearOptions options;
  Tensor weight, bias;
};
RUSHLIGHT_MODULE(Linear);

struct RUSHLIGHT_API EmbeddingImpl : Module {
  EmbeddingImpl(std::int64_t num_embeddings, std::int64_t embedding_dim);
  explicit EmbeddingImpl(const EmbeddingOptions& given);
  void reset_parameters();
  Tensor forward(const Tensor& indices);

  EmbeddingOptions options;
  Tensor weight;
};
RUSHLIGHT_MODULE(Embedding);

template <std::size_t kDims>
struct RUSHLIGHT_API ConvImpl : Module {
  ConvImpl(std::int64_t in_channels, std::int64_t out_channels, ExpandingArray<kDims> kernel_size);
  explicit ConvImpl(const ConvOptions<kDims>& given);
  void reset_parameters();
  Tensor forward(const Tensor& input);

  ConvOptions<kDims> options;
  Tensor weight, bias;
};
using Conv1dImpl = ConvImpl<1>;
using Conv2dImpl = ConvImpl<2>;
RUSHLIGHT_MODULE(Conv1d);
RUSHLIGHT_MODULE(Conv2d);

template <std::size_t kDims>
struct RUSHLIGHT_API BatchNormImpl : Module {
  explicit BatchNormImpl(const BatchNormOptions& given);
  Tensor forward(const Tensor& input);

  BatchNormOptions options;
  Tensor weight, bias;
  Tensor running_mean, running_var, num_batches_tracked;
};
using BatchNorm1dImpl = BatchNormImpl<1>;
using BatchNorm2dImpl = BatchNormImpl<2>;
RUSHLIGHT_MODULE(BatchNorm1d);
RUSHLIGHT_MODULE(BatchNorm2d);

struct RUSHLIGHT_API LayerNormImpl : Module {
  explicit LayerNormImpl(IntArrayRef normalized_shape);
  explicit LayerNormImpl(LayerNormOptions given);
  Tensor forward(const Tensor& input);

  LayerNormOptions options;
  Tensor weight, bias;
};
RUSHLIGHT_MODULE(LayerNorm);

struct RUSHLIGHT_API DropoutImpl : Module {
  explicit DropoutImpl(const DropoutOptions& given = {});
  Tensor forward(const Tensor& input);

  DropoutOptions options;
};
RUSHLIGHT_MODULE(Dropout);

/// The kind of pool follows from its options.
template <template <std::size_t> class Options, std::size_t kDims>
struct RUSHLIGHT_API PoolImpl : Module {
  /// The size of the kernel, or for an adaptive pool that of the output.
  explicit PoolImpl(ExpandingArray<kDims> size);
  explicit PoolImpl(const Options<kDims>& given);
  Tensor forward(const Tensor& input);

  Options<kDims> options;
};
using MaxPool1dImpl = PoolImpl<MaxPoolOptions, 1>;
using MaxPool2dImpl = PoolImpl<MaxPoolOptions, 2>;
using AvgPool1dImpl = PoolImpl<AvgPoolOptions, 1>;
using AvgPool2dImpl = PoolImpl<AvgPoolOptions, 2>;
using AdaptiveAvgPool1dImpl = PoolImpl<AdaptiveAvgPoolOptions, 1>;
using AdaptiveAvgPool2dImpl = PoolImpl<AdaptiveAvgPoolOptions, 2>;
RUSHLIGHT_MODULE(MaxPool1d);
RUSHLIGHT_MODULE(MaxPool2d);
RUSHLIGHT_MODULE(AvgPool1d);
RUSHLIGHT_MODULE(AvgPool2d);
RUSHLIGHT_MODULE(AdaptiveAvgPool1d);
RUSHLIGHT_MODULE(AdaptiveAvgPool2d);

struct RUSHLIGHT_API ReLUImpl : Module {
  explicit ReLUImpl(const ReLUOptions& given = {});
  Tensor forward(const Tensor& input);

  ReLUOptions options;
};
RUSHLIGHT_MODULE(ReLU);

struct RUSHLIGHT_API LeakyReLUImpl : Module {
  explicit LeakyReLUImpl(const LeakyReLUOptions& given = {});
  Tensor forward(const Tensor& input);

  LeakyReLUOptions options;
};
RUSHLIGHT_MODULE(LeakyReLU);

struct RUSHLIGHT_API GELUImpl : Module {
  explicit GELUImpl(GELUOptions given = {});
  Tensor forward(const Tensor& input);

  GELUOptions options;
};
RUSHLIGHT_MODULE(GELU);

struct RUSHLIGHT_API SiLUImpl : Module {
  Tensor forward(const Tensor& input);
};
RUSHLIGHT_MODULE(SiLU);

struct RUSHLIGHT_API SigmoidImpl : Module {
  Tensor forward(const Tensor& input);
};
RUSHLIGHT_MODULE(Sigmoid);

struct RUSHLIGHT_API TanhImpl : Module {
  Tensor forward(const Tensor& input);
};
RUSHLIGHT_MODULE(Tanh);

struct RUSHLIGHT_API SoftmaxImpl : Module {
  explicit SoftmaxImpl(const SoftmaxOptions& given);
  Tensor forward(const Tensor& input);

  SoftmaxOptions options;
};
RUSHLIGHT_MODULE(Softmax);

struct RUSHLIGHT_API LogSoftmaxImpl : Module {
  explicit LogSoftmaxImpl(const LogSoftmaxOptions& given);
  Tensor forward(const Tensor& input);

  LogSoftmaxOptions options;
};
RUSHLIGHT_MODULE(LogSoftmax);

struct RUSHLIGHT_API FlattenImpl : Module {
  explicit FlattenImpl(const FlattenOptions& given = {});
  Tensor forward(const Tensor& input);

  FlattenOptions options;
};
RUSHLIGHT_MODULE(Flatten);

struct RUSHLIGHT_API IdentityImpl : Module {
  Tensor forward(const Tensor& input);
};
RUSHLIGHT_MODULE(Identity);

/// Any function of one tensor as a layer, for `Sequential`.
struct RUSHLIGHT_API FunctionalImpl : Module {
  explicit FunctionalImpl(std::function<Tensor(const Tensor&)> given);
  Tensor forward(const Tensor& input);

  std::function<Tensor(const Tensor&)> function;
};
RUSHLIGHT_MODULE(Functional);

struct RUSHLIGHT_API MSELossImpl : Module {
  explicit MSELossImpl(const MSELossOptions& given = {});
  Tensor forward(const Tensor& input, const Tensor& target);

  MSELossOptions options;
};
RUSHLIGHT_MODULE(MSELoss);

struct RUSHLIGHT_API CrossEntropyLossImpl : Module {
  explicit CrossEntropyLossImpl(CrossEntropyLossOptions given = {});
  Tensor forward(const Tensor& input, const Tensor& target);

  CrossEntropyLossOptions options;
};
RUSHLIGHT_MODULE(CrossEntropyLoss);

}  // namespace rushlight::nn
