#include "core/shapes.h"
#include "generated/weight_norm_parts.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {

Tensor norm_except_dim_composite(const Tensor& v, std::int64_t pow, std::int64_t dim) {
  if (dim == -1) return linalg::vector_norm(v, pow);
  DimVector shape(v.dim(), 1);
  shape[wrap_dim(dim, v.dim())] = v.size(dim);
  return linalg::vector_norm(v.movedim(dim, 0).unsqueeze(-1).flatten(1), pow, 1).view(shape);
}

Tensor weight_norm_composite(const Tensor& v, const Tensor& g, std::int64_t dim) {
  return mul(v, div(g, norm_except_dim(v, 2, dim)));
}

}  // namespace rushlight::ops
