#include <limits>

#include "generated/lu_parts.h"
#include "ops/lu.h"
#include "ops/matrix_batches.h"
#include "ops/matrix_checks.h"
#include "ops/operands.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {
namespace {

void multiply_pivots(const Tensor& determinant, const Tensor& logarithm, const Tensor& A) {
  if (A.numel() == 0) {
    fill_elements(determinant, 1);
    if (logarithm.defined()) fill_elements(logarithm, 0);
    return;
  }
  eliminate({.goal = LuGoal::Determinant,
             .a = as_one_batch(A),
             .determinant = with_flat_batch(determinant, 0),
             .logarithm = logarithm.defined() ? with_flat_batch(logarithm, 0) : Tensor()},
            Tensor());
}

}  // namespace

TensorSpec linalg_det_meta(const Tensor& A) {
  check_square({"A", A});
  return {leading_sizes(A, 2), A.dtype(), A.device()};
}

void linalg_det_kernel(const Tensor& out, const Tensor& A) { multiply_pivots(out, Tensor(), A); }

Tensor det_composite(const Tensor& self) { return linalg::det(self); }

std::array<TensorSpec, 2> linalg_slogdet_meta(const Tensor& A) {
  const TensorSpec sign = linalg_det_meta(A);
  return {sign, TensorSpec(sign.sizes, to_real(sign.dtype), sign.device)};
}

void linalg_slogdet_kernel(const Tensor& sign, const Tensor& logabsdet, const Tensor& A) {
  multiply_pivots(sign, logabsdet, A);
}

std::tuple<Tensor, Tensor> slogdet_composite(const Tensor& self) { return linalg::slogdet(self); }

Tensor logdet_composite(const Tensor& self) {
  const auto [sign, logarithm] = linalg::slogdet(self);
  if (self.is_complex()) return complex(logarithm, sign.angle());
  return where(sign.lt(0), std::numeric_limits<double>::quiet_NaN(), logarithm);
}

}  // namespace rushlight::ops
