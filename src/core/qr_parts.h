#pragma once

// What the back ends' routes for QR and the other factorisations have in common.

#include <cstdint>

#include "core/plans/qr.h"

namespace rushlight {

/// The lesser of the numbers of rows and columns.
std::int64_t reflectors_in(const Tensor& matrices);

/// The size of an optional output along `dim`, or zero.
std::int64_t size_if_any(const Tensor& matrices, int dim);

/// The transposes of an optional output.
Tensor transposed_if_any(const Tensor& matrices);

/// A new batch in which each matrix is stored column after column.
Tensor allocate_by_columns(const Tensor& like, std::int64_t batch, std::int64_t rows,
                           std::int64_t columns);

/// Whether a BLAS can take the matrices as they are.
bool is_by_columns(const Tensor& matrices);

/// The view with the opposite conjugate flag, if the dtype is complex.
Tensor with_opposite_conj(const Tensor& tensor);

/// Where to factor `plan.a` in place: in an output that is large enough, or else in a workspace.
Tensor room_for_factors(const QrPlan& plan, bool q_may_serve);

/// The two are apart, or else the very same elements.
void copy_unless_same(const Tensor& destination, const Tensor& source);

}  // namespace rushlight
