#pragma once

// Matrix products in the dtypes that no BLAS has.

#include <cstdint>
#include <type_traits>

#include "core/function_ref.h"
#include "core/matrices.h"

namespace rushlight {

/// `visit_matrix_dtype` for any compute dtype. Products wrap alike in int64 and uint64.
template <class Visit>
void visit_product_dtype(ScalarType compute, Visit&& visit) {
  if (compute == kInt) return visit(std::type_identity<std::int32_t>());
  if (kind_of(compute) == NumberKind::Integer) return visit(std::type_identity<std::int64_t>());
  visit_matrix_dtype(compute, visit);
}

/// `alpha` or `beta` as a `T` that `visit_product_dtype` gave.
template <class T>
T factor_as(const Scalar& factor) {
  T value;
  factor.store(&value, dtype_of<T>);
  return value;
}

/// Has `multiply` compute `product` on copies in its compute dtype, and converts the result once.
void multiply_widened(const MatrixProduct& product,
                      FunctionRef<void(const MatrixProduct&)> multiply);

/// A copy in `dtype` without lazy flags, whose dimensions lie in `order`, innermost first. What is
/// broadcast along the outer two stays so.
Tensor repacked(const Tensor& matrices, ScalarType dtype, IntArrayRef order);

}  // namespace rushlight
