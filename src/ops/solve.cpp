#include <utility>

#include "core/fail.h"
#include "generated/lu_parts.h"
#include "ops/lu.h"
#include "ops/matrix_batches.h"
#include "ops/matrix_checks.h"
#include "ops/operands.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {
namespace {

/// PyTorch's rule for whether B is a vector, or a batch of them, rather than matrices.
bool holds_vectors(const Tensor& A, const Tensor& B) {
  return B.dim() == 1 || B.sizes() == leading_sizes(A, 1);
}

/// One side of the equation as the matrices of A @ X = B; X @ A = B is that transposed.
Tensor as_columns(const Tensor& side, bool vectors, bool left) {
  if (vectors) return alias(side).unsqueeze(-1);
  return left ? alias(side) : alias(side).mT();
}

/// The dimensions of [batch..., n, k] with those along which A is broadcast moved to just before k:
/// all that share a matrix become its right-hand sides, so that it is factorised once.
DimVector order_by_matrix(const Tensor& a, const Tensor& x) {
  DimVector order;
  DimVector shared;
  for (std::int64_t dim = 0; dim < x.dim() - 2; ++dim) {
    const std::int64_t own = dim - (x.dim() - a.dim());
    (own < 0 || a.size(own) == 1 ? shared : order).push_back(dim);
  }
  order.push_back(x.dim() - 2);
  order.append(shared);
  order.push_back(x.dim() - 1);
  return order;
}

/// `x` is contiguous, and `b` broadcasts to it.
void solve_broadcast(const Tensor& x, const Tensor& info, const Tensor& a, const Tensor& b,
                     bool checked) {
  const std::int64_t count = info.numel();
  const std::int64_t n = a.size(-1);
  const std::int64_t k = x.numel() / (count * n);
  const auto run = [&](const Tensor& solutions, const Tensor& sides) {
    eliminate({.goal = LuGoal::Solution,
               .a = as_one_batch(a),
               .info = with_flat_batch(info, 0),
               .x = solutions,
               .b = sides.resolve_neg(),
               .checked = checked},
              info);
  };

  if (k == 0) {
    // There is nothing to solve for, but `info` still tells which matrices are singular.
    const Tensor sides = zeros({count, n, 1}, a.options());
    return run(empty_like(sides), sides);
  }
  if (k == x.size(-1))
    return run(x.view({count, n, k}), b.expand(x.sizes()).reshape({count, n, k}));

  const DimVector order = order_by_matrix(a, x);
  const Tensor destination = x.permute(order);
  const Tensor solutions = empty({count, n, k}, a.options());
  run(solutions, b.expand(x.sizes()).permute(order).reshape({count, n, k}));
  copy_elements(destination, solutions.view(destination.sizes()));
}

}  // namespace

std::array<TensorSpec, 2> linalg_solve_ex_meta(const Tensor& A, const Tensor& B, bool left,
                                               bool /*check_errors*/) {
  check_square({"A", A});
  check_min_rank({"B", B}, 1);
  check_same_dtype_and_device({"B", B}, {"A", A});

  const bool vectors = holds_vectors(A, B);
  if (vectors && !left) {
    fail<ShapeError>(
        "B has shape {}, which is read as vectors; expected matrices when left is false, as from "
        "unsqueeze(-2)",
        B.sizes());
  }
  const std::int64_t n = A.size(-1);
  if (B.size(left && !vectors ? -2 : -1) != n) {
    fail<ShapeError>("B has shape {}; expected {} {} to match A, which has shape {}", B.sizes(), n,
                     left ? "rows" : "columns", A.sizes());
  }
  const IntArrayRef b_batch = leading_sizes(B, vectors ? 1 : 2);
  DimVector shape = leading_sizes(A, 2);
  if (!broadcast_into(shape, b_batch)) {
    fail<ShapeError>(
        "B has shape {}; expected a batch that broadcasts with that of A, which has shape {}",
        B.sizes(), A.sizes());
  }
  shape.append(B.sizes().slice(b_batch.size()));

  // The kernel solves the transposed equation, whose solution is then contiguous.
  DimVector order;
  for (std::int64_t dim = std::ssize(shape) - 1; dim >= 0; --dim) order.push_back(dim);
  if (!left) std::swap(order[0], order[1]);
  return {converting({shape, dense_strides(shape, order), A.dtype(), A.device()}), info_spec(A)};
}

void linalg_solve_ex_kernel(const Tensor& result, const Tensor& info, const Tensor& A,
                            const Tensor& B, bool left, bool check_errors) {
  if (A.numel() == 0) {
    fill_elements(info, 0);
    return;
  }
  const bool vectors = holds_vectors(A, B);
  solve_broadcast(as_columns(result, vectors, left), info, as_columns(A, false, left),
                  as_columns(B, vectors, left), check_errors);
}

Tensor linalg_solve_composite(const Tensor& A, const Tensor& B, bool left) {
  return std::get<0>(linalg::solve_ex(A, B, left, /*check_errors=*/true));
}

}  // namespace rushlight::ops
