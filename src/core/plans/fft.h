#pragma once

#include <cstdint>

#include "rushlight/tensor.h"

namespace rushlight {

/// A half is the first n / 2 + 1 entries, along the last dimension, of a Hermitian array.
enum class FftKind : std::uint8_t { ComplexToComplex, RealToComplex, RealToHalf, HalfToReal };

/// output = scale * the discrete Fourier transform of the input over its last `rank` dimensions.
/// Both are in single or in double precision. What is not Hermitian in a half is ignored.
struct FftPlan {
  FftKind kind = FftKind::ComplexToComplex;
  /// Contiguous, and aligned for complex numbers.
  Tensor output;
  /// It has any strides, and may have the conjugate flag but not the negation flag.
  Tensor input;
  std::int64_t rank = 1;
  /// Whether the exponents are positive.
  bool inverse = false;
  double scale = 1;

  /// The sizes of the transformed dimensions, with none halved.
  IntArrayRef lengths() const {
    const Tensor& whole = kind == FftKind::RealToHalf ? input : output;
    return whole.sizes().slice(whole.dim() - rank);
  }
};

}  // namespace rushlight
