// Tensors read as square matrices, whose rows are their leading dimensions.

#include "core/fail.h"
#include "core/shapes.h"
#include "generated/lu_parts.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {
namespace {

Tensor as_square_matrix(const Tensor& tensor, std::int64_t leading) {
  const std::int64_t rows = checked_numel(tensor.sizes().slice(0, leading));
  const std::int64_t columns = checked_numel(tensor.sizes().slice(leading));
  if (rows != columns) {
    fail<ShapeError>(
        "input has shape {}, with {} elements in its first {} dimensions and {} in the rest; "
        "expected as many in both",
        tensor.sizes(), rows, leading, columns);
  }
  return tensor.reshape({rows, columns});
}

}  // namespace

Tensor linalg_tensorinv_composite(const Tensor& self, std::int64_t ind) {
  if (ind < 1 || ind > self.dim()) {
    fail("ind is {}; expected 1 to {}, the rank of input", ind, self.dim());
  }
  DimVector shape = self.sizes().slice(ind);
  shape.append(self.sizes().slice(0, ind));
  return linalg::inv(as_square_matrix(self, ind)).reshape(shape);
}

Tensor linalg_tensorsolve_composite(const Tensor& self, const Tensor& other,
                                    OptionalIntArrayRef dims) {
  if (other.dim() > self.dim()) {
    fail<ShapeError>("other has shape {}; expected no more dimensions than input, of shape {}",
                     other.sizes(), self.sizes());
  }
  Tensor coefficients = self;
  if (dims) {
    DimVector ends;
    for (std::int64_t i = -std::ssize(*dims); i < 0; ++i) ends.push_back(i);
    coefficients = self.movedim(*dims, ends);
  }
  const Tensor matrix = as_square_matrix(coefficients, other.dim());
  if (other.numel() != matrix.size(0)) {
    fail<ShapeError>("other has shape {}; expected {} elements to match input, of shape {}",
                     other.sizes(), matrix.size(0), self.sizes());
  }
  return linalg::solve(matrix, other.reshape({other.numel()}))
      .reshape(coefficients.sizes().slice(other.dim()));
}

}  // namespace rushlight::ops
