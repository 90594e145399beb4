// After Giles, "An extended collection of matrix derivative results" (2008), and for complex
// singular vectors Wan and Zhang, "Automatic differentiation for complex valued SVD" (2019).

#include "autograd/spectral_formulas.h"

#include "rushlight/operators.h"

namespace rushlight::autograd {
namespace {

Tensor diagonal_of(const Tensor& matrices) { return matrices.diagonal(0, -2, -1); }

Tensor antihermitian_part(const Tensor& matrices) { return (matrices - matrices.mH()) * 0.5; }

/// Divides entry (i, j) of antihermitian matrices by values[j] - values[i]. The diagonal gets
/// zeros.
Tensor over_gaps(const Tensor& matrices, const Tensor& values) {
  const Tensor gaps = values.unsqueeze(-2) - values.unsqueeze(-1);
  diagonal_of(gaps).fill_(1);
  Tensor quotients = matrices / gaps;
  if (matrices.is_complex()) diagonal_of(quotients).zero_();
  return quotients;
}

/// The gradient of U^H A V, from those for turning each left and right vector towards each other.
Tensor of_core(const Tensor& left_turns, const Tensor& right_turns, const Tensor& S) {
  Tensor together = left_turns.defined() ? left_turns : right_turns;
  Tensor apart = left_turns.defined() ? left_turns : -right_turns;
  if (left_turns.defined() && right_turns.defined()) {
    together = left_turns + right_turns;
    apart = left_turns - right_turns;
  }
  // Partial fractions: the usual s_j^2 - s_i^2 would overflow, underflow and cancel.
  const Tensor sums = S.unsqueeze(-2) + S.unsqueeze(-1);
  if (!apart.is_complex()) diagonal_of(sums).fill_(1);
  return over_gaps(_free_of_phase(together), S) + apart / sums;
}

}  // namespace

Tensor eigh_backward(const Tensor& of_values, const Tensor& of_vectors, const Tensor& values,
                     const Tensor& vectors) {
  if (!of_vectors.defined()) {
    if (!of_values.defined()) return zeros_like(vectors);
    return (vectors * of_values.unsqueeze(-2)).matmul(vectors.mH());
  }
  const Tensor turns = antihermitian_part(vectors.mH().matmul(of_vectors));
  Tensor core = over_gaps(_free_of_phase(turns), values);
  if (of_values.defined()) core = core + of_values.diag_embed();
  return vectors.matmul(core).matmul(vectors.mH());
}

Tensor svd_backward(const Tensor& of_U, const Tensor& of_S, const Tensor& of_Vh, const Tensor& U,
                    const Tensor& S, const Tensor& Vh) {
  const std::int64_t k = S.size(-1);
  const auto reduced = [k](const Tensor& vectors) {
    return vectors.defined() && vectors.size(-1) > k ? vectors.narrow(-1, 0, k) : vectors;
  };
  const Tensor left = reduced(U);
  const Tensor right = reduced(Vh.mH());
  const Tensor of_left = reduced(of_U);
  const Tensor of_right = reduced(of_Vh.defined() ? of_Vh.mH() : of_Vh);
  if (!of_left.defined() && !of_right.defined()) {
    return (left * (of_S.defined() ? of_S : zeros_like(S)).unsqueeze(-2)).matmul(right.mH());
  }

  const auto overlaps = [](const Tensor& vectors, const Tensor& gradient) {
    return gradient.defined() ? vectors.mH().matmul(gradient) : gradient;
  };
  const auto turns = [](const Tensor& overlap) {
    return overlap.defined() ? antihermitian_part(overlap) : overlap;
  };
  const Tensor left_overlaps = overlaps(left, of_left);
  const Tensor right_overlaps = overlaps(right, of_right);
  Tensor core = of_core(turns(left_overlaps), turns(right_overlaps), S);
  if (of_S.defined()) core = core + of_S.diag_embed();

  // The longer vectors can also turn out of their span.
  const auto outside = [&](const Tensor& vectors, const Tensor& gradient, const Tensor& overlap) {
    return (gradient - vectors.matmul(overlap)) / S.unsqueeze(-2);
  };
  if (of_right.defined() && right.size(-2) > k) {
    return left.matmul((right.matmul(core.mH()) + outside(right, of_right, right_overlaps)).mH());
  }
  Tensor of_image = left.matmul(core);
  if (of_left.defined() && left.size(-2) > k) {
    of_image = of_image + outside(left, of_left, left_overlaps);
  }
  return of_image.matmul(right.mH());
}

}  // namespace rushlight::autograd
