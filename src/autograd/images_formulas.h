#pragma once

#include <bit>
#include <vector>

#include "core/dtypes.h"
#include "core/grid_rule.h"
#include "rushlight/operators.h"

namespace rushlight::autograd {

/// The gradient of `_grid_sample`'s grid.
inline Tensor grid_slopes(const Tensor& gradient, const Tensor& input, const Tensor& grid,
                          std::int64_t rule) {
  const ScalarType compute = compute_dtype(grid.dtype());
  const Tensor wide_input = input.to(compute);
  const Tensor wide_grid = grid.to(compute);
  std::vector<Tensor> slopes;
  for (std::int64_t axis = 0; axis < grid.size(-1); ++axis) {
    auto derivative = std::bit_cast<GridRule>(rule);
    ++derivative.orders[axis];
    const Tensor samples =
        _grid_sample(wide_input, wide_grid, std::bit_cast<std::int64_t>(derivative));
    slopes.push_back((samples * gradient).sum(1));
  }
  return stack(slopes, -1);
}

}  // namespace rushlight::autograd
