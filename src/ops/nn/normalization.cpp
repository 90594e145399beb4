#include <limits>

#include "core/fail.h"
#include "core/modes.h"
#include "generated/normalization_parts.h"
#include "ops/draw.h"
#include "ops/nn/standardize.h"
#include "ops/output.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

using Optional = OptionalRef<Tensor>;
using Results = std::tuple<Tensor, Tensor, Tensor>;

/// Two optional arguments that go together, as vectors.
class Pair {
 public:
  /// Each has `count` elements, and the dtype of the input or of its computation.
  Pair(const Tensor& input, std::int64_t count, const char* first_name, Optional first,
       const char* second_name, Optional second)
      : first_(checked(input, count, first_name, first)),
        second_(checked(input, count, second_name, second)) {
    if (first && second) check_same_dtype_and_device({second_name, *second}, {first_name, *first});
  }

  Optional first() const { return first_; }
  Optional second() const { return second_; }

 private:
  static Tensor checked(const Tensor& input, std::int64_t count, const char* name, Optional given) {
    if (!given) return {};
    if (given->dtype() == compute_dtype(input.dtype())) {
      check_same_device({name, *given}, {"input", input});
    } else {
      check_same_dtype_and_device({name, *given}, {"input", input});
    }
    if (given->numel() != count) {
      fail<ShapeError>(
          "{} has shape {}; expected {} elements, one for each channel of an input of "
          "shape {}",
          name, given->sizes(), count, input.sizes());
    }
    return given->dim() == 1 ? *given : given->reshape({count});
  }

  Tensor first_;
  Tensor second_;
};

void check_has_shape(const char* name, Optional given, IntArrayRef shape) {
  if (given && given->sizes() != shape) {
    fail<ShapeError>("{} has shape {}; expected normalized_shape, {}", name, given->sizes(), shape);
  }
}

void check_rows(const Tensor& self, IntArrayRef shape, Optional weight, Optional bias) {
  const std::int64_t count = std::ssize(shape);
  if (count == 0) fail<ShapeError>("normalized_shape is empty; expected at least 1 dimension");
  if (count > self.dim() || self.sizes().slice(self.dim() - count, count) != shape) {
    fail<ShapeError>("input has shape {}; expected one that ends in normalized_shape, {}",
                     self.sizes(), shape);
  }
  check_has_shape("weight", weight, shape);
  check_has_shape("bias", bias, shape);
}

// These three check a norm's arguments, and give them to `standardize` or its like.

template <class Result>
Result over_rows(Result run(const Norm&), NormKind kind, const Tensor& self, IntArrayRef shape,
                 Optional weight, Optional bias, double eps) {
  check_dtype("input", self.dtype(), kFloatingDTypes);
  check_rows(self, shape, weight, bias);
  const Pair affine(self, checked_numel(shape), "weight", weight, "bias", bias);
  return run({.input = self,
              .kind = kind,
              .count = std::ssize(shape),
              .weight = affine.first(),
              .bias = affine.second(),
              .eps = eps});
}

Pair channel_parameters(const Tensor& self, Optional weight, Optional bias) {
  check_dtype("input", self.dtype(), kFloatingDTypes);
  check_min_rank({"input", self}, 2);
  return {self, self.size(1), "weight", weight, "bias", bias};
}

template <class Result>
Result over_groups(Result run(const Norm&), const Tensor& self, std::int64_t groups,
                   Optional weight, Optional bias, double eps) {
  const Pair affine = channel_parameters(self, weight, bias);
  if (groups <= 0 || self.size(1) % groups != 0) {
    fail<ShapeError>(
        "num_groups is {}; expected a positive divisor of the channels of an input of "
        "shape {}",
        groups, self.sizes());
  }
  if (self.numel() == 0 && self.size(0) > 0) {
    fail<ShapeError>("input has shape {}; expected samples that are not empty", self.sizes());
  }
  return run({.input = self,
              .kind = NormKind::Group,
              .count = groups,
              .weight = affine.first(),
              .bias = affine.second(),
              .eps = eps});
}

Pair running_statistics(const Tensor& self, Optional mean, Optional variance, bool updates) {
  if (mean.has_value() != variance.has_value()) {
    fail<ValueError>("got only one of running_mean and running_var; expected both or neither");
  }
  if (!mean && !updates) fail("running_mean and running_var are None; expected them in evaluation");
  if (mean && thread_modes.grad_enabled && (mean->requires_grad() || variance->requires_grad())) {
    fail("a running statistic requires grad; expected none to, as they have no derivative");
  }
  if (mean && updates) {
    check_rank({"running_mean", *mean}, 1);
    check_rank({"running_var", *variance}, 1);
    check_writable({"running_mean", *mean});
    check_writable({"running_var", *variance});
  }
  return {self, self.size(1), "running_mean", mean, "running_var", variance};
}

template <class Result>
Result over_batch(Result run(const Norm&), const Tensor& self, Optional weight, Optional bias,
                  Optional mean, Optional variance, bool training, double momentum, double eps) {
  const Pair affine = channel_parameters(self, weight, bias);
  const Pair running = running_statistics(self, mean, variance, training);
  return run({self, training ? NormKind::Batch : NormKind::Running, 0, affine.first(),
              affine.second(), running.first(), running.second(), momentum, eps});
}

DimVector trailing_dims(std::int64_t count) {
  DimVector dims;
  for (std::int64_t dim = -count; dim < 0; ++dim) dims.push_back(dim);
  return dims;
}

}  // namespace

Tensor layer_norm_composite(const Tensor& self, IntArrayRef normalized_shape, Optional weight,
                            Optional bias, double eps, bool /*cudnn_enable*/) {
  return over_rows(standardize, NormKind::Layer, self, normalized_shape, weight, bias, eps);
}

Results native_layer_norm_composite(const Tensor& self, IntArrayRef normalized_shape,
                                    Optional weight, Optional bias, double eps) {
  const auto [output, mean, rstd] = over_rows(standardize_with_statistics, NormKind::Layer, self,
                                              normalized_shape, weight, bias, eps);
  DimVector shape(self.sizes());
  std::fill(shape.end() - std::ssize(normalized_shape), shape.end(), 1);
  return {output, mean.detach().view(shape), rstd.detach().view(shape)};
}

Tensor rms_norm_composite(const Tensor& self, IntArrayRef normalized_shape, Optional weight,
                          std::optional<double> eps) {
  const ScalarType compute = compute_dtype(self.dtype());
  const double margin =
      eps.value_or(to_real(compute) == kDouble ? std::numeric_limits<double>::epsilon()
                                               : std::numeric_limits<float>::epsilon());
  if (self.is_complex()) {
    // As in PyTorch, these are the squares themselves, not those of the magnitudes.
    check_rows(self, normalized_shape, weight, {});
    const Tensor squares = self.square().mean(trailing_dims(std::ssize(normalized_shape)), true);
    const Tensor scaled = self * (squares + margin).rsqrt();
    return weight ? (scaled * *weight).to(self.dtype()) : scaled;
  }
  const bool converts = weight && weight->is_floating_point() && weight->dtype() != self.dtype();
  const Tensor converted = converts ? weight->to(compute) : Tensor();
  return over_rows(standardize, NormKind::RootMeanSquare, self, normalized_shape,
                   converts ? converted : weight, {}, margin);
}

Tensor group_norm_composite(const Tensor& self, std::int64_t num_groups, Optional weight,
                            Optional bias, double eps, bool /*cudnn_enabled*/) {
  return over_groups(standardize, self, num_groups, weight, bias, eps);
}

Results native_group_norm_composite(const Tensor& self, Optional weight, Optional bias,
                                    std::int64_t N, std::int64_t C, std::int64_t HxW,
                                    std::int64_t group, double eps) {
  const Tensor grouped = self.reshape({N, C, HxW});
  const bool is_shaped = self.dim() >= 2 && self.size(0) == N && self.size(1) == C;
  const auto [output, mean, rstd] = over_groups(
      standardize_with_statistics, is_shaped ? self : grouped, group, weight, bias, eps);
  return {is_shaped ? output : output.view(self.sizes()), mean.view({N, group}),
          rstd.view({N, group})};
}

Tensor batch_norm_composite(const Tensor& self, Optional weight, Optional bias,
                            Optional running_mean, Optional running_var, bool training,
                            double momentum, double eps, bool /*cudnn_enabled*/) {
  // As in PyTorch, an empty vector needs no channels.
  if (self.dim() == 1 && self.numel() == 0) return self.clone();
  return over_batch(standardize, self, weight, bias, running_mean, running_var, training, momentum,
                    eps);
}

Results native_batch_norm_composite(const Tensor& self, Optional weight, Optional bias,
                                    Optional running_mean, Optional running_var, bool training,
                                    double momentum, double eps) {
  const auto [output, mean, rstd] = over_batch(standardize_with_statistics, self, weight, bias,
                                               running_mean, running_var, training, momentum, eps);
  return {output, mean.detach(), rstd.detach()};
}

Tensor instance_norm_composite(const Tensor& self, Optional weight, Optional bias,
                               Optional running_mean, Optional running_var, bool use_input_stats,
                               double momentum, double eps, bool /*cudnn_enabled*/) {
  // As in PyTorch the result is contiguous, which scripts that take views of it count on.
  const Tensor input = self.contiguous();
  if (!use_input_stats) {
    return over_batch(standardize, input, weight, bias, running_mean, running_var, false, 0, eps);
  }
  const Pair affine = channel_parameters(input, weight, bias);
  const Pair running = running_statistics(input, running_mean, running_var, true);
  Norm norm{input, NormKind::Group, input.size(1), affine.first(), affine.second(), {}, {}, 1, eps};
  if (!running.first() || input.numel() == 0) return standardize(norm);

  // With a momentum of 1, these become the statistics of each sample.
  const Tensor own = zeros({2, input.size(0) * input.size(1)},
                           input.options().dtype(compute_dtype(input.dtype())));
  const Tensor own_mean = own.select(0, 0);
  const Tensor own_variance = own.select(0, 1);
  norm.running_mean = own_mean;
  norm.running_var = own_variance;
  Tensor output = standardize(norm);
  const Tensor targets = own.view({2, input.size(0), input.size(1)}).mean(1);
  for (const auto& [tensor, row] : {std::pair{running_mean, 0}, {running_var, 1}}) {
    tensor->copy_(lerp(tensor->to(targets.dtype()), targets.select(0, row), momentum));
  }
  return output;
}

Tensor local_response_norm_composite(const Tensor& self, std::int64_t size, double alpha,
                                     double beta, double k) {
  if (self.dim() < 3) {
    fail<ValueError>("input has shape {}; expected at least 3 dimensions", self.sizes());
  }
  if (size < 1) fail("size is {}; expected at least 1", size);
  if (self.numel() == 0) return self;
  const Tensor wide = self.is_floating_point() ? self.to(compute_dtype(self.dtype())) : self;
  DimVector pads(2 * (self.dim() - 2), 0);
  pads.push_back(size / 2);
  pads.push_back((size - 1) / 2);
  const Tensor sums = constant_pad_nd(wide.square(), pads).unfold(1, size, 1).sum(-1);
  // As in PyTorch, the mean of integers is truncated.
  if (!self.is_floating_point()) return self / (div(sums, size, "trunc") * alpha + k).pow(beta);
  return (wide * (sums * (alpha / static_cast<double>(size)) + k).pow(-beta)).to(self.dtype());
}

Tensor normalize_composite(const Tensor& self, double p, OptionalIntArrayRef dim, double eps) {
  // A half type holds neither the usual `eps` nor every norm.
  const bool widens = self.is_floating_point() && compute_dtype(self.dtype()) != self.dtype();
  const Tensor length =
      linalg::vector_norm(self, p, dim, true, widens ? std::optional(kFloat) : std::nullopt);
  const Tensor divisor = length.clamp_min(eps);
  if (widens && !divisor.requires_grad()) return div_out(empty_like(self), self, divisor);
  return (self / divisor).to(self.dtype());
}

}  // namespace rushlight::ops
