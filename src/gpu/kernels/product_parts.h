#pragma once

// What the routes that cut the inner dimension of a product into parts share.

#include <cstdint>

#include "core/dtypes.h"
#include "core/matrices.h"
#include "core/plans/linear_algebra.h"
#include "core/plans/reduce.h"
#include "gpu/backend.h"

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

/// Sums the products of the parts. Those of one member of the batch follow each other.
inline void add_parts(GpuBackend& backend, const Tensor& out, const Tensor& parts) {
  const std::int64_t batch = out.size(kBatchDim);
  const std::int64_t elements = out.numel() / batch;
  const std::int64_t count = parts.size(kBatchDim) / batch;
  ReducePlan plan;
  plan.outputs = {elements_of(out)};
  plan.input = elements_of(parts);
  plan.compute = kind_of(parts.dtype()) == NumberKind::Integer ? kLong : parts.dtype();
  if (elements > 1) plan.kept.push_back({elements, 1, 1});
  if (batch > 1) plan.kept.push_back({batch, count * elements, elements});
  plan.reduced.push_back({count, elements, 0});
  backend.reduce(Reduction::Sum, plan);
}

}  // namespace rushlight::gpu
