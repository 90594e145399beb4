#include "core/plans/least_squares.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <string>

#include "core/fail.h"
#include "generated/least_squares_parts.h"
#include "ops/deferred.h"
#include "ops/matrix_batches.h"
#include "ops/matrix_checks.h"
#include "ops/operands.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

using Driver = LeastSquaresPlan::Driver;

double longer_side(const Tensor& A) {
  return static_cast<double>(std::max(A.size(-2), A.size(-1)));
}

Tensor with_batch(const Tensor& matrices, IntArrayRef batch) {
  return matrices.expand(joined(batch, {matrices.size(-2), matrices.size(-1)}));
}

/// The first member for which `flags` is not zero. A `meta` tensor has none.
std::optional<Failure> first_flagged(const Tensor& flags) {
  return flags.is_meta() ? std::nullopt : first_failure(flags.to(kInt));
}

/// Whether the columns behind a square R, each scaled to length one, are dependent but for what
/// rounding explains. A matrix that is not finite is left to give NaN.
Tensor lacks_full_rank(const Tensor& R, double rows) {
  const std::int64_t n = R.size(-1);
  if (n == 0) return zeros(leading_sizes(R, 2), R.options().dtype(kBool));
  const double epsilon = epsilon_of(R.dtype());
  const Tensor lengths = linalg::vector_norm(R, 2, -2, true);
  const Tensor scaled = R / lengths;
  // The diagonal shows a column that repeats others. If its entries are alike, so are their
  // rounding errors, which then add up.
  constexpr double kMostRounding = 5e-5;
  const Tensor least = linalg::vector_norm(scaled.diagonal(0, -2, -1), -INFINITY, -1);
  const Tensor stands_apart = least > std::min((4 + rows / 4) * epsilon, kMostRounding);
  // It can hide another dependence, which shows in the growth of a solution.
  const Tensor solution = linalg::solve_triangular(scaled, ones({n, 1}, R.options()), true);
  const double rounding = (2 + 2 * std::sqrt(rows / static_cast<double>(n))) * epsilon;
  const Tensor stays_small = linalg::vector_norm(solution, 2, {-2, -1}) < 1 / rounding;
  return (stands_apart & stays_small).logical_not() & lengths.amax({-2, -1}).isfinite();
}

/// By QR. Members without full rank are refused, or else go through the pseudo-inverse.
Tensor solve_on_device(const Tensor& A, const Tensor& B, double rcond, bool needs_full_rank) {
  const auto [X, deficient] = _lstsq_of_full_rank(A, B);
  const std::optional<Failure> failure = first_flagged(deficient);
  if (!failure) return X;
  if (needs_full_rank) {
    fail<linalg::LinAlgError>(
        "input lacks full rank{}, as far as {} can tell; expected full rank, or another driver "
        "than 'gels'",
        failure->place, A.dtype());
  }
  // Each way gets a harmless matrix in place of the other's, so that no NaN reaches the gradient.
  const Tensor mask = deficient.unsqueeze(-1).unsqueeze(-1);
  const Tensor regular = where(mask, eye(A.size(-2), A.size(-1), A.options()), A);
  return where(mask, linalg::pinv(where(mask, A, 0), rcond).matmul(B),
               std::get<0>(_lstsq_of_full_rank(regular, B)));
}

void solve_on_host(const Tensor& X, const Tensor& rank, const Tensor& values, const Tensor& A,
                   const Tensor& B, double rcond, std::string_view driver) {
  const IntArrayRef batch = rank.sizes();
  if (B.numel() == 0) {
    // LAPACK finds no rank without a right-hand side.
    const auto column = [&](int dim) {
      return zeros(joined(batch, {A.size(dim), 1}), A.options());
    };
    return solve_on_host(column(-1), rank, values, A, column(-2), rcond, driver);
  }
  if (const auto failure = first_flagged(A.isfinite().all({-2, -1}).logical_not())) {
    fail<linalg::LinAlgError>("input is not finite{}; expected a matrix that has a rank",
                              failure->place);
  }
  const Tensor info = empty(batch, A.options().dtype(kInt));
  const Driver by_svd = driver == "gelsd" ? Driver::Gelsd : Driver::Gelss;
  host::least_squares({.x = as_one_batch(X, batch),
                       .rank = rank,
                       .singular_values = values.view({rank.numel(), -1}),
                       .info = info,
                       .a = as_one_batch(A, batch),
                       .b = as_one_batch(B, batch),
                       .rcond = rcond,
                       .driver = driver == "gelsy" ? Driver::Gelsy : by_svd});
  if (const std::optional<Failure> failure = first_failure(info)) {
    fail<linalg::LinAlgError>("the singular values did not converge{}", failure->place);
  }
}

std::string driver_name(std::optional<std::string_view> driver, const Tensor& A) {
  std::string name(driver.value_or(A.is_cpu() || A.is_meta() ? "gelsy" : "gels"));
  for (char& letter : name)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (name != "gels" && name != "gelsy" && name != "gelsd" && name != "gelss") {
    fail("driver is '{}'; expected 'gels', 'gelsy', 'gelsd' or 'gelss'", *driver);
  }
  return name;
}

/// `b` as matrices with the whole batch.
Tensor right_sides(const Tensor& A, const Tensor& b) {
  if (b.dim() != A.dim() && b.dim() != A.dim() - 1) {
    fail<ShapeError>("b has shape {}; expected {} dimensions as input has, or one less for vectors",
                     b.sizes(), A.dim());
  }
  const Tensor sides = b.dim() < A.dim() ? b.unsqueeze(-1) : b;
  if (sides.size(-2) != A.size(-2)) {
    fail<ShapeError>("b has shape {}; expected {} rows to match input, which has shape {}",
                     b.sizes(), A.size(-2), A.sizes());
  }
  return with_batch(sides, common_shape({"input", A}, {"b", sides}, 2));
}

/// What is known of each matrix of a broadcast batch, for the matrices that there really are.
Tensor unbroadcast(Tensor facts, const Tensor& A) {
  for (std::int64_t dim = 0; dim < A.dim() - 2; ++dim) {
    if (facts.size(dim) > A.size(dim)) facts = facts.narrow(dim, 0, 1);
  }
  return facts.contiguous();
}

Tensor squared_residuals(const Tensor& A, const Tensor& X, const Tensor& B) {
  const Tensor residuals = A.matmul(X) - B;
  return real(residuals * residuals.conj()).sum(-2);
}

/// A tolerance in a shape that broadcasts with singular values.
Tensor beside_values(const char* name, const Operand& tolerance) {
  const Tensor given = tolerance.is_tensor()
                           ? tolerance.tensor()
                           : scalar_tensor(tolerance.scalar(),
                                           TensorOptions(tolerance.scalar().type()).device(kCPU));
  if (given.is_complex()) fail<DTypeError>("{} is complex; expected a real tolerance", name);
  return given.dim() == 0 ? given : given.unsqueeze(-1);
}

/// Singular values up to the result count as zero. It has their shape, with 1 for the last size.
Tensor rank_threshold(const Tensor& A, const Tensor& values, const std::optional<Operand>& atol,
                      const std::optional<Operand>& rtol) {
  const Tensor largest = values.size(-1) > 0 ? values.amax(-1, true) : values.sum(-1, true);
  Tensor relative = rtol ? largest * beside_values("rtol", *rtol)
                         : largest * (epsilon_of(A.dtype()) * longer_side(A));
  if (!atol) return relative;
  const Tensor absolute = beside_values("atol", *atol);
  return rtol ? maximum(relative, absolute) : where(absolute > 0, absolute, relative);
}

}  // namespace

std::tuple<Tensor, Tensor> lstsq_of_full_rank_composite(const Tensor& self, const Tensor& b) {
  const bool tall = self.size(-2) >= self.size(-1);
  const auto [factors, tau] = geqrf(tall ? self : self.mH());
  const std::int64_t k = tau.size(-1);
  const Tensor R = factors.narrow(-2, 0, k).triu();
  const auto times_q = [&, reflectors = factors, taus = tau](const Tensor& c, bool adjoint) {
    const IntArrayRef batch = leading_sizes(b, 2);
    return ormqr(with_batch(reflectors, batch), taus.expand(joined(batch, k)), c, true, adjoint);
  };
  const Tensor deficient = lacks_full_rank(R, longer_side(self));
  if (tall) {
    return {linalg::solve_triangular(R, times_q(b, true).narrow(-2, 0, k), /*upper=*/true),
            deficient};
  }
  const Tensor turned = linalg::solve_triangular(R.mH(), b, /*upper=*/false);
  return {times_q(constant_pad_nd(turned, {0, 0, 0, self.size(-1) - k}), false), deficient};
}

std::tuple<Tensor, Tensor, Tensor> lstsq_of_any_rank_composite(const Tensor& self, const Tensor& b,
                                                               double rcond,
                                                               std::string_view driver) {
  const IntArrayRef batch = leading_sizes(self, 2);
  const std::int64_t n = self.size(-1);
  const TensorOptions options = self.options().device(self.is_meta() ? self.device() : kCPU);
  const Tensor X = zeros(joined(batch, {b.size(-1), n}), options).mT();
  const Tensor rank = zeros(batch, options.dtype(kLong));
  const Tensor values =
      zeros(joined(batch, std::min(self.size(-2), n)), options.dtype(to_real(self.dtype())));
  if (needs_kernel(self)) solve_on_host(X, rank, values, self.to(kCPU), b.to(kCPU), rcond, driver);
  return {X.to(self.device()), rank.to(self.device()), values.to(self.device())};
}

std::tuple<Tensor, Tensor, Tensor, Tensor> linalg_lstsq_composite(
    const Tensor& self, const Tensor& b, std::optional<double> rcond,
    std::optional<std::string_view> driver) {
  check_matrices({"input", self});
  check_same_dtype_and_device({"b", b}, {"input", self});
  const std::string name = driver_name(driver, self);
  if (rcond && std::isnan(*rcond)) fail("rcond is nan; expected a number");
  const Tensor B = right_sides(self, b);
  const auto none = [&](ScalarType dtype) { return empty({0}, self.options().dtype(dtype)); };
  const ScalarType real_dtype = to_real(self.dtype());
  Tensor X;
  Tensor rank = none(kLong);
  Tensor values = none(real_dtype);
  bool has_residuals = self.size(-2) > self.size(-1) && name != "gelsy";
  // For a negative one, gelsy keeps everything and the others take LAPACK's epsilon.
  double cutoff = rcond.value_or(epsilon_of(self.dtype()) * longer_side(self));
  if (cutoff < 0) cutoff = name == "gelsy" ? 0 : epsilon_of(self.dtype()) / 2;
  if (name == "gels") {
    X = solve_on_device(self, B, cutoff, /*needs_full_rank=*/driver.has_value());
  } else {
    const auto [solution, ranks, all_values] =
        _lstsq_of_any_rank(with_batch(self, leading_sizes(B, 2)), B, cutoff, name);
    X = solution;
    rank = unbroadcast(ranks, self);
    if (name != "gelsy") values = unbroadcast(all_values.detach(), self);
    has_residuals = has_residuals && !first_flagged(rank < self.size(-1));
  }
  return {b.dim() < self.dim() ? X.squeeze(-1) : X,
          has_residuals ? squared_residuals(self, X, B) : none(real_dtype), rank, values};
}

Tensor linalg_pinv_composite(const Tensor& self, const std::optional<Operand>& atol,
                             const std::optional<Operand>& rtol, bool hermitian) {
  (hermitian ? check_square : check_matrices)({"input", self});
  const auto inverse = [&](const Tensor& V, const Tensor& values, const Tensor& U) {
    const Tensor sizes = hermitian ? values.abs() : values;
    // NaN is kept, and so shows in the result.
    const Tensor kept = where(sizes <= rank_threshold(self, sizes, atol, rtol), INFINITY, values);
    return (V / kept.unsqueeze(-2)).matmul(U.mH());
  };
  if (hermitian) {
    const auto [values, vectors] = linalg::eigh(self);
    return inverse(vectors, values, vectors);
  }
  const auto [U, values, Vh] = linalg::svd(self, /*full_matrices=*/false);
  return inverse(Vh.mH(), values, U);
}

Tensor linalg_pinv_rcond_tensor_composite(const Tensor& self, const Tensor& rcond, bool hermitian) {
  return linalg::pinv(self, std::nullopt, rcond, hermitian);
}

Tensor linalg_pinv_rcond_composite(const Tensor& self, double rcond, bool hermitian) {
  return linalg::pinv(self, std::nullopt, rcond, hermitian);
}

Tensor pinverse_composite(const Tensor& self, double rcond) { return linalg::pinv(self, rcond); }

Tensor linalg_matrix_rank_composite(const Tensor& self, const std::optional<Operand>& atol,
                                    const std::optional<Operand>& rtol, bool hermitian) {
  (hermitian ? check_square : check_matrices)({"input", self});
  const Tensor values = hermitian ? linalg::eigvalsh(self).abs() : linalg::svdvals(self);
  fail_if_any(values.isnan(), [](Fault) {
    fail<linalg::LinAlgError>("input is not finite; expected matrices that have a rank");
  });
  return (values > rank_threshold(self, values, atol, rtol)).sum(-1);
}

Tensor linalg_matrix_rank_tol_tensor_composite(const Tensor& self, const Tensor& tol,
                                               bool hermitian) {
  return linalg::matrix_rank(self, tol, 0.0, hermitian);
}

Tensor linalg_matrix_rank_tol_composite(const Tensor& self, double tol, bool hermitian) {
  return linalg::matrix_rank(self, tol, 0.0, hermitian);
}

}  // namespace rushlight::ops
