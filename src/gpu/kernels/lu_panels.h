#pragma once

// The factors of a matrix that is no wider than it is tall, in one launch.

#include <cstddef>
#include <cstdint>

#include "core/plans/lu.h"
#include "gpu/backend.h"
#include "gpu/kernels/team_rows.h"

namespace rushlight::gpu {

/// A whole matrix, or some columns of one from its diagonal down.
struct LuPanel {
  /// Of one shape, and perhaps the same. The factors are stored by columns.
  Tensor a;
  Tensor factors;
  /// Those of the whole matrix. After the first panel, `info` holds what earlier ones found.
  Tensor pivots;
  Tensor info;
  /// The panel's first row and column in the whole matrix.
  std::int64_t first;
  bool pivoting;
  std::byte* signal;
};

/// The most columns that a panel of these matrices may have at that height.
int widest_lu_panel(const Tensor& matrices, std::int64_t height, const Limits& limits);

void factor_panel(GpuBackend& backend, const LuPanel& panel);
void factor_panel(GpuBackend& backend, const LuPanel& panel, const RowsLayout& layout);

/// Applies the exchanges of a panel of `width` columns to all other columns from `begin` on.
void exchange_rows(GpuBackend& backend, const Tensor& matrices, const Tensor& pivots,
                   std::int64_t first, std::int64_t width, std::int64_t begin);

}  // namespace rushlight::gpu
