#pragma once

// The options of layers and of `nn::functional`. Each has a setter that chains and a getter:
// `Conv2dOptions(3, 64, 7).stride(2).bias(false)`.

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "rushlight/export.h"
#include "rushlight/tensor.h"

/// Declares an option within a class. A default may follow: `RUSHLIGHT_ARG(bool, bias) = true;`.
#define RUSHLIGHT_ARG(Type, name)              \
 public:                                       \
  auto name(Type value) -> decltype(*this) {   \
    name##_ = std::move(value);                \
    return *this;                              \
  }                                            \
  const Type& name() const { return name##_; } \
                                               \
 private:                                      \
  Type name##_

namespace rushlight {

/// How a loss combines its terms. It converts to the number that the operators take.
enum LossReduction : std::uint8_t { kNone, kMean, kSum };

/// No padding, or as much as keeps the input's size.
enum class NamedPadding : std::uint8_t { Valid, Same };
inline constexpr NamedPadding kValid = NamedPadding::Valid;
inline constexpr NamedPadding kSame = NamedPadding::Same;

namespace nn {
namespace detail {
RUSHLIGHT_API void check_count(IntArrayRef values, std::size_t count);
}

/// A number for each of `kDims` dimensions, given once for all or as a list.
template <std::size_t kDims>
class ExpandingArray {
 public:
  using value_type = std::int64_t;

  ExpandingArray(std::int64_t value) {
    for (std::int64_t& each : values_) each = value;
  }
  ExpandingArray(IntArrayRef values) {
    detail::check_count(values, kDims);
    for (std::size_t i = 0; i < kDims; ++i) values_[i] = values[i];
  }
  ExpandingArray(std::initializer_list<std::int64_t> values)
      : ExpandingArray(IntArrayRef(values)) {}

  const std::int64_t* data() const { return values_; }
  std::size_t size() const { return kDims; }

 private:
  std::int64_t values_[kDims];
};

template <std::size_t kDims>
class ConvPadding : public ExpandingArray<kDims> {
 public:
  using ExpandingArray<kDims>::ExpandingArray;
  ConvPadding(NamedPadding named) : ExpandingArray<kDims>(0), is_same_(named == kSame) {}

  bool is_same() const { return is_same_; }

 private:
  bool is_same_ = false;
};

struct LinearOptions {
  LinearOptions(std::int64_t inputs, std::int64_t outputs)
      : in_features_(inputs), out_features_(outputs) {}
  RUSHLIGHT_ARG(std::int64_t, in_features);
  RUSHLIGHT_ARG(std::int64_t, out_features);
  RUSHLIGHT_ARG(bool, bias) = true;
};

template <std::size_t kDims>
struct ConvOptions {
  ConvOptions(std::int64_t inputs, std::int64_t outputs, ExpandingArray<kDims> kernel)
      : in_channels_(inputs), out_channels_(outputs), kernel_size_(kernel) {}
  RUSHLIGHT_ARG(std::int64_t, in_channels);
  RUSHLIGHT_ARG(std::int64_t, out_channels);
  RUSHLIGHT_ARG(ExpandingArray<kDims>, kernel_size);
  RUSHLIGHT_ARG(ExpandingArray<kDims>, stride) = 1;
  RUSHLIGHT_ARG(ConvPadding<kDims>, padding) = 0;
  RUSHLIGHT_ARG(ExpandingArray<kDims>, dilation) = 1;
  RUSHLIGHT_ARG(std::int64_t, groups) = 1;
  RUSHLIGHT_ARG(bool, bias) = true;
};
using Conv1dOptions = ConvOptions<1>;
using Conv2dOptions = ConvOptions<2>;

struct BatchNormOptions {
  BatchNormOptions(std::int64_t features) : num_features_(features) {}
  RUSHLIGHT_ARG(std::int64_t, num_features);
  RUSHLIGHT_ARG(double, eps) = 1e-5;
  /// Without one, the running statistics are the means over all batches.
  RUSHLIGHT_ARG(std::optional<double>, momentum) = 0.1;
  RUSHLIGHT_ARG(bool, affine) = true;
  RUSHLIGHT_ARG(bool, track_running_stats) = true;
};
using BatchNorm1dOptions = BatchNormOptions;
using BatchNorm2dOptions = BatchNormOptions;

struct LayerNormOptions {
  LayerNormOptions(IntArrayRef shape) : normalized_shape_(shape.vec()) {}
  LayerNormOptions(std::initializer_list<std::int64_t> shape) : normalized_shape_(shape) {}
  RUSHLIGHT_ARG(std::vector<std::int64_t>, normalized_shape);
  RUSHLIGHT_ARG(double, eps) = 1e-5;
  RUSHLIGHT_ARG(bool, elementwise_affine) = true;
};

struct EmbeddingOptions {
  EmbeddingOptions(std::int64_t count, std::int64_t width)
      : num_embeddings_(count), embedding_dim_(width) {}
  RUSHLIGHT_ARG(std::int64_t, num_embeddings);
  RUSHLIGHT_ARG(std::int64_t, embedding_dim);
  RUSHLIGHT_ARG(std::optional<std::int64_t>, padding_idx);
};

struct DropoutOptions {
  DropoutOptions(double probability = 0.5) : p_(probability) {}
  RUSHLIGHT_ARG(double, p);
  RUSHLIGHT_ARG(bool, inplace) = false;
};

template <std::size_t kDims>
struct MaxPoolOptions {
  MaxPoolOptions(ExpandingArray<kDims> kernel) : kernel_size_(kernel), stride_(kernel) {}
  RUSHLIGHT_ARG(ExpandingArray<kDims>, kernel_size);
  RUSHLIGHT_ARG(ExpandingArray<kDims>, stride);
  RUSHLIGHT_ARG(ExpandingArray<kDims>, padding) = 0;
  RUSHLIGHT_ARG(ExpandingArray<kDims>, dilation) = 1;
  RUSHLIGHT_ARG(bool, ceil_mode) = false;
};
using MaxPool1dOptions = MaxPoolOptions<1>;
using MaxPool2dOptions = MaxPoolOptions<2>;

template <std::size_t kDims>
struct AvgPoolOptions {
  AvgPoolOptions(ExpandingArray<kDims> kernel) : kernel_size_(kernel), stride_(kernel) {}
  RUSHLIGHT_ARG(ExpandingArray<kDims>, kernel_size);
  RUSHLIGHT_ARG(ExpandingArray<kDims>, stride);
  RUSHLIGHT_ARG(ExpandingArray<kDims>, padding) = 0;
  RUSHLIGHT_ARG(bool, ceil_mode) = false;
  RUSHLIGHT_ARG(bool, count_include_pad) = true;
};
using AvgPool1dOptions = AvgPoolOptions<1>;
using AvgPool2dOptions = AvgPoolOptions<2>;

template <std::size_t kDims>
struct AdaptiveAvgPoolOptions {
  AdaptiveAvgPoolOptions(ExpandingArray<kDims> size) : output_size_(size) {}
  RUSHLIGHT_ARG(ExpandingArray<kDims>, output_size);
};
using AdaptiveAvgPool1dOptions = AdaptiveAvgPoolOptions<1>;
using AdaptiveAvgPool2dOptions = AdaptiveAvgPoolOptions<2>;

struct ReLUOptions {
  ReLUOptions(bool in_place = false) : inplace_(in_place) {}
  RUSHLIGHT_ARG(bool, inplace);
};

struct LeakyReLUOptions {
  RUSHLIGHT_ARG(double, negative_slope) = 0.01;
  RUSHLIGHT_ARG(bool, inplace) = false;
};

struct GELUOptions {
  /// "none" or "tanh".
  RUSHLIGHT_ARG(std::string, approximate) = "none";
};

struct SoftmaxOptions {
  SoftmaxOptions(std::int64_t along) : dim_(along) {}
  RUSHLIGHT_ARG(std::int64_t, dim);
};
using LogSoftmaxOptions = SoftmaxOptions;

struct FlattenOptions {
  RUSHLIGHT_ARG(std::int64_t, start_dim) = 1;
  RUSHLIGHT_ARG(std::int64_t, end_dim) = -1;
};

struct MSELossOptions {
  MSELossOptions(LossReduction kind = kMean) : reduction_(kind) {}
  RUSHLIGHT_ARG(LossReduction, reduction);
};

struct CrossEntropyLossOptions {
  RUSHLIGHT_ARG(Tensor, weight);
  RUSHLIGHT_ARG(std::int64_t, ignore_index) = -100;
  RUSHLIGHT_ARG(LossReduction, reduction) = kMean;
  RUSHLIGHT_ARG(double, label_smoothing) = 0;
};

}  // namespace nn
}  // namespace rushlight
