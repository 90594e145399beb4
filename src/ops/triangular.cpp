#include "core/plans/triangular.h"

#include <algorithm>
#include <limits>

#include "core/backend.h"
#include "core/fail.h"
#include "core/plans/cholesky.h"
#include "generated/triangular_parts.h"
#include "ops/matrix_batches.h"
#include "ops/matrix_checks.h"
#include "ops/operands.h"
#include "rushlight/devices.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

/// Solves a @ x = b. The batch of `x` is contiguous, and the others broadcast to it.
void substitute(const Tensor& x, const Tensor& a, const Tensor& b, bool upper, bool unitriangular) {
  const IntArrayRef batch = leading_sizes(x, 2);
  TriangularSystems systems{as_one_batch(x, batch), as_one_batch(a, batch), as_one_batch(b, batch),
                            upper, unitriangular};
  const std::int64_t count = systems.x.size(0);
  const bool shares_matrix = count > 1 && systems.a.stride(0) == 0;
  if (shares_matrix && x.size(-1) == 1 && count <= std::numeric_limits<int>::max()) {
    // Vectors that share a matrix are the right-hand sides of one system.
    systems.x = systems.x.transpose(0, 2);
    systems.a = systems.a.narrow(0, 0, 1);
    systems.b = systems.b.transpose(0, 2);
  }
  backend_of(x).solve_triangular(systems);
}

/// Solves lower @ lower.mH @ x = b.
void substitute_twice(const Tensor& x, const Tensor& lower, const Tensor& b) {
  substitute(x, lower, b, /*upper=*/false, /*unitriangular=*/false);
  substitute(x, lower.mH(), x, /*upper=*/true, /*unitriangular=*/false);
}

Tensor as_lower(const Tensor& factor, bool upper) {
  return upper ? alias(factor).mH() : alias(factor);
}

void check_diagonal_has_no_zero(const Tensor& factor) {
  const Tensor diagonal = factor.diagonal(0, -2, -1);
  if (diagonal.all().item<bool>()) return;
  const auto [is_zero, place] = (diagonal == 0).max(-1);
  if (const std::optional<Failure> failure = first_failure(((place + 1) * is_zero).to(kInt))) {
    fail<linalg::LinAlgError>(
        "input is singular{}, where diagonal element {} is zero; expected a Cholesky factor",
        failure->place, failure->info);
  }
}

/// A matrix with the lower triangle of the inverse. From a column on, that depends only on the same
/// corner of the factor, so strips save up to two thirds of the arithmetic.
Tensor lower_part_of_inverse(const Tensor& lower) {
  const std::int64_t n = lower.size(-1);
  // Narrower strips would leave threads idle, or cost a GPU more in launches than they save.
  const std::int64_t width =
      std::max<std::int64_t>(lower.is_cpu() ? 64 * get_num_threads() : 2048, n / 8);
  Tensor inverse = eye(n, lower.options()).expand(lower.sizes()).clone(MemoryFormat::Contiguous);
  for (std::int64_t first = 0; first < n; first += width) {
    const Tensor strip = inverse.slice(-2, first).slice(-1, first, first + width);
    substitute_twice(strip, lower.slice(-2, first).slice(-1, first), strip);
  }
  return inverse;
}

}  // namespace

Tensor linalg_solve_triangular_composite(const Tensor& self, const Tensor& B, bool upper, bool left,
                                         bool unitriangular) {
  Tensor result = allocate(solution_spec({"input", self}, {"B", B}, left));
  if (!needs_kernel(result)) return result;
  // From the right, it is the transposed equation.
  const auto side = [&](const Tensor& matrices) { return left ? matrices : alias(matrices).mT(); };
  substitute(side(result), side(self), side(B), upper == left, unitriangular);
  return result;
}

std::tuple<Tensor, Tensor> triangular_solve_composite(const Tensor& self, const Tensor& A,
                                                      bool upper, bool transpose,
                                                      bool unitriangular) {
  DimVector shape = solution_spec({"A", A}, {"input", self}).sizes;
  shape.back() = A.size(-1);
  return {linalg::solve_triangular(transpose ? A.mT() : A, self, upper != transpose, /*left=*/true,
                                   unitriangular),
          A.expand(shape).clone(MemoryFormat::Contiguous)};
}

std::array<TensorSpec, 2> linalg_cholesky_ex_meta(const Tensor& self, bool upper,
                                                  bool check_errors) {
  check_square({"input", self});
  // The kernel makes a lower factor by columns. Transposed, that is the transpose's upper one.
  TensorSpec factor = matrices_spec(self.sizes(), self, /*by_columns=*/!upper);
  factor.may_fail = check_errors;
  return {factor, info_spec(self)};
}

void linalg_cholesky_ex_kernel(const Tensor& L, const Tensor& info, const Tensor& self, bool upper,
                               bool check_errors) {
  if (self.numel() == 0) {
    fill_elements(info, 0);
    return;
  }
  const auto lower = [&](const Tensor& matrices) {
    const Tensor batch = as_one_batch(matrices, info.sizes());
    return upper ? batch.mT() : batch;
  };
  const bool may_have_failed = backend_of(self).factor_cholesky(
      {lower(L), alias(info).view({info.numel()}), lower(self), check_errors});
  if (!check_errors || !may_have_failed) return;
  if (const std::optional<Failure> failure = first_failure(info)) {
    fail<linalg::LinAlgError>(
        "input is not positive-definite{}, where the leading minor of order {} is not positive; "
        "expected a positive-definite matrix",
        failure->place, failure->info);
  }
}

Tensor linalg_cholesky_composite(const Tensor& self, bool upper) {
  return std::get<0>(linalg::cholesky_ex(self, upper, /*check_errors=*/true));
}

Tensor cholesky_composite(const Tensor& self, bool upper) { return linalg::cholesky(self, upper); }

TensorSpec cholesky_solve_meta(const Tensor& self, const Tensor& input2, bool /*upper*/) {
  return converting(solution_spec({"input2", input2}, {"input", self}));
}

void cholesky_solve_kernel(const Tensor& out, const Tensor& self, const Tensor& input2,
                           bool upper) {
  substitute_twice(out, as_lower(input2, upper), self);
}

Tensor cholesky_inverse_composite(const Tensor& self, bool upper) {
  check_square({"input", self});
  if (!needs_kernel(self)) return empty(self.sizes(), self.options());
  const Tensor part = lower_part_of_inverse(as_lower(self, upper));
  const Tensor positions = arange(self.size(-1), self.options().dtype(kInt));
  Tensor inverse = where(positions.unsqueeze(-1) >= positions, part, part.mH());
  if (inverse.is_complex()) inverse.diagonal(0, -2, -1).imag().zero_();
  check_diagonal_has_no_zero(self);
  return inverse;
}

}  // namespace rushlight::ops
