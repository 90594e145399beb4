#pragma once

// Passes over many tensors at once: the steps of optimisers, and what clips their gradients.

#include <array>
#include <cstddef>
#include <cstdint>

#include "rushlight/tensor.h"

namespace rushlight {
namespace update {

/// math/update.h has their formulas.
enum class Rule : std::uint8_t {
  Sgd,
  Adam,
  /// Keeps Adam's averages, but does not divide by the root of the second.
  UnscaledAdam,
  Adamax,
  Rmsprop,
  Adagrad,
  Adadelta,
  /// These two have only `kParam`, which they multiply by `kRate`, or confine to that magnitude.
  Scale,
  Clamp,
  /// These two have only `kParam`, and measure it.
  EuclideanNorm,
  GreatestMagnitude,
};

enum class Decay : std::uint8_t { None, OfGradient, OfParameter };

/// The arrays that a rule may go through in step. All but the gradient are written.
enum Array : std::uint8_t { kParam, kGrad, kAverage, kSquares, kExtra, kArrays };

/// The numbers that a rule may use.
enum Factor : std::uint8_t {
  kRate,
  /// -1 to maximise.
  kSign,
  kDecay,
  /// A running average becomes `keep` times itself plus `take` times the new term.
  kKeep,
  kTake,
  kKeepSquares,
  kTakeSquares,
  /// The divisor is the root of the squares times `kRootScale`, plus `kEpsilon`.
  kRootScale,
  kEpsilon,
  /// What the gradient and its average count for in the step.
  kGradientShare,
  kAverageShare,
  kFactors,
};

/// All that decides the code of a pass.
struct Form {
  constexpr bool has(int array) const { return (arrays >> array & 1) != 0; }
  constexpr bool writes(int array) const { return has(array) && array != kGrad; }
  bool operator==(const Form&) const = default;

  Rule rule = Rule::Scale;
  Decay decay = Decay::None;
  /// Whether the step has a share of the gradient beside its average, as with Nesterov's momentum.
  bool looks_ahead = false;
  /// A bit for each `Array` that is there.
  std::uint8_t arrays = 1;
};

struct Step {
  bool operator==(const Step&) const = default;

  Form form;
  std::array<double, kFactors> factors = {};
};

}  // namespace update

/// Applies one step to the elements of many tensors, in float32 at least.
struct UpdatePlan {
  /// Contiguous real elements, of which there is at least one. Only the norms allow runs to meet.
  struct Run {
    std::array<std::byte*, update::kArrays> arrays;
    std::int64_t count;
  };

  update::Step step;
  ScalarType dtype = kFloat;
  ArrayRef<Run> runs;
  /// On a GPU, the address of a number of the compute dtype to use as `kRate`.
  const std::byte* rate = nullptr;
  /// A norm puts here a vector of the compute dtype, with the norms of some division of the runs.
  Tensor* norms = nullptr;
};

}  // namespace rushlight
