#include "autograd/normalization_formulas.h"

#include "autograd/formulas.h"
#include "core/modes.h"
#include "core/norm_kind.h"
#include "core/shapes.h"

namespace rushlight::autograd {
namespace {

/// Any norm's input as [samples, groups, members of a group, positions]. Parameters belong to the
/// two in the middle, and statistics are taken over the last two, or for a batch the outer two.
DimVector grouped_shape(const Tensor& input, NormKind kind, std::int64_t count) {
  if (normalizes_rows(kind)) {
    const std::int64_t length = checked_numel(input.sizes().slice(input.dim() - count, count));
    return {input.numel() / length, 1, length, 1};
  }
  const std::int64_t groups = kind == NormKind::Group ? count : input.size(1);
  return {input.size(0), groups, input.size(1) / groups,
          input.numel() / input.size(0) / input.size(1)};
}

/// The saved statistics are results of the operator, so their own derivatives come back here.
std::tuple<Tensor, Tensor, Tensor> composed_backward(const NormGradients& gradients,
                                                     const SavedNorm& saved, WantedOfNorm wanted) {
  const auto kind = static_cast<NormKind>(saved.kind);
  const DimVector shape = grouped_shape(saved.input, kind, saved.count);
  const bool spans_batch = kind == NormKind::Batch || kind == NormKind::Running;
  const DimVector over_set = {spans_batch ? 0 : 2, 3};
  const auto per_set = [&](const Tensor& x) { return x.reshape({-1, shape[1], 1, 1}); };
  const auto grouped = [&](const Tensor& x) { return x.reshape(shape).to(saved.rstd.dtype()); };

  const Tensor rstd = per_set(saved.rstd);
  const Tensor standard = (grouped(saved.input) - per_set(saved.mean)) * rstd;
  const Tensor gradient = grouped(gradients.output);
  const Tensor for_weight = wanted.weight ? (gradient * standard).sum({0, 3}).flatten() : Tensor();
  const Tensor for_bias = wanted.bias ? gradient.sum({0, 3}).flatten() : Tensor();
  if (!wanted.input) return {Tensor(), for_weight, for_bias};

  Tensor slope =
      saved.weight ? gradient * saved.weight->reshape({shape[1], shape[2], 1}) : gradient;
  if (kind == NormKind::Running) {
    return {(slope * rstd).reshape(saved.input.sizes()), for_weight, for_bias};
  }
  Tensor plain = slope.sum(over_set, true) * rstd;
  Tensor products = (slope * standard).sum(over_set, true);
  if (gradients.mean.defined()) plain = plain - per_set(gradients.mean);
  if (gradients.rstd.defined()) products = products + per_set(gradients.rstd) * rstd;
  const std::int64_t size = saved.input.numel() / saved.rstd.numel();
  slope = (slope - standard * (products / size)) * rstd;
  if (kind != NormKind::RootMeanSquare) slope = slope - plain / size;
  return {slope.reshape(saved.input.sizes()), for_weight, for_bias};
}

}  // namespace

std::tuple<Tensor, Tensor, Tensor> standardize_backward(const NormGradients& gradients,
                                                        const SavedNorm& saved,
                                                        WantedOfNorm wanted) {
  const bool composes =
      thread_modes.grad_enabled || gradients.mean.defined() || gradients.rstd.defined();
  if (composes && saved.input.numel() > 0) return composed_backward(gradients, saved, wanted);
  return _standardize_backward(gradients.output, saved.input, saved.weight, saved.mean, saved.rstd,
                               saved.kind, saved.count, wanted.input, wanted.weight, wanted.bias);
}

}  // namespace rushlight::autograd
