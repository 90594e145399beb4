#include "core/matrices.h"

namespace rushlight {

Tensor section(const Tensor& matrices, int dim, std::int64_t begin, std::int64_t end) {
  DimVector sizes(matrices.sizes());
  sizes[dim] = end - begin;
  return restride(matrices, sizes, matrices.strides(),
                  matrices.storage_offset() + begin * matrices.stride(dim));
}

Tensor transposed(const Tensor& matrices) {
  const auto exchange = [](IntArrayRef values) {
    return DimVector{values[0], values[2], values[1]};
  };
  return restride(matrices, exchange(matrices.sizes()), exchange(matrices.strides()),
                  matrices.storage_offset());
}

std::array<MatrixProduct, 2> halves(const MatrixProduct& product, ProductDim dim) {
  std::array pieces = {product, product};
  const auto cut = [&](Tensor MatrixProduct::* operand, int along) {
    const Tensor& whole = product.*operand;
    if (!whole.defined()) return;
    const std::int64_t size = whole.size(along);
    pieces[0].*operand = section(whole, along, 0, size / 2);
    pieces[1].*operand = section(whole, along, size / 2, size);
  };
  if (dim == ProductDim::Inner) {
    cut(&MatrixProduct::a, kColumnDim);
    cut(&MatrixProduct::b, kRowDim);
    pieces[1].bias = product.out;
    pieces[1].beta = 1;
    return pieces;
  }
  const auto along = static_cast<int>(dim);
  cut(&MatrixProduct::out, along);
  cut(&MatrixProduct::bias, along);
  if (dim != ProductDim::Columns) cut(&MatrixProduct::a, along);
  if (dim != ProductDim::Rows) cut(&MatrixProduct::b, along);
  return pieces;
}

Tensor column_major_copy(const Tensor& matrices) {
  const std::int64_t rows = matrices.size(kRowDim);
  Tensor copy = allocate_tensor(matrices.sizes(), {rows * matrices.size(kColumnDim), 1, rows},
                                matrices.dtype(), matrices.device());
  copy_elements(copy, matrices);
  return copy;
}

}  // namespace rushlight
