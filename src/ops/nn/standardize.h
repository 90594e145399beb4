#pragma once

#include <cstdint>
#include <tuple>

#include "core/norm_kind.h"
#include "rushlight/optional_ref.h"
#include "rushlight/tensor.h"

namespace rushlight::ops {

/// The checked arguments of a norm. Its parameters and running statistics are vectors.
struct Norm {
  const Tensor& input;
  NormKind kind;
  std::int64_t count = 0;
  OptionalRef<Tensor> weight = {};
  OptionalRef<Tensor> bias = {};
  OptionalRef<Tensor> running_mean = {};
  OptionalRef<Tensor> running_var = {};
  double momentum = 0;
  double eps = 0;
};

/// The output, and vectors of the means and the reciprocals of the standard deviations.
std::tuple<Tensor, Tensor, Tensor> standardize_with_statistics(const Norm& norm);
/// It stores no statistics unless a gradient needs them.
Tensor standardize(const Norm& norm);

}  // namespace rushlight::ops
