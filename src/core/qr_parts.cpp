#include "core/qr_parts.h"

#include <algorithm>

#include "core/matrices.h"
#include "core/tensor_impl.h"

namespace rushlight {

std::int64_t reflectors_in(const Tensor& matrices) {
  return std::min(matrices.size(kRowDim), matrices.size(kColumnDim));
}

std::int64_t size_if_any(const Tensor& matrices, int dim) {
  return matrices.defined() ? matrices.size(dim) : 0;
}

Tensor transposed_if_any(const Tensor& matrices) {
  return matrices.defined() ? transposed(matrices) : matrices;
}

Tensor allocate_by_columns(const Tensor& like, std::int64_t batch, std::int64_t rows,
                           std::int64_t columns) {
  return allocate_tensor({batch, rows, columns}, {rows * columns, 1, rows}, like.dtype(),
                         like.device());
}

bool is_by_columns(const Tensor& matrices) {
  const std::int64_t rows = matrices.size(kRowDim);
  return (rows == 1 || matrices.stride(kRowDim) == 1) &&
         (matrices.size(kColumnDim) == 1 || matrices.stride(kColumnDim) >= rows);
}

Tensor with_opposite_conj(const Tensor& tensor) {
  Tensor view = alias(tensor);
  TensorImpl::of(view).conj = tensor.is_complex() && !tensor.is_conj();
  return view;
}

Tensor room_for_factors(const QrPlan& plan, bool q_may_serve) {
  const auto& [a, factors, tau, q, r] = plan;
  const std::int64_t m = a.size(kRowDim);
  const std::int64_t n = a.size(kColumnDim);
  if (factors.defined()) return factors;
  if (r.defined() && r.size(kRowDim) == m) return r;
  if (q_may_serve && q.defined() && n <= m) return section(q, kColumnDim, 0, n);
  return allocate_by_columns(a, a.size(kBatchDim), m, n);
}

void copy_unless_same(const Tensor& destination, const Tensor& source) {
  if (destination.data_ptr() != source.data_ptr()) copy_elements(destination, source);
}

}  // namespace rushlight
