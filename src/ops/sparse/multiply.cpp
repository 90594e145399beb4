#include "ops/sparse/multiply.h"

#include "core/backend.h"
#include "generated/sparse_parts.h"
#include "ops/operands.h"
#include "ops/sparse/structure.h"
#include "ops/sparse/values.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

/// The rows and columns of a batch's entries in one matrix that has the members along its diagonal.
std::pair<Tensor, Tensor> diagonal_places(const Tensor& matrices) {
  if (matrices.dim() == 2 && !matrices.is_sparse()) {
    ensure_in_range(matrices);
    const Tensor lines = lines_of(matrices);
    const Tensor indices = parts_of(matrices).indices.to(kLong);
    return matrices.is_sparse_csr() ? std::pair(lines, indices) : std::pair(indices, lines);
  }
  const Tensor coo = as_coo(matrices);
  const Tensor& coordinates = parts_of(coo).indices;
  if (coo.dim() == 2) return {coordinates[0], coordinates[1]};
  const Tensor members = keys_of(coordinates, leading_sizes(coo, 2));
  return {add(coordinates[-2], members, coo.size(-2)), add(coordinates[-1], members, coo.size(-1))};
}

/// Repeated entries stay apart, which saves a wait for their count.
CompressedMatrix rows_of(const Tensor& matrix) {
  const SparseParts& parts = parts_of(matrix);
  if (matrix.is_sparse_csr() && matrix.dim() == 2) {
    return {parts.starts, parts.indices, parts.values, parts.is_coalesced && is_checked(parts)};
  }
  const std::int64_t count = checked_numel(leading_sizes(matrix, 1));
  const auto [rows, columns] = diagonal_places(matrix);
  const Tensor values = parts.values.flatten();
  if (is_in_order(parts) && matrix.layout() != kSparseCsc) {
    return {starts_of(rows, count), columns, values, true};
  }
  const auto [sorted, order] = rows.sort(/*stable=*/true, 0, false);
  return {starts_of(sorted, count), columns.index_select(0, order), values.index_select(0, order),
          is_in_order(parts)};
}

Tensor stacked_rows(const Tensor& matrices) { return plain_contiguous(matrices.flatten(0, -2)); }

}  // namespace

Tensor multiply_rows(CompressedMatrix rows, const Tensor& dense) {
  Tensor out =
      allocate_tensor({rows.starts.numel() - 1, dense.size(1)}, dense.dtype(), dense.device());
  if (!needs_kernel(out)) return out;
  if (rows.values.numel() == 0) {
    fill_elements(out, 0);
    return out;
  }
  if (dense.numel() == 0) complain_of_sparse_index({});
  for (Tensor* part : {&rows.starts, &rows.indices, &rows.values}) *part = plain_contiguous(*part);
  backend_of(out).sparse_product({out, std::move(rows), plain_contiguous(dense)});
  return out;
}

Tensor sparse_product_primitive(const Tensor& matrix, const Tensor& dense, bool /*masked*/) {
  Tensor out = multiply_rows(rows_of(matrix), dense.flatten(0, -2));
  if (matrix.dim() == 2) return out;
  DimVector shape = matrix.sizes();
  shape.back() = dense.size(-1);
  return alias(out.view(shape));
}

Tensor sampled_product_primitive(const Tensor& pattern, const Tensor& a, const Tensor& b) {
  Tensor out = allocate_tensor(parts_of(pattern).values.sizes(), a.dtype(), a.device());
  if (!needs_kernel(out)) return out;
  const auto [rows, columns] = diagonal_places(pattern);
  if (a.size(-1) == 0) {
    fill_elements(out, 0);
  } else {
    backend_of(out).sampled_product(
        {out, stacked_rows(a), stacked_rows(b), plain_contiguous(rows), plain_contiguous(columns)});
  }
  return out;
}

Tensor sampled_like_composite(const Tensor& pattern, const Tensor& a, const Tensor& b) {
  const Tensor entries = distinct(pattern.detach());
  return _with_values(entries, _sampled_product(entries, a, b));
}

}  // namespace rushlight::ops
