#pragma once

// Checks that the operators of linear algebra share.

#include <optional>
#include <string>

#include "ops/checks.h"

namespace rushlight::ops {

/// Throws unless the argument is a matrix, or a batch of them, in a dtype of the BLAS.
void check_matrices(Named argument);
/// The same for square ones.
void check_square(Named argument);

/// The distance from 1 to the next number, in a dtype of the BLAS.
double epsilon_of(ScalarType dtype);

/// A member of a batch whose `info` is not zero.
struct Failure {
  int info;
  /// Such as " at batch element 3", or empty if there is no batch.
  std::string place;
};

/// Waits for the device.
std::optional<Failure> first_failure(const Tensor& info);

}  // namespace rushlight::ops
