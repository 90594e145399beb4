#pragma once

#include <cstdint>
#include <limits>

#include "core/plans/elements.h"

namespace rushlight {

/// math/random.h defines these.
enum class Distribution : std::uint8_t {
  /// Multiples of a power of two in [0, 1), all of which the output's dtype holds.
  Uniform,
  /// Uniform in (0, 1), with the finer steps that there are near zero.
  Chance,
  Normal,
  Exponential,
  Cauchy,
  /// 1 if a `Chance` is below `Law::probability`, and otherwise 0.
  Bernoulli,
  Integers,
};

/// A distribution and its parameters.
struct Law {
  Distribution distribution = Distribution::Uniform;
  /// A real number x of `Uniform`, `Normal`, `Exponential` or `Cauchy` becomes x * scale + shift.
  double scale = 1;
  double shift = 0;
  /// The bound of `Uniform`, which rounding might pass.
  double most = std::numeric_limits<double>::infinity();
  double probability = 0;
  /// `count` integers from `first` on, modulo 2^64. A count of zero is 2^64.
  std::uint64_t first = 0;
  std::uint64_t count = 0;
};

/// Fills a contiguous run of elements that are not complex from Philox-4x32-10 under the key
/// `seed`. The blocks from `counter` on are laid end to end, and each element takes the next bits,
/// so a value depends on its position alone and is the same on every device.
struct RandomPlan {
  Law law = {};
  Elements output = {};
  std::int64_t numel = 0;
  std::uint64_t seed = 0;
  std::uint64_t counter = 0;
};

/// The bits of precision of a floating-point dtype.
constexpr int digits_of(ScalarType dtype) {
  return dtype == kDouble ? 53 : dtype == kFloat ? 24 : dtype == kHalf ? 11 : 8;
}

/// What is drawn before it is converted to the output's dtype.
constexpr ScalarType drawn_dtype(Distribution distribution, ScalarType output) {
  if (distribution == Distribution::Integers) return kLong;
  return output == kDouble ? kDouble : kFloat;
}

constexpr int elements_per_block(ScalarType drawn) {
  return drawn == kLong ? 1 : drawn == kDouble ? 2 : 4;
}

}  // namespace rushlight
