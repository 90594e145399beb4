#pragma once

#include <cstdint>

#include "rushlight/tensor.h"

namespace rushlight {

/// Minimises the norm of a @ x - b, and then that of x, where `a` may have any rank. The tensors
/// are on the CPU, in a dtype of the BLAS, and no size is zero. `a` is finite.
struct LeastSquaresPlan {
  enum class Driver : std::uint8_t { Gelsy, Gelsd, Gelss };

  /// [batch, n, k], with any strides.
  Tensor x;
  /// [batch] in int64, and [batch, min(m, n)], which `Gelsy` leaves alone. Both are contiguous.
  Tensor rank;
  Tensor singular_values;
  /// [batch] in int32, contiguous: zero, unless the singular values did not converge.
  Tensor info;
  /// [batch, m, n] and [batch, m, k], with any strides and flags.
  Tensor a;
  Tensor b;
  /// Singular values of at most this times the largest count as zero.
  double rcond;
  Driver driver;
};

namespace host {

void least_squares(const LeastSquaresPlan& plan);

}  // namespace host
}  // namespace rushlight
