#include "core/plans/cross_entropy.h"

#include <algorithm>

#include "core/backend.h"
#include "core/tensor_impl.h"
#include "generated/class_losses_parts.h"
#include "ops/conversions.h"
#include "ops/deferred.h"
#include "ops/huge_sizes.h"
#include "ops/lines.h"
#include "ops/nn/losses.h"
#include "rushlight/autograd.h"

namespace rushlight::ops {
namespace {

/// Fewer lines than this side by side would leave most lanes idle.
constexpr std::int64_t kFewestStridedLines = 8;

std::int64_t class_dim(const Tensor& scores) { return scores.dim() == 1 ? 0 : 1; }

void check_scores(const Tensor& scores, const Tensor& target, OptionalRef<Tensor> weight,
                  std::int64_t reduction) {
  check_reduction(reduction);
  check_dtype("input", scores.dtype(), kFloatingDTypes);
  check_min_rank({"input", scores}, 1);
  check_same_device({"target", target}, {"input", scores});
  if (!weight) return;
  check_same_device({"weight", *weight}, {"input", scores});
  const std::int64_t classes = scores.size(class_dim(scores));
  if (weight->sizes() != IntArrayRef{classes}) {
    fail<ShapeError>("weight has shape {}; expected [{}], one for each class", weight->sizes(),
                     classes);
  }
}

/// Gives the shape of the losses.
DimVector check_labels(const Tensor& scores, const Tensor& target, OptionalRef<Tensor> weight) {
  DimVector shape;
  for (std::int64_t dim = 0; dim < scores.dim(); ++dim) {
    if (dim != class_dim(scores)) shape.push_back(scores.size(dim));
  }
  const bool is_sole = shape.empty() && target.sizes() == IntArrayRef{1};
  if (target.sizes() != IntArrayRef(shape) && !is_sole) {
    constexpr const char* kMessage =
        "target has shape {}; expected {} for labels, since input has shape {}";
    const bool is_other_batch =
        target.dim() > 0 && target.size(0) != (shape.empty() ? 1 : shape[0]);
    if (is_other_batch) fail<ValueError>(kMessage, target.sizes(), shape, scores.sizes());
    fail<ShapeError>(kMessage, target.sizes(), shape, scores.sizes());
  }
  check_dtype("target", target.dtype(), {kLong, kUInt8});
  if (weight)
    check_dtype("weight", weight->dtype(), {scores.dtype(), compute_dtype(scores.dtype())});
  if (weight && weight->requires_grad() && GradMode::is_enabled()) {
    fail<NotImplementedError>("weight requires grad; expected constant weights for labels");
  }
  return shape;
}

/// Whether the kernel should get each line in one piece, as a transposed or channels-last tensor
/// has it already.
bool wants_classes_last(const Tensor& scores) {
  const std::int64_t inner = checked_numel(scores.sizes().slice(2));
  return scores.stride(1) == 1 || inner < kFewestStridedLines ||
         scores.size(1) > CrossEntropyPlan::kMostStridedClasses;
}

Tensor loss_of_labels(const Tensor& scores, const Tensor& target, OptionalRef<Tensor> weight,
                      std::int64_t reduction, std::int64_t ignore_index, double smoothing,
                      bool normalizes) {
  const DimVector shape = check_labels(scores, target, weight);
  const Tensor weights = weight ? laid_out(*weight, compute_dtype(scores.dtype())) : Tensor();
  const auto fused = [&](const Tensor& lines, const Tensor& labels) {
    return std::get<0>(_nll_loss(lines, laid_out(labels, kLong), weights, reduction, ignore_index,
                                 smoothing, normalizes));
  };
  if (scores.dim() == 2 || (scores.dim() > 2 && !wants_classes_last(scores))) {
    return fused(scores, target);
  }
  const Tensor lines =
      scores.dim() == 1 ? scores.unsqueeze(0) : scores.movedim(1, -1).flatten(0, -2);
  const Tensor losses = fused(lines, target.flatten());
  return reduction == kEachLoss ? losses.view(shape) : losses;
}

Tensor loss_of_probabilities(const Tensor& scores, const Tensor& target, OptionalRef<Tensor> weight,
                             std::int64_t reduction, std::int64_t ignore_index, double smoothing) {
  check_dtype("target, which has the shape of input,", target.dtype(), kFloatingDTypes);
  if (ignore_index >= 0) {
    fail("ignore_index is {}; expected none for probabilities as the target", ignore_index);
  }
  const std::int64_t dim = class_dim(scores);
  const auto classes = static_cast<double>(scores.size(dim));
  Tensor shares = widen_half(target);
  if (smoothing > 0) shares = shares * (1 - smoothing) + smoothing / classes;
  if (weight) {
    DimVector along_classes(scores.dim() - dim, 1);
    along_classes[0] = scores.size(dim);
    shares = shares * weight->view(along_classes);
  }
  const Tensor terms = log_softmax(scores, dim, compute_dtype(scores.dtype())) * shares;
  return -reduce_losses(terms.sum(dim), reduction);
}

/// The dtype that PyTorch gives the cross-entropy.
ScalarType loss_dtype(const Tensor& scores, const Tensor& target) {
  return promote_types(scores.dtype(), target.dtype());
}

CrossEntropyPlan plan_for(const Tensor& scores, const Tensor& target, OptionalRef<Tensor> weight,
                          const Tensor& normalizers, std::int64_t ignore_index, double smoothing,
                          bool normalizes) {
  return {.lines = lines_along(scores, 1),
          .scores = elements_of(scores),
          .normalizes = normalizes,
          .labels = target.data_ptr<std::int64_t>(),
          .ignore_index = ignore_index,
          .smoothing = smoothing,
          .weights = weight ? weight->data_ptr() : nullptr,
          .normalizers = normalizers.data_ptr()};
}

void check_projection(const Tensor& input, const Tensor& linear_weight,
                      OptionalRef<Tensor> linear_bias) {
  check_min_rank({"linear_weight", linear_weight}, 2);
  if (input.dim() != 1 || linear_weight.dim() > 2) check_rank({"input", input}, 2);
  const IntArrayRef outputs = linear_weight.sizes().slice(0, linear_weight.dim() - 1);
  if (linear_bias && linear_bias->sizes() != outputs) {
    fail<ShapeError>("linear_bias has shape {}; expected {}", linear_bias->sizes(), outputs);
  }
}

/// What the sum of a batch's losses is divided by for their mean.
Tensor total_weight_of(const Tensor& labels, OptionalRef<Tensor> weight,
                       std::int64_t ignore_index) {
  const Tensor counts = labels != ignore_index;
  if (!weight) return counts.sum();
  return where(counts, widen_half(*weight).take(labels.to(kLong) * counts), 0).sum();
}

}  // namespace

Tensor cross_entropy_loss_composite(const Tensor& self, const Tensor& target,
                                    OptionalRef<Tensor> weight, std::int64_t reduction,
                                    std::int64_t ignore_index, double label_smoothing,
                                    std::optional<ScalarType> dtype) {
  check_scores(self, target, weight, reduction);
  if (!(label_smoothing <= 1)) {
    fail("label_smoothing is {}; expected one from 0 to 1", label_smoothing);
  }
  // As in PyTorch, a negative smoothing is none.
  const double smoothing = std::max(label_smoothing, 0.0);
  const Tensor loss =
      target.sizes() == self.sizes()
          ? loss_of_probabilities(self, target, weight, reduction, ignore_index, smoothing)
          : loss_of_labels(self, target, weight, reduction, ignore_index, smoothing, true);
  return loss.to(dtype.value_or(loss_dtype(self, target)));
}

Tensor nll_loss_composite(const Tensor& self, const Tensor& target, OptionalRef<Tensor> weight,
                          std::int64_t reduction, std::int64_t ignore_index) {
  check_scores(self, target, weight, reduction);
  return loss_of_labels(self, target, weight, reduction, ignore_index, 0, false).to(self.dtype());
}

std::array<TensorSpec, 3> nll_loss_fused_meta(const Tensor& self, const Tensor& target,
                                              OptionalRef<Tensor> /*weight*/,
                                              std::int64_t reduction, std::int64_t /*ignore_index*/,
                                              double /*smoothing*/, bool normalizes) {
  const auto spec = [&](IntArrayRef shape) {
    return TensorSpec(shape, compute_dtype(self.dtype()), self.device());
  };
  return {spec(reduction == kEachLoss ? target.sizes() : IntArrayRef()),
          spec({normalizes ? target.numel() : 0, 2}), spec(reduction == kMeanLoss ? 2 : 0)};
}

void nll_loss_fused_kernel(const Tensor& loss, const Tensor& normalizers, const Tensor& totals,
                           const Tensor& self, const Tensor& target, OptionalRef<Tensor> weight,
                           std::int64_t reduction, std::int64_t ignore_index, double smoothing,
                           bool normalizes) {
  if (self.numel() == 0) {
    fail_if_any(target != ignore_index, [](Fault /*fault*/) {
      fail<IndexError>("every target is out of bounds for 0 classes");
    });
    fill_elements(totals, 0);
    return fill_elements(loss, reduction == kMeanLoss ? NAN : 0);
  }
  const Tensor scores = plain_contiguous(self);
  const Tensor terms = allocate_tensor({2, target.numel()}, loss.dtype(), loss.device());
  CrossEntropyPlan plan =
      plan_for(scores, target, weight, normalizers, ignore_index, smoothing, normalizes);
  plan.losses = (reduction == kEachLoss ? loss : terms).data_ptr();
  plan.shares = elements_of(terms).data + terms.nbytes() / 2;
  backend_of(loss).cross_entropy(plan);
  if (reduction == kSumOfLosses) sum_out(loss, terms[0]);
  if (reduction == kMeanLoss) {
    sum_out(totals, terms, 1);
    div_out(loss, totals[0], totals[1]);
  }
}

TensorSpec nll_loss_backward_meta(const Tensor& /*gradient*/, const Tensor& self,
                                  const Tensor& /*target*/, OptionalRef<Tensor> /*weight*/,
                                  const Tensor& /*normalizers*/, std::int64_t /*ignore_index*/,
                                  double /*smoothing*/, bool /*normalizes*/) {
  return {self.sizes(), self.dtype(), self.device()};
}

void nll_loss_backward_kernel(const Tensor& out, const Tensor& gradient, const Tensor& self,
                              const Tensor& target, OptionalRef<Tensor> weight,
                              const Tensor& normalizers, std::int64_t ignore_index,
                              double smoothing, bool normalizes) {
  if (!normalizes) fill_elements(out, 0);
  const Tensor scores = normalizes ? plain_contiguous(self) : out;
  const Tensor gradients = plain_contiguous(gradient);
  const Tensor weight_sum = weight && smoothing > 0 ? weight->sum() : Tensor();
  CrossEntropyPlan plan =
      plan_for(scores, target, weight, normalizers, ignore_index, smoothing, normalizes);
  plan.slopes = elements_of(out).data;
  plan.gradient = gradients.data_ptr();
  plan.gradient_stride = gradient.dim() > 0 ? 1 : 0;
  plan.weight_sum = weight_sum.defined() ? weight_sum.data_ptr() : nullptr;
  backend_of(out).cross_entropy(plan);
}

Tensor linear_cross_entropy_composite(const Tensor& input, const Tensor& linear_weight,
                                      const Tensor& target, OptionalRef<Tensor> linear_bias,
                                      OptionalRef<Tensor> weight, std::int64_t reduction,
                                      std::optional<std::int64_t> ignore_index,
                                      double label_smoothing,
                                      std::optional<std::int64_t> batch_chunk_size,
                                      std::optional<ScalarType> dtype) {
  constexpr std::int64_t kIgnoredByDefault = -100;
  check_projection(input, linear_weight, linear_bias);
  if (ignore_index && target.is_floating_point()) {
    fail("ignore_index is {}; expected none for probabilities as the target", *ignore_index);
  }
  const std::int64_t ignored = ignore_index.value_or(kIgnoredByDefault);
  const std::int64_t rows = input.dim() == 2 ? input.size(0) : 1;
  const std::int64_t chunk_size = batch_chunk_size.value_or(rows);
  if (batch_chunk_size && chunk_size < 1) {
    fail<ValueError>("batch_chunk_size is {}; expected a positive number", chunk_size);
  }
  const bool is_chunked = chunk_size < rows && linear_weight.dim() == 2 && target.dim() > 0 &&
                          target.size(0) == rows && !target.requires_grad() &&
                          !(weight && weight->requires_grad());
  if (!is_chunked) {
    const Tensor scores = linear(input, linear_weight.flatten(0, -2),
                                 linear_bias ? linear_bias->flatten() : Tensor());
    return cross_entropy_loss(
        scores.unflatten(-1, linear_weight.sizes().slice(0, linear_weight.dim() - 1)), target,
        weight, reduction, ignored, label_smoothing, dtype);
  }
  const Tensor losses = _chunked_cross_entropy(input, linear_weight, linear_bias, target, weight,
                                               ignored, label_smoothing, chunk_size);
  const bool is_weighted = reduction == kMeanLoss && !target.is_floating_point();
  const Tensor loss = is_weighted ? losses.sum() / total_weight_of(target, weight, ignored)
                                  : reduce_losses(losses, reduction);
  return loss.to(dtype.value_or(loss_dtype(input, target)));
}

Tensor chunked_cross_entropy_composite(const Tensor& input, const Tensor& linear_weight,
                                       OptionalRef<Tensor> linear_bias, const Tensor& target,
                                       OptionalRef<Tensor> weight, std::int64_t ignore_index,
                                       double smoothing, std::int64_t chunk_size) {
  check_room_for_list(input.size(0) / chunk_size, sizeof(TensorImpl), "the losses of the chunks");
  std::vector<Tensor> losses;
  for (std::int64_t first = 0; first < input.size(0); first = add_sizes(first, chunk_size)) {
    const std::int64_t end = add_sizes(first, chunk_size);
    const auto chunk = [&](const Tensor& rows) { return rows.slice(0, first, end); };
    losses.push_back(cross_entropy_loss(linear(chunk(input), linear_weight, linear_bias),
                                        chunk(target), weight, kEachLoss, ignore_index, smoothing,
                                        compute_dtype(loss_dtype(input, target))));
  }
  return cat(losses);
}

}  // namespace rushlight::ops
