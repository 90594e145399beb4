#pragma once

#include <cstddef>
#include <cstdint>

#include "core/plans/elements.h"

namespace rushlight {

/// A dense tensor as an array of [samples, slices, channels, length]. A set is the elements that
/// share their statistics: those of one sample in `group` neighbouring channels. No count is zero.
///
///   layer norm of rows of n      [rows, 1, 1, n]
///   group norm                   [N, 1, C, H W], or channels-last [N, H W, C, 1]
///   batch norm                   [1, N, C, H W], or channels-last [1, N H W, C, 1]
struct NormShape {
  std::int64_t samples = 1;
  std::int64_t slices = 1;
  std::int64_t channels = 1;
  std::int64_t length = 1;
  std::int64_t group = 1;
  /// Whether a weight belongs to a position along `length` instead of a channel. There is then one
  /// slice and one channel, and `length` is above 1.
  bool weighs_positions = false;

  std::int64_t groups() const { return channels / group; }
  std::int64_t sets() const { return samples * groups(); }
  std::int64_t set_size() const { return slices * group * length; }
  std::int64_t weights() const { return weighs_positions ? length : channels; }
};

enum class NormStatistics : std::uint8_t {
  /// The mean and the variance of each set.
  Centred,
  /// A mean of zero, and the mean square.
  Uncentred,
  /// The running statistics, which do not depend on the input.
  Running,
};

/// output = (input - mean) * rstd * weight + bias, with rstd = 1 / sqrt(variance + eps); or the
/// gradients of that. The order of all sums depends on the shape and the operands' alignment alone.
///
/// Every operand is dense and has no lazy flag, and all but the input may be null.
struct NormPlan {
  NormShape shape = {};
  NormStatistics statistics = NormStatistics::Centred;
  double eps = 0;

  Elements input = {};
  /// The output's gradient, which makes this a backward pass. It is laid out as the input.
  std::byte* gradient = nullptr;
  /// In a backward pass, the input's gradient. It is laid out as the input.
  std::byte* output = nullptr;
  /// For each set, in the compute dtype. A forward pass writes them, and a backward pass needs
  /// them.
  std::byte* mean = nullptr;
  std::byte* rstd = nullptr;

  /// That of the next four.
  ScalarType parameter_dtype = kFloat;
  std::byte* weight = nullptr;
  std::byte* bias = nullptr;
  std::byte* weight_gradient = nullptr;
  std::byte* bias_gradient = nullptr;

  /// For each set. Unless they are the statistics, they move by the share `momentum` towards the
  /// mean and the unbiased variance.
  ScalarType running_dtype = kFloat;
  std::byte* running_mean = nullptr;
  std::byte* running_variance = nullptr;
  double momentum = 0;

  bool is_backward() const { return gradient != nullptr; }
  bool wants_parameter_gradients() const {
    return weight_gradient != nullptr || bias_gradient != nullptr;
  }
};

}  // namespace rushlight
