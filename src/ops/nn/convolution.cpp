#include "core/plans/convolution.h"

#include <algorithm>
#include <limits>

#include "core/backend.h"
#include "core/correlation.h"
#include "core/fail.h"
#include "core/full_precision.h"
#include "core/function_ref.h"
#include "core/workload.h"
#include "generated/convolution_parts.h"
#include "ops/checks.h"
#include "ops/conversions.h"
#include "ops/memory_format.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

using Direction = ConvolutionPlan::Direction;

constexpr std::int64_t kMostDims = 3;

/// An argument with one value for each dimension of space, or one for all.
DimVector per_dim(const char* name, IntArrayRef given, std::int64_t dims, std::int64_t least) {
  constexpr std::int64_t kMost = std::numeric_limits<std::int32_t>::max();
  if (given.size() != 1 && std::ssize(given) != dims) {
    fail("{} is {}; expected one value, or one for each of {} dimensions", name, given, dims);
  }
  if (std::ranges::min(given) < least || std::ranges::max(given) > kMost) {
    fail("{} is {}; expected values from {} to {}", name, given, least, kMost);
  }
  return given.size() == 1 ? DimVector(dims, given[0]) : DimVector(given);
}

/// `(count - 1) * step`, with room left to add a few such numbers.
std::int64_t reach(std::int64_t count, std::int64_t step) {
  if (count > (std::int64_t{1} << 60) / step) {
    fail<ShapeError>("{} steps of {} are more than a size can count", count, step);
  }
  return (count - 1) * step;
}

std::int64_t count_dims(IntArrayRef weight) {
  if (weight.size() < 3 || weight.size() > 2 + kMostDims) {
    fail<ShapeError>("weight has shape {}; expected 3, 4 or 5 dimensions", weight);
  }
  return std::ssize(weight) - 2;
}

/// How a weight of some shape slides over an image. Everything is checked as it comes in.
class Sliding {
 public:
  Sliding(IntArrayRef weight, IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation,
          std::int64_t groups)
      : weight_(weight),
        dims_(count_dims(weight)),
        stride_(per_dim("stride", stride, dims_, 1)),
        padding_(per_dim("padding", padding, dims_, 0)),
        dilation_(per_dim("dilation", dilation, dims_, 1)),
        groups_(groups) {
    if (groups < 1) fail("groups is {}; expected at least 1", groups);
    if (weight[0] < groups || weight[0] % groups != 0) {
      fail<ShapeError>("weight has shape {}; expected a positive multiple of groups, {}, first",
                       weight, groups);
    }
    if (std::ranges::min(weight.slice(2)) < 1) {
      fail<ShapeError>("weight has shape {}; expected a kernel that is not empty", weight);
    }
  }

  /// Pads so that the response has the image's size. The odd element goes to the end.
  void keep_size() {
    if (std::ranges::max(stride_) > 1) {
      fail("stride is {}; expected 1 with the padding 'same'", stride_);
    }
    for (std::int64_t dim = 0; dim < dims_; ++dim) padding_[dim] = span(dim) / 2;
    keeps_size_ = true;
  }

  DimVector response_shape(IntArrayRef image) const {
    check_input(image, image_channels());
    DimVector shape = image;
    shape[1] = weight_[0];
    for (std::int64_t dim = 0; dim < dims_ && !keeps_size_; ++dim) {
      const std::int64_t room = reach(image[2 + dim], 1) + 2 * padding_[dim] - span(dim);
      if (room < 0) {
        fail<ShapeError>(
            "input has shape {}; expected one that holds a kernel of {} with dilation {}, once it "
            "is padded by {}",
            image, weight_.slice(2), dilation_, padding_);
      }
      shape[2 + dim] = room / stride_[dim] + 1;
    }
    return shape;
  }

  DimVector image_shape(IntArrayRef response, IntArrayRef output_padding) const {
    const DimVector extra = per_dim("output_padding", output_padding, dims_, 0);
    check_input(response, weight_[0]);
    DimVector shape = response;
    shape[1] = image_channels();
    for (std::int64_t dim = 0; dim < dims_; ++dim) {
      if (extra[dim] >= std::max(stride_[dim], dilation_[dim])) {
        fail("output_padding is {}; expected less than the stride, {}, or the dilation, {}", extra,
             stride_, dilation_);
      }
      shape[2 + dim] =
          reach(response[2 + dim], stride_[dim]) + span(dim) + 1 - 2 * padding_[dim] + extra[dim];
    }
    if (std::ranges::min(IntArrayRef(shape).slice(2)) < 1) {
      fail<ShapeError>("padding is {}; expected less, since the result would have shape {}",
                       padding_, shape);
    }
    return shape;
  }

  /// Computes the tensor of `shape` from the other two, which come in the order of the plan's but
  /// with the weight last.
  Tensor apply(Direction direction, const Tensor& a, const Tensor& b, OptionalRef<Tensor> bias,
               IntArrayRef shape) const {
    if (a.dtype() == kBool) fail<NotImplementedError>("input has dtype bool; expected numbers");
    if (a.is_complex()) {
      const auto part = [&](const Tensor& x, const Tensor& y, const Tensor& addend = {}) {
        return apply(direction, x, y, addend, shape);
      };
      return complex(
          part(real(a), real(b), bias ? real(*bias) : Tensor()) - part(imag(a), imag(b)),
          part(real(a), imag(b), bias ? imag(*bias) : Tensor()) + part(imag(a), real(b)));
    }
    if (direction == Direction::ToWeight) {
      return _convolve_backward_weight(a, b, shape.slice(2), stride_, padding_, dilation_, groups_);
    }
    return _convolve(a, b, bias, shape.slice(2), stride_, padding_, dilation_,
                     direction == Direction::ToImage, groups_);
  }

  /// The convolution of a batch, or the transposed one if there is an `output_padding`.
  Tensor convolve(const Tensor& input, const Tensor& weight, OptionalRef<Tensor> bias,
                  std::optional<IntArrayRef> output_padding = std::nullopt) const {
    const DimVector shape = output_padding ? image_shape(input.sizes(), *output_padding)
                                           : response_shape(input.sizes());
    check_same_dtype_and_device({"weight", weight}, {"input", input});
    if (bias) {
      check_same_dtype_and_device({"bias", *bias}, {"input", input});
      if (bias->sizes() != IntArrayRef(shape[1])) {
        fail<ShapeError>("bias has shape {}; expected [{}], one for each channel of the result",
                         bias->sizes(), shape[1]);
      }
    }
    return apply(output_padding ? Direction::ToImage : Direction::ToResponse, input, weight, bias,
                 shape);
  }

  void check_gradient(const Tensor& gradient, IntArrayRef image, Named other) const {
    checked_numel(image);
    const DimVector shape = response_shape(image);
    if (gradient.sizes() != IntArrayRef(shape)) {
      fail<ShapeError>("grad_output has shape {}; expected {}", gradient.sizes(), shape);
    }
    check_same_dtype_and_device({"grad_output", gradient}, other);
  }

 private:
  std::int64_t image_channels() const { return checked_numel({weight_[1], groups_}); }

  /// From the kernel's first tap to its last.
  std::int64_t span(std::int64_t dim) const { return reach(weight_[2 + dim], dilation_[dim]); }

  void check_input(IntArrayRef input, std::int64_t channels) const {
    if (input.size() != weight_.size()) {
      fail<ShapeError>("input has shape {}; expected as many dimensions as weight, {}", input,
                       weight_);
    }
    if (input[1] != channels) {
      fail<ShapeError>("input has shape {}; expected {} channels for weight {} and {} group{}",
                       input, channels, weight_, groups_, groups_ == 1 ? "" : "s");
    }
    if (std::ranges::min(input.slice(2)) == 0 && input[0] > 0 && channels > 0) {
      fail<ShapeError>("input has shape {}; expected only its batch or channels to be empty",
                       input);
    }
  }

  IntArrayRef weight_;
  std::int64_t dims_;
  DimVector stride_;
  DimVector padding_;
  DimVector dilation_;
  std::int64_t groups_;
  bool keeps_size_ = false;
};

/// Lets a convolution in `dims` dimensions take one member of a batch too.
Tensor batched(std::int64_t dims, const Tensor& input, const Tensor& weight,
               FunctionRef<Tensor(const Tensor&)> convolve) {
  if (input.dim() != dims + 1 && input.dim() != dims + 2) {
    fail<ShapeError>("input has shape {}; expected {} dimensions, or {} with a batch",
                     input.sizes(), dims + 1, dims + 2);
  }
  check_rank({"weight", weight}, dims + 2);
  return input.dim() == dims + 2 ? convolve(input) : convolve(input.unsqueeze(0)).squeeze(0);
}

Tensor conv(std::int64_t dims, const Tensor& input, const Tensor& weight, OptionalRef<Tensor> bias,
            IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation, std::int64_t groups,
            std::optional<IntArrayRef> output_padding = std::nullopt) {
  return batched(dims, input, weight, [&](const Tensor& batch) {
    return Sliding(weight.sizes(), stride, padding, dilation, groups)
        .convolve(batch, weight, bias, output_padding);
  });
}

Tensor conv_padding(std::int64_t dims, const Tensor& input, const Tensor& weight,
                    OptionalRef<Tensor> bias, IntArrayRef stride, std::string_view padding,
                    IntArrayRef dilation, std::int64_t groups) {
  if (padding != "valid" && padding != "same") {
    fail("padding is '{}'; expected 'valid', 'same' or numbers", padding);
  }
  return batched(dims, input, weight, [&](const Tensor& batch) {
    Sliding sliding(weight.sizes(), stride, 0, dilation, groups);
    if (padding == "same") sliding.keep_size();
    return sliding.convolve(batch, weight, bias);
  });
}

/// The channels come last if they do in either operand.
TensorSpec spec_from(const Tensor& a, const Tensor& b, DimVector shape, IntArrayRef space) {
  shape.append(space);
  MemoryFormat format = a.suggest_memory_format();
  if (format == MemoryFormat::Contiguous) format = b.suggest_memory_format();
  checked_numel(shape);
  return {shape, strides_in(format, shape), a.dtype(), a.device()};
}

void run(const ConvolutionPlan& plan) {
  const Tensor& out = plan.output();
  if (std::min({plan.image.numel(), plan.weight.numel(), plan.response.numel()}) > 0) {
    check_workload(std::max({plan.image.numel(), plan.weight.numel(), plan.response.numel()}));
    backend_of(out).convolve(plan);
  } else if (plan.bias.defined()) {
    copy_elements(out, along_channels(plan.bias, out));
  } else {
    fill_elements(out, 0);
  }
}

}  // namespace

Tensor convolution_composite(const Tensor& self, const Tensor& weight, OptionalRef<Tensor> bias,
                             IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation,
                             bool transposed, IntArrayRef output_padding, std::int64_t groups) {
  if (std::ranges::any_of(output_padding, [](std::int64_t width) { return width < 0; })) {
    fail("output_padding is {}; expected no negative value", output_padding);
  }
  return Sliding(weight.sizes(), stride, padding, dilation, groups)
      .convolve(self, weight, bias, transposed ? std::optional(output_padding) : std::nullopt);
}

Tensor conv1d_composite(const Tensor& self, const Tensor& weight, OptionalRef<Tensor> bias,
                        IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation,
                        std::int64_t groups) {
  return conv(1, self, weight, bias, stride, padding, dilation, groups);
}
Tensor conv1d_padding_composite(const Tensor& self, const Tensor& weight, OptionalRef<Tensor> bias,
                                IntArrayRef stride, std::string_view padding, IntArrayRef dilation,
                                std::int64_t groups) {
  return conv_padding(1, self, weight, bias, stride, padding, dilation, groups);
}
Tensor conv_transpose1d_composite(const Tensor& self, const Tensor& weight,
                                  OptionalRef<Tensor> bias, IntArrayRef stride, IntArrayRef padding,
                                  IntArrayRef output_padding, std::int64_t groups,
                                  IntArrayRef dilation) {
  return conv(1, self, weight, bias, stride, padding, dilation, groups, output_padding);
}

Tensor conv2d_composite(const Tensor& self, const Tensor& weight, OptionalRef<Tensor> bias,
                        IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation,
                        std::int64_t groups) {
  return conv(2, self, weight, bias, stride, padding, dilation, groups);
}
Tensor conv2d_padding_composite(const Tensor& self, const Tensor& weight, OptionalRef<Tensor> bias,
                                IntArrayRef stride, std::string_view padding, IntArrayRef dilation,
                                std::int64_t groups) {
  return conv_padding(2, self, weight, bias, stride, padding, dilation, groups);
}
Tensor conv_transpose2d_composite(const Tensor& self, const Tensor& weight,
                                  OptionalRef<Tensor> bias, IntArrayRef stride, IntArrayRef padding,
                                  IntArrayRef output_padding, std::int64_t groups,
                                  IntArrayRef dilation) {
  return conv(2, self, weight, bias, stride, padding, dilation, groups, output_padding);
}

Tensor conv3d_composite(const Tensor& self, const Tensor& weight, OptionalRef<Tensor> bias,
                        IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation,
                        std::int64_t groups) {
  return conv(3, self, weight, bias, stride, padding, dilation, groups);
}
Tensor conv3d_padding_composite(const Tensor& self, const Tensor& weight, OptionalRef<Tensor> bias,
                                IntArrayRef stride, std::string_view padding, IntArrayRef dilation,
                                std::int64_t groups) {
  return conv_padding(3, self, weight, bias, stride, padding, dilation, groups);
}
Tensor conv_transpose3d_composite(const Tensor& self, const Tensor& weight,
                                  OptionalRef<Tensor> bias, IntArrayRef stride, IntArrayRef padding,
                                  IntArrayRef output_padding, std::int64_t groups,
                                  IntArrayRef dilation) {
  return conv(3, self, weight, bias, stride, padding, dilation, groups, output_padding);
}

Tensor conv_tbc_composite(const Tensor& self, const Tensor& weight, const Tensor& bias,
                          std::int64_t pad) {
  check_rank({"input", self}, 3);
  check_rank({"weight", weight}, 3);
  return conv1d(self.permute({1, 2, 0}), weight.permute({2, 1, 0}), bias, 1, pad)
      .permute({2, 0, 1})
      .contiguous();
}

Tensor conv_input_composite(IntArrayRef input_size, const Tensor& weight, const Tensor& grad_output,
                            IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation,
                            std::int64_t groups) {
  const Sliding sliding(weight.sizes(), stride, padding, dilation, groups);
  sliding.check_gradient(grad_output, input_size, {"weight", weight});
  return sliding.apply(Direction::ToImage, grad_output, weight.conj(), std::nullopt, input_size);
}

Tensor conv_weight_composite(const Tensor& self, IntArrayRef weight_size, const Tensor& grad_output,
                             IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation,
                             std::int64_t groups) {
  checked_numel(weight_size);
  const Sliding sliding(weight_size, stride, padding, dilation, groups);
  sliding.check_gradient(grad_output, self.sizes(), {"input", self});
  return sliding.apply(Direction::ToWeight, self.conj(), grad_output, std::nullopt, weight_size);
}

TensorSpec convolve_meta(const Tensor& self, const Tensor& weight, OptionalRef<Tensor> /*bias*/,
                         IntArrayRef size, IntArrayRef /*stride*/, IntArrayRef /*padding*/,
                         IntArrayRef /*dilation*/, bool transposed, std::int64_t groups) {
  const std::int64_t channels = transposed ? weight.size(1) * groups : weight.size(0);
  return spec_from(self, weight, {self.size(0), channels}, size);
}
void convolve_kernel(const Tensor& out, const Tensor& self, const Tensor& weight,
                     OptionalRef<Tensor> bias, IntArrayRef /*size*/, IntArrayRef stride,
                     IntArrayRef padding, IntArrayRef dilation, bool transposed,
                     std::int64_t groups) {
  run({.direction = transposed ? Direction::ToImage : Direction::ToResponse,
       .image = transposed ? out : without_lazy_flags(self),
       .weight = without_lazy_flags(weight),
       .response = transposed ? without_lazy_flags(self) : out,
       .bias = bias ? plain_contiguous(*bias) : Tensor(),
       .stride = stride,
       .padding = padding,
       .dilation = dilation,
       .groups = groups,
       .allow_tf32 = allows_tf32()});
}

TensorSpec convolve_backward_weight_meta(const Tensor& image, const Tensor& response,
                                         IntArrayRef size, IntArrayRef /*stride*/,
                                         IntArrayRef /*padding*/, IntArrayRef /*dilation*/,
                                         std::int64_t groups) {
  return spec_from(image, response, {response.size(1), image.size(1) / groups}, size);
}
void convolve_backward_weight_kernel(const Tensor& out, const Tensor& image, const Tensor& response,
                                     IntArrayRef /*size*/, IntArrayRef stride, IntArrayRef padding,
                                     IntArrayRef dilation, std::int64_t groups) {
  run({.direction = Direction::ToWeight,
       .image = without_lazy_flags(image),
       .weight = out,
       .response = without_lazy_flags(response),
       .bias = {},
       .stride = stride,
       .padding = padding,
       .dilation = dilation,
       .groups = groups,
       .allow_tf32 = allows_tf32()});
}

}  // namespace rushlight::ops
