// LU factors and inverses.

#include "ops/lu.h"

#include <algorithm>
#include <limits>

#include "core/backend.h"
#include "core/fail.h"
#include "generated/lu_parts.h"
#include "ops/matrix_batches.h"
#include "ops/matrix_checks.h"
#include "ops/operands.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {
namespace {

DimVector pivots_shape(const Tensor& A) {
  DimVector shape = leading_sizes(A, 2);
  shape.push_back(std::min(A.size(-2), A.size(-1)));
  return shape;
}

template <class ShapeMismatch>
void check_pivots(Named pivots, Named factors) {
  check_dtype(pivots.name, pivots.tensor.dtype(), {kInt});
  check_same_device(pivots, factors);
  const DimVector shape = pivots_shape(factors.tensor);
  if (pivots.tensor.sizes() != IntArrayRef(shape)) {
    fail<ShapeMismatch>("{} has shape {}; expected {} to match {}, which has shape {}", pivots.name,
                        pivots.tensor.sizes(), shape, factors.name, factors.tensor.sizes());
  }
}

Tensor permutation_matrices(const Tensor& LU, const Tensor& pivots) {
  const std::int64_t rows = LU.size(-2);
  const Tensor order = _row_order(pivots, rows, /*inverse=*/false);
  return arange(rows, order.options()).unsqueeze(-1).eq(order.unsqueeze(-2)).to(LU.dtype());
}

}  // namespace

void eliminate(const LuPlan& plan, const Tensor& info, const char* expected) {
  if (!backend_of(plan.a).factor_lu(plan) || !plan.checked) return;
  if (const auto failure = first_failure(info)) {
    fail<linalg::LinAlgError>("A is singular{}, where pivot {} is zero; expected {}",
                              failure->place, failure->info, expected);
  }
}

std::array<TensorSpec, 3> linalg_lu_factor_ex_meta(const Tensor& A, bool /*pivot*/,
                                                   bool /*check_errors*/) {
  check_matrices({"A", A});
  if (std::max(A.size(-2), A.size(-1)) > std::numeric_limits<int>::max()) {
    fail<ShapeError>("A has shape {}; expected fewer than 2^31 rows and columns", A.sizes());
  }
  return {matrices_spec(A.sizes(), A, /*by_columns=*/true),
          TensorSpec(pivots_shape(A), kInt, A.device()), info_spec(A)};
}

void linalg_lu_factor_ex_kernel(const Tensor& LU, const Tensor& pivots, const Tensor& info,
                                const Tensor& A, bool pivot, bool check_errors) {
  if (A.numel() == 0) return fill_elements(info, 0);
  eliminate({.goal = LuGoal::Factors,
             .a = as_one_batch(A),
             .info = with_flat_batch(info, 0),
             .factors = with_flat_batch(LU, 2),
             .pivots = with_flat_batch(pivots, 1),
             .pivoting = pivot,
             .checked = check_errors},
            info, pivot ? "a matrix of full rank" : "a matrix that needs no pivoting");
}

std::tuple<Tensor, Tensor> linalg_lu_factor_composite(const Tensor& A, bool pivot) {
  const auto [LU, pivots, info] = linalg::lu_factor_ex(A, pivot, /*check_errors=*/true);
  return {LU, pivots};
}

std::tuple<Tensor, Tensor, Tensor> linalg_lu_composite(const Tensor& A, bool pivot) {
  const auto [LU, pivots, info] = linalg::lu_factor_ex(A, pivot);
  return lu_unpack(LU, pivots, /*unpack_data=*/true, /*unpack_pivots=*/pivot);
}

std::tuple<Tensor, Tensor, Tensor> lu_unpack_composite(const Tensor& LU_data,
                                                       const Tensor& LU_pivots, bool unpack_data,
                                                       bool unpack_pivots) {
  check_min_rank({"LU_data", LU_data}, 2);
  if (unpack_pivots) check_pivots<ValueError>({"LU_pivots", LU_pivots}, {"LU_data", LU_data});
  const auto nothing = [&] { return empty({0}, LU_data.options()); };
  const Tensor P = unpack_pivots ? permutation_matrices(LU_data, LU_pivots) : nothing();
  if (!unpack_data) return {P, nothing(), nothing()};
  const std::int64_t steps = std::min(LU_data.size(-2), LU_data.size(-1));
  Tensor L = LU_data.narrow(-1, 0, steps).tril(-1);
  L.diagonal(0, -2, -1).fill_(1);
  return {P, L, LU_data.narrow(-2, 0, steps).triu()};
}

TensorSpec row_order_meta(const Tensor& pivots, std::int64_t rows, bool /*inverse*/) {
  check_min_rank({"pivots", pivots}, 1);
  check_dtype("pivots", pivots.dtype(), {kInt});
  if (pivots.size(-1) > rows) {
    fail<ShapeError>("pivots has shape {}; expected at most {} steps", pivots.sizes(), rows);
  }
  DimVector shape = pivots.sizes();
  shape.back() = rows;
  return {shape, kLong, pivots.device()};
}

void row_order_kernel(const Tensor& out, const Tensor& pivots, std::int64_t /*rows*/,
                      bool inverse) {
  const Tensor order = with_flat_batch(out, 1);
  backend_of(out).order_rows(
      {.order = order,
       .pivots = plain_contiguous(pivots).view({order.size(0), pivots.size(-1)}),
       .inverse = inverse,
       .complain = [](Fault fault) {
         fail("a pivot is {}; expected a row from 1 to {}, as linalg.lu_factor gives", fault.value,
              fault.limit);
       }});
}

Tensor linalg_lu_solve_composite(const Tensor& LU, const Tensor& pivots, const Tensor& B, bool left,
                                 bool adjoint) {
  const DimVector shape = solution_spec({"LU", LU}, {"B", B}, left).sizes;
  check_pivots<ShapeError>({"pivots", pivots}, {"LU", LU});

  const bool permutes_first = left != adjoint;
  const Tensor order = _row_order(pivots, LU.size(-1), !permutes_first).unsqueeze(left ? -1 : -2);
  const auto permute = [&](const Tensor& X) {
    return X.gather(left ? -2 : -1, order.expand(shape));
  };
  const Tensor factors = adjoint ? LU.mH() : LU;
  const auto solve = [&](bool with_L, const Tensor& X) {
    return linalg::solve_triangular(factors, X, /*upper=*/with_L == adjoint, left, with_L);
  };
  Tensor X = permutes_first ? permute(B.expand(shape)) : B;
  X = solve(permutes_first, X);
  X = solve(!permutes_first, X);
  return permutes_first ? X : permute(X);
}

Tensor lu_solve_composite(const Tensor& self, const Tensor& LU_data, const Tensor& LU_pivots) {
  return linalg::lu_solve(LU_data, LU_pivots, self);
}

std::array<TensorSpec, 2> linalg_inv_ex_meta(const Tensor& A, bool /*check_errors*/) {
  check_square({"A", A});
  return {matrices_spec(A.sizes(), A, /*by_columns=*/true), info_spec(A)};
}

void linalg_inv_ex_kernel(const Tensor& inverse, const Tensor& info, const Tensor& A,
                          bool check_errors) {
  if (A.numel() == 0) return fill_elements(info, 0);
  eliminate({.goal = LuGoal::Inverse,
             .a = as_one_batch(A),
             .info = with_flat_batch(info, 0),
             .x = with_flat_batch(inverse, 2),
             .checked = check_errors},
            info);
}

Tensor linalg_inv_composite(const Tensor& A) {
  return std::get<0>(linalg::inv_ex(A, /*check_errors=*/true));
}

Tensor inverse_composite(const Tensor& self) { return linalg::inv(self); }

}  // namespace rushlight::ops
