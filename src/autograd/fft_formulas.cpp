#include "autograd/fft_formulas.h"

#include "core/small_vector.h"
#include "rushlight/operators.h"

namespace rushlight::autograd {
namespace {

/// Multiplies the frequencies that also stand for their mirror images: all but zero and, of an even
/// `length`, the highest.
Tensor weigh_mirrored(const Tensor& half, std::int64_t dim, std::int64_t length, double weight) {
  DimVector shape(half.dim() - dim, 1);
  shape[0] = half.size(dim);
  const Tensor weights = ones(shape, half.options().dtype(to_real(half.dtype())));
  weights.slice(0, 1, (length + 1) / 2).fill_(weight);
  return half * weights;
}

}  // namespace

Tensor fft_to_half_backward(const Tensor& gradient, IntArrayRef shape, IntArrayRef dims,
                            bool inverse, double scale) {
  const std::int64_t length = shape[dims.back()];
  return _fft_from_half(weigh_mirrored(gradient, dims.back(), length, 0.5), dims, length, !inverse,
                        scale);
}

Tensor fft_from_half_backward(const Tensor& gradient, IntArrayRef dims, bool inverse,
                              double scale) {
  return weigh_mirrored(_fft_to_half(gradient, dims, !inverse, scale), dims.back(),
                        gradient.size(dims.back()), 2);
}

}  // namespace rushlight::autograd
