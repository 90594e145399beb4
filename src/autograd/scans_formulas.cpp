// The derivatives of the scans are linear recurrences, whose own derivative is one too. They divide
// by nothing, so zeros need no special case at any order.

#include "autograd/scans_formulas.h"

#include "autograd/reductions_formulas.h"
#include "rushlight/operators.h"

namespace rushlight::autograd {
namespace {

bool is_single_step(const Tensor& x, std::int64_t dim) { return x.dim() == 0 || x.size(dim) <= 1; }

/// Each element's predecessor in the direction of a scan, and zero for the first.
Tensor previous(const Tensor& x, std::int64_t dim, bool from_end) {
  Tensor shifted = zeros_like(x);
  if (is_single_step(x, dim)) return shifted;
  const std::int64_t count = x.size(dim) - 1;
  shifted.narrow(dim, from_end ? 0 : 1, count).copy_(x.narrow(dim, from_end ? 1 : 0, count));
  return shifted;
}

}  // namespace

Tensor cumprod_backward(const Tensor& gradient, const Tensor& x, std::int64_t dim) {
  if (is_single_step(x, dim)) return gradient;
  const Tensor terms = widened(gradient);
  const Tensor factors = x.conj().to(terms.dtype());
  const Tensor seed = zeros_like(terms);
  seed.select(dim, 0).fill_(1);
  // The slope is the product of what comes before times the weight of what comes after. Either may
  // be out of range by itself.
  const auto [before, before_exponent] =
      _recurrence(previous(factors, dim, false), seed, dim, false);
  const auto [after, after_exponent] = _recurrence(previous(factors, dim, true), terms, dim, true);
  return ldexp(before * after, before_exponent + after_exponent);
}

Tensor running_extreme_backward(const Tensor& gradient, const Tensor& indices, std::int64_t dim) {
  return zeros_like(gradient).scatter_add(dim, indices, gradient);
}

Tensor logcumsumexp_backward(const Tensor& gradient, const Tensor& x, const Tensor& result,
                             std::int64_t dim) {
  if (is_single_step(x, dim)) return gradient;
  // The slope of output k in input i is e^(x[i] - y[k]), which is taken apart at y[i].
  const Tensor y = widened(result).conj();
  const std::int64_t count = y.size(dim) - 1;
  const Tensor factors = zeros_like(y);
  const Tensor here = y.narrow(dim, 0, count);
  const Tensor next = y.narrow(dim, 1, count);
  // The NaN of two infinite outputs would spread to the finite inputs before them.
  const Tensor gap = (here - next).masked_fill(here.isinf() & (here == next), 0);
  factors.narrow(dim, 0, count).copy_(gap.exp());
  const auto [after, exponent] = _recurrence(factors, widened(gradient), dim, true);
  return ldexp((x.conj() - y).exp() * after, exponent);
}

std::tuple<Tensor, Tensor> recurrence_backward(const Tensor& gradient, const Tensor& factors,
                                               const Tensor& fraction, const Tensor& exponent,
                                               std::int64_t dim, bool from_end) {
  const auto [adjoint, adjoint_exponent] = _recurrence(previous(factors.conj(), dim, !from_end),
                                                       ldexp(gradient, -exponent), dim, !from_end);
  return {ldexp(adjoint * previous(fraction.conj(), dim, from_end),
                adjoint_exponent + previous(exponent, dim, from_end)),
          ldexp(adjoint, adjoint_exponent)};
}

}  // namespace rushlight::autograd
