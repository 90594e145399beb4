#pragma once

#include <cstdint>
#include <optional>
#include <tuple>

#include "rushlight/tensor.h"

namespace rushlight::autograd {

/// The gradients of the results of `_standardize`. Those of the statistics are mostly undefined.
struct NormGradients {
  const Tensor& output;
  const Tensor& mean;
  const Tensor& rstd;
};

struct SavedNorm {
  const Tensor& input;
  const std::optional<Tensor>& weight;
  const Tensor& mean;
  const Tensor& rstd;
  std::int64_t kind;
  std::int64_t count;
};

struct WantedOfNorm {
  bool input;
  bool weight;
  bool bias;
};

/// By the kernels, unless the gradients are to be differentiated or the statistics have any.
std::tuple<Tensor, Tensor, Tensor> standardize_backward(const NormGradients& gradients,
                                                        const SavedNorm& saved,
                                                        WantedOfNorm wanted);

}  // namespace rushlight::autograd
