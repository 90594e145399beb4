#include <algorithm>
#include <limits>
#include <vector>

#include "core/fail.h"
#include "generated/matrix_powers_parts.h"
#include "ops/checks.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

void check_chain(TensorList matrices) {
  for (std::size_t i = 0; i < matrices.size(); ++i) {
    const std::string name = text("tensor {}", i);
    check_rank({name.c_str(), matrices[i]}, 2);
    check_same_dtype_and_device({name.c_str(), matrices[i]}, {"tensor 0", matrices[0]});
    if (i > 0 && matrices[i].size(0) != matrices[i - 1].size(1)) {
      fail<ShapeError>("{} has {} rows; expected {}, one per column of the tensor before it", name,
                       matrices[i].size(0), matrices[i - 1].size(1));
    }
  }
}

/// Unlike `check_square`, for any dtype.
void check_has_powers(const Tensor& matrices) {
  check_min_rank({"input", matrices}, 2);
  if (matrices.size(-1) != matrices.size(-2))
    fail<ShapeError>("input has shape {}; expected square matrices", matrices.sizes());
}

/// For each of [batch, n, n], a bound on how fast its powers grow. A norm would do, but is far too
/// large for a matrix that is nearly triangular, and each halving loses a bit. The fourth and fifth
/// powers bound all from the twelfth on (Al-Mohy and Higham, "A new scaling and squaring algorithm
/// for the matrix exponential", 2009). They are those of the magnitudes, which cannot cancel and
/// whose column sums take only products with a vector.
Tensor growth_of_powers(const Tensor& magnitudes) {
  std::vector<Tensor> sums = {magnitudes.sum(1, /*keepdim=*/true)};
  while (sums.size() < 5) sums.push_back(sums.back().bmm(magnitudes));
  const auto norm = [&](int power) { return sums[power - 1].amax(2, /*keepdim=*/true); };
  // The powers may overflow.
  return fmin(norm(1), maximum(norm(4).pow(0.25), norm(5).pow(0.2)));
}

/// How often to halve each of [batch, n, n] for its growth to be at most 1, as [batch, 1, 1]. It is
/// NaN for a member that is not finite.
Tensor count_halvings(const Tensor& matrices) {
  const Tensor magnitudes = matrices.detach().abs();
  // Beyond this the factor would not be a normal number.
  const int most = 1 - (magnitudes.dtype() == kFloat ? std::numeric_limits<float>::min_exponent
                                                     : std::numeric_limits<double>::min_exponent);
  const Tensor halvings = growth_of_powers(magnitudes).log2().ceil().clamp(0, most);
  return where(magnitudes.amax({1, 2}, /*keepdim=*/true).isfinite(), halvings,
               std::numeric_limits<double>::quiet_NaN());
}

/// exp(x) - identity by Taylor's series, as far as a growth of 1 needs, with Horner's rule in the
/// cube (Paterson and Stockmeyer, 1973).
Tensor exponential_series(const Tensor& x, const Tensor& identity) {
  const int degree = to_real(x.dtype()) == kFloat ? 12 : 18;
  const Tensor square = x.bmm(x);
  const Tensor cube = square.bmm(x);
  // The series from the term `first` on, over that term.
  Tensor sum;
  for (int first = degree - 3; first > 0; first -= 3) {
    const double linear = 1.0 / (first + 1);
    const double quadratic = linear / (first + 2);
    const double cubic = quadratic / (first + 3);
    Tensor terms = identity.add(x, linear);
    terms.add_(square, quadratic);
    sum = sum.defined() ? terms.baddbmm_(cube, sum, 1, cubic) : terms.add_(cube, cubic);
  }
  return x.add(square, 0.5).baddbmm_(cube, sum, 1, 1.0 / 6);
}

/// By scaling and squaring, each member of [batch, n, n] only as often as it needs itself.
Tensor exponential(const Tensor& matrices) {
  const Tensor halvings = count_halvings(matrices);
  const Tensor identity = eye(matrices.size(-1), matrices.options());
  Tensor result = exponential_series(matrices * (-halvings).exp2(), identity);
  if (result.is_meta()) return result;
  const auto [least, most] = halvings.nan_to_num().aminmax();
  const std::vector<int> range = stack({least, most}).to(kInt).to_vector<int>();
  const auto keep_where_due = [&](int done, const Tensor& squared) {
    result = done < range[0] ? squared : where(halvings > done, squared, result);
  };
  // Adding the identity rounds, and each later squaring doubles that error. Left out for longer
  // than this, it would cancel against a result that decays.
  const int without_identity = std::min(range[1], 2);
  for (int done = 0; done < without_identity; ++done)
    keep_where_due(done, result.baddbmm(result, result, /*beta=*/2));
  result = result + identity;
  for (int done = without_identity; done < range[1]; ++done)
    keep_where_due(done, result.bmm(result));
  return result;
}

}  // namespace

Tensor linalg_multi_dot_composite(TensorList tensors) {
  if (tensors.size() < 2) fail("got {} tensors; expected at least 2", tensors.size());
  std::vector<Tensor> matrices(tensors.begin(), tensors.end());
  const bool from_vector = matrices.front().dim() == 1;
  const bool to_vector = matrices.back().dim() == 1;
  if (from_vector) matrices.front() = matrices.front().unsqueeze(0);
  if (to_vector) matrices.back() = matrices.back().unsqueeze(1);
  check_chain(matrices);
  Tensor product = chain_matmul(matrices);
  if (to_vector) product = product.squeeze(1);
  return from_vector ? product.squeeze(0) : product;
}

Tensor matrix_power_composite(const Tensor& self, std::int64_t n) {
  check_has_powers(self);
  if (n == 0 || n == 1) {
    // A copy keeps even the identity in the graph.
    Tensor result = self.clone(MemoryFormat::Contiguous);
    if (n == 0) result.copy_(eye(self.size(-1), self.options()));
    return result;
  }
  Tensor square = n < 0 ? linalg::inv(self) : self;
  Tensor result;
  const auto bits = static_cast<std::uint64_t>(n);
  for (std::uint64_t rest = n < 0 ? 0 - bits : bits; rest != 0; rest /= 2) {
    if (rest % 2 != 0) result = result.defined() ? result.matmul(square) : square;
    if (rest > 1) square = square.matmul(square);
  }
  return result;
}

Tensor matrix_exp_composite(const Tensor& self) {
  check_has_powers(self);
  check_dtype("input", self.dtype(), kInexactDTypes);
  const std::int64_t n = self.size(-1);
  if (self.numel() == 0 || n == 1) return self.exp();
  const Tensor matrices = self.contiguous().view({-1, n, n}).to(compute_dtype(self.dtype()));
  return exponential(matrices).view(self.sizes()).to(self.dtype());
}

}  // namespace rushlight::ops
