#pragma once

#include <optional>
#include <tuple>
#include <vector>

#include "core/dtypes.h"
#include "core/fail.h"
#include "core/small_vector.h"
#include "rushlight/autograd.h"
#include "rushlight/operators.h"

namespace rushlight::autograd {

/// `gradient` is that of each line's loss, or one for all.
inline Tensor nll_loss_backward(const Tensor& gradient, const Tensor& scores, const Tensor& target,
                                OptionalRef<Tensor> weight, const Tensor& normalizers,
                                std::int64_t ignore_index, double smoothing, bool normalizes) {
  if (!GradMode::is_enabled() || scores.numel() == 0) {
    return _nll_loss_backward(gradient, scores, target, weight, normalizers, ignore_index,
                              smoothing, normalizes);
  }
  // The same from operators, which can be differentiated again.
  const std::int64_t classes = scores.size(1);
  DimVector along_classes(scores.dim() - 1, 1);
  along_classes[0] = classes;
  const Tensor is_label =
      target.unsqueeze(1) == arange(classes, target.options()).view(along_classes);
  Tensor shares =
      is_label.to(gradient.dtype()) * (1 - smoothing) + smoothing / static_cast<double>(classes);
  if (weight) shares = shares * weight->view(along_classes);
  Tensor slopes = where(target == ignore_index, 0, -gradient).unsqueeze(1) * shares;
  if (!normalizes) return slopes;
  return _log_softmax_backward(slopes, log_softmax(scores, 1, slopes.dtype()), 1);
}

/// The arguments of `linear`, and which of their gradients are wanted.
struct Projection {
  const Tensor& input;
  const Tensor& weight;
  OptionalRef<Tensor> bias;
  bool wants_input;
  bool wants_weight;
  bool wants_bias;
};

inline std::tuple<Tensor, Tensor, Tensor> chunked_cross_entropy_backward(
    const Tensor& gradient, const Projection& projection, const Tensor& target,
    OptionalRef<Tensor> weight, std::int64_t ignore_index, double smoothing,
    std::int64_t chunk_size) {
  const bool is_recorded = GradMode::is_enabled();
  const TensorOptions wide =
      projection.input.options().dtype(compute_dtype(projection.input.dtype()));
  const Tensor of_input = projection.wants_input ? empty_like(projection.input) : Tensor();
  const Tensor of_weight =
      projection.wants_weight ? zeros(projection.weight.sizes(), wide) : Tensor();
  const Tensor of_bias = projection.wants_bias ? zeros(projection.bias->sizes(), wide) : Tensor();

  for (std::int64_t first = 0; first < target.size(0); first += chunk_size) {
    const auto chunk = [&](const Tensor& rows) { return rows.slice(0, first, first + chunk_size); };
    const Tensor rows = chunk(projection.input);
    const Tensor scores = linear(rows, projection.weight, projection.bias);
    if (!is_recorded) scores.requires_grad_();
    const Tensor losses = [&] {
      const AutoGradMode recording(true);
      return cross_entropy_loss(scores, chunk(target), weight, /*reduction=*/0, ignore_index,
                                smoothing, gradient.dtype());
    }();
    const Tensor slopes = grad({losses}, {scores}, {chunk(gradient)}, is_recorded, is_recorded)[0];
    if (projection.wants_input) chunk(of_input).copy_(slopes.mm(projection.weight));
    if (projection.wants_bias) of_bias.add_(slopes.sum(0, false, of_bias.dtype()));
    if (!projection.wants_weight) continue;
    rows.dtype() == of_weight.dtype() ? of_weight.addmm_(slopes.t(), rows)
                                      : of_weight.add_(slopes.t().mm(rows));
  }
  return {of_input, of_weight, of_bias};
}

[[noreturn]] inline Tensor refuse_second_derivative_of_ctc() {
  fail<NotImplementedError>("ctc_loss has no second derivative");
}

}  // namespace rushlight::autograd
