#include <limits>

#include "core/fail.h"
#include "core/plans/sparse.h"
#include "generated/sparse_parts.h"
#include "ops/checks.h"
#include "ops/matrix_checks.h"
#include "ops/sparse/invariants.h"
#include "ops/sparse/structure.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

/// An equal matrix in compressed columns that stores all of its diagonal.
Tensor with_full_diagonal(const Tensor& matrix) {
  const Tensor coo = as_coo(matrix);
  const SparseParts& parts = parts_of(coo);
  const std::int64_t n = matrix.size(0);
  const Tensor diagonal = arange(n, parts.indices.options()).expand({2, n});
  return in_layout(assemble_coo(matrix.sizes(), cat({parts.indices, diagonal}, 1),
                                constant_pad_nd(parts.values, {0, n}), /*is_coalesced=*/false),
                   kSparseCsc);
}

}  // namespace

Tensor sparse_solve_primitive(const Tensor& A, const Tensor& B) {
  Tensor out = allocate_tensor(B.sizes(), B.dtype(), B.device());
  if (!needs_kernel(out)) return out;
  const ScalarType wide = A.is_complex() ? kComplexDouble : kDouble;
  const Tensor matrix = A.to(kCPU, wide);
  // SuperLU ends the process for a bad index, and no version shows a write through `data()`.
  check_indices_in_range(matrix);
  const Tensor columns = with_full_diagonal(matrix);
  const SparseParts& parts = parts_of(columns);
  if (!parts.values.isfinite().all().item<bool>()) {
    constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
    return out.fill_(A.is_complex() ? Scalar(std::complex(kNaN, kNaN)) : Scalar(kNaN));
  }
  const Tensor sides = allocate_tensor({B.size(1), B.size(0)}, wide, kCPU).copy_(B.t());
  if (!host::solve_sparse({{parts.starts, parts.indices, parts.values, true}, sides})) {
    fail<linalg::LinAlgError>("the matrix is singular; expected one with an inverse");
  }
  return out.copy_(sides.t());
}

Tensor sparse_spsolve_composite(const Tensor& self, const Tensor& other, bool left) {
  const Named matrix{"input", self};
  if (is_strided(self) || !is_strided(other) || self.dense_dim() > 0) {
    fail<NotImplementedError>(
        "the layouts are {} and {}; expected a sparse matrix of numbers and a strided right side",
        self.layout(), other.layout());
  }
  check_rank(matrix, 2);
  check_square(matrix);
  check_same_dtype_and_device({"other", other}, matrix);
  if (other.dim() < 1 || other.dim() > 2 || other.size(left ? 0 : -1) != self.size(0)) {
    fail<ShapeError>("other has shape {}; expected a vector of {}, or a matrix with that many {}",
                     other.sizes(), self.size(0), left ? "rows" : "columns");
  }
  const Tensor A = left ? self : self.t();
  if (other.dim() == 1) return _sparse_solve(A, other.unsqueeze(1)).squeeze(1);
  return left ? _sparse_solve(A, other) : _sparse_solve(A, other.t()).t().contiguous();
}

}  // namespace rushlight::ops
