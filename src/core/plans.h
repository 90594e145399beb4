#pragma once

// The work that kernel families are given. Arguments have been checked by then, every tensor is on
// the back end's device, no output is empty, and an output overlaps nothing unless its plan says
// so.

#include <cstddef>
#include <cstdint>

#include "core/small_vector.h"
#include "rushlight/dtype.h"
#include "rushlight/scalar.h"
#include "rushlight/tensor.h"

namespace rushlight {

/// The elements of a tensor as a kernel reaches them.
struct Elements {
  /// The first element's address on the device, aligned to the element's size on a GPU and to the
  /// size of its real part on the CPU.
  std::byte* data = nullptr;
  ScalarType dtype = kFloat;
  /// The values are the conjugates, or the negatives, of what is in memory.
  bool conj = false;
  bool neg = false;
};

struct MapOperand : Elements {
  enum class Source : std::uint8_t {
    Memory,
    /// `*constant` at every position. Its strides are zero and `dtype` is the compute dtype.
    Constant,
    /// The element offset itself, as an int64: the sum of coordinates times strides.
    Position,
  };

  Source source = Source::Memory;
  const Scalar* constant = nullptr;
};

/// The most inputs that a map function has.
inline constexpr std::size_t kMaxMapInputs = 7;

/// An element-wise loop: each input is converted to `compute`, the function is applied, and its
/// result is converted to the output's dtype. An input may be exactly the output.
///
/// Conversions: to bool, "is not zero"; complex to real, the real part; floating-point to integer,
/// truncation (any value, but no trap, if it is out of range); integer to integer, wrapping; to a
/// half type, through float32 with ties to even. A `Copy` between equal dtypes keeps every bit.
struct MapPlan {
  /// Innermost first, ordered by the output's strides, merged wherever all operands allow. There is
  /// at least one dimension, and only a sole one may have size 1.
  DimVector sizes;
  std::int64_t numel = 0;
  ScalarType compute = kFloat;
  /// The output, which has neither lazy flag, and then the inputs.
  SmallVector<MapOperand, 1 + kMaxMapInputs> operands;
  SmallVector<std::int64_t, 4 * kInlineRank> strides;

  /// In elements; never negative.
  std::int64_t stride(std::size_t operand, std::size_t dim) const {
    return strides[dim * operands.size() + operand];
  }
};

enum class Distribution : std::uint8_t { Uniform, Normal };

/// Fills a contiguous run of real floating-point elements from Philox-4x32-10 under the key `seed`.
/// Block `counter + i` gives elements 4i to 4i + 3, or 2i and 2i + 1 in float64, so a value depends
/// on its position alone and is the same on every device.
struct RandomPlan {
  Distribution distribution = Distribution::Uniform;
  Elements output;
  std::int64_t numel = 0;
  std::uint64_t seed = 0;
  std::uint64_t counter = 0;
  /// The standard deviation of `Normal`.
  double deviation = 1;
};

enum class Reduction : std::uint8_t { Sum };

/// Converts the input to `compute`, reduces it, and converts the result to the output's dtype. The
/// order of a sum is a tree that depends on the plan alone: not on threads, addresses or timing.
struct ReducePlan {
  struct Dim {
    std::int64_t size;
    /// In elements.
    std::int64_t input_stride;
    /// Zero for a reduced dimension.
    std::int64_t output_stride;
  };

  Elements output;
  Elements input;
  ScalarType compute = kFloat;
  /// Each list is ordered by input stride, smallest first, and merged where the strides allow.
  /// Every size is at least 2, so either list may be empty.
  SmallVector<Dim, kInlineRank> kept;
  SmallVector<Dim, kInlineRank> reduced;
};

/// out = beta * bias + alpha * a @ b, for batches of matrices of one dtype: float32, float64,
/// complex64 or complex128. No size is zero. The inputs have any strides, zero included, and may
/// have the conjugate flag but not the negation flag.
struct MatrixProduct {
  /// [batch, m, n], contiguous.
  Tensor out;
  /// [batch, m, k] and [batch, k, n].
  Tensor a;
  Tensor b;
  /// [batch, m, n], or undefined, in which case `beta` is zero. It may be exactly `out`.
  Tensor bias;
  Scalar alpha = 1;
  Scalar beta = 0;
};

/// Solves a @ x = b by LU with partial pivoting. Dtypes, sizes, strides and flags are as in
/// `MatrixProduct`. A singular or non-finite matrix affects no other member of the batch.
struct LinearSystems {
  /// [batch, n, k], contiguous.
  Tensor x;
  /// [batch], int32, contiguous: zero, or the position from 1 of the first pivot that is zero.
  Tensor info;
  /// [batch, n, n] and [batch, n, k].
  Tensor a;
  Tensor b;
  /// Whether the caller is about to look for singular members, so the back end may wait to tell it
  /// that there are none. Otherwise the back end must not wait for the device.
  bool checked = false;
};

}  // namespace rushlight
