#pragma once

// `histogram` for points whose coordinates lie along the last dimension. Each form gives the
// histogram and the edges for each coordinate.

#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "rushlight/generated/functions.h"

namespace rushlight {

/// With the edges for each coordinate. As in ATen, the range is then ignored.
inline std::tuple<Tensor, std::vector<Tensor>> histogramdd(
    const Tensor& self, TensorList bins, std::optional<ArrayRef<double>> /*range*/ = std::nullopt,
    OptionalRef<Tensor> weight = std::nullopt, bool density = false) {
  return {_histogramdd_from_bin_tensors(self, bins, weight, density), bins.vec()};
}

/// With a count of equal bins for each coordinate. `range` has the two ends for each in turn.
inline std::tuple<Tensor, std::vector<Tensor>> histogramdd(
    const Tensor& self, IntArrayRef bins, std::optional<ArrayRef<double>> range = std::nullopt,
    OptionalRef<Tensor> weight = std::nullopt, bool density = false) {
  return histogramdd(self, _histogramdd_bin_edges(self, bins, range), range, weight, density);
}

/// With one count for all.
inline std::tuple<Tensor, std::vector<Tensor>> histogramdd(
    const Tensor& self, std::int64_t bins, std::optional<ArrayRef<double>> range = std::nullopt,
    OptionalRef<Tensor> weight = std::nullopt, bool density = false) {
  return histogramdd(self, std::vector<std::int64_t>(self.size(-1), bins), range, weight, density);
}

}  // namespace rushlight
