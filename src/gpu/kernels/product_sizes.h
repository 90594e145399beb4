#pragma once

#include <cstdint>

#include "core/matrices.h"
#include "core/plans/linear_algebra.h"

namespace rushlight::gpu {

struct ProductSizes {
  explicit ProductSizes(const MatrixProduct& product)
      : batch(product.out.size(kBatchDim)),
        rows(product.out.size(kRowDim)),
        columns(product.out.size(kColumnDim)),
        inner(product.a.size(kColumnDim)) {}

  std::int64_t batch;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t inner;
};

}  // namespace rushlight::gpu
