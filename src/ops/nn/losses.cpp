#include "ops/nn/losses.h"

#include <cmath>
#include <numbers>

#include "generated/losses_parts.h"
#include "ops/deferred.h"
#include "ops/operands.h"
#include "ops/promotion.h"

namespace rushlight::ops {
namespace {

using Inputs = ArrayRef<const Tensor*>;

/// Undoes `widen_half` for a result of these inputs.
Tensor rounded_for(const Tensor& result, Inputs inputs) {
  Promotion promotion;
  for (const Tensor* input : inputs) promotion.add(*input);
  return is_half(promotion.result()) ? result.to(promotion.result()) : result;
}

Tensor finish(const Tensor& losses, std::int64_t reduction, Inputs inputs) {
  return rounded_for(reduce_losses(losses, reduction), inputs);
}

void check_same_shape(Named argument, const Tensor& input) {
  if (argument.tensor.sizes() != input.sizes()) {
    fail<ValueError>("{} has shape {}; expected that of input, {}", argument.name,
                     argument.tensor.sizes(), input.sizes());
  }
}

void check_same_rank(Named argument, Named reference) {
  if (argument.tensor.dim() != reference.tensor.dim()) {
    fail<ShapeError>("{} has shape {}; expected as many dimensions as {}, which has shape {}",
                     argument.name, argument.tensor.sizes(), reference.name,
                     reference.tensor.sizes());
  }
}

/// Unlike `reduce_losses`, it divides a mean by the sum of the weights.
Tensor weighted(const Tensor& losses, OptionalRef<Tensor> weight, std::int64_t reduction) {
  if (!weight) return reduce_losses(losses, reduction);
  const Tensor weights = widen_half(*weight);
  const Tensor terms = widen_half(losses) * weights;
  const Tensor loss =
      reduction == kMeanLoss ? terms.sum() / weights.sum() : reduce_losses(terms, reduction);
  return rounded_for(loss, {&losses, &*weight});
}

/// Applies weights that may not widen the losses, in shape or dtype.
Tensor scaled(const Tensor& losses, OptionalRef<Tensor> weight) {
  if (!weight) return losses;
  check_broadcasts_to({"weight", *weight}, losses.sizes());
  return (losses * *weight).to(losses.dtype());
}

/// The rows of scores that a margin loss takes, in the compute dtype.
Tensor as_score_rows(const Tensor& scores) {
  check_dtype("input", scores.dtype(), kFloatingDTypes);
  if (scores.dim() > 2 || (scores.dim() > 0 && scores.size(-1) == 0)) {
    fail<ShapeError>("input has shape {}; expected a vector or a matrix, with some classes",
                     scores.sizes());
  }
  return atleast_2d(widen_half(scores));
}

/// The score of each label; one out of range is an error.
Tensor scores_of(const Tensor& rows, const Tensor& labels) {
  check_dtype("target", labels.dtype(), {kLong});
  return rows.gather(1, labels);
}

/// The vectors along `dim` over their lengths, of which none counts as less than `least`.
Tensor directions(const Tensor& vectors, std::int64_t dim, double least) {
  return vectors / linalg::vector_norm(vectors, 2, dim, true).clamp_min(least);
}

}  // namespace

Tensor l1_loss_composite(const Tensor& self, const Tensor& target, std::int64_t reduction,
                         OptionalRef<Tensor> weight) {
  if (weight) check_same_shape({"weight", *weight}, self);
  return weighted((self - target).abs(), weight, reduction);
}

Tensor mse_loss_composite(const Tensor& self, const Tensor& target, std::int64_t reduction,
                          OptionalRef<Tensor> weight) {
  if (weight) check_same_shape({"weight", *weight}, self);
  // A square leaves the range of float16 long before a mean of squares does.
  const bool widens = self.dtype() == kHalf && reduction == kMeanLoss;
  const Tensor squares = _huber(widens ? self.to(kFloat) : self, target, INFINITY, 2);
  const Tensor loss = weighted(squares, weight, reduction);
  return widens ? rounded_for(loss, {&self, &target, weight ? &*weight : &self}) : loss;
}

Tensor huber_loss_composite(const Tensor& self, const Tensor& target, std::int64_t reduction,
                            double delta, OptionalRef<Tensor> weight) {
  if (!(delta > 0)) fail("delta is {}; expected a positive number", delta);
  if (weight) check_same_shape({"weight", *weight}, self);
  const Tensor losses = _huber(self, target, delta, 1);
  return reduce_losses(weight ? losses * *weight : losses, reduction);
}

Tensor smooth_l1_loss_composite(const Tensor& self, const Tensor& target, std::int64_t reduction,
                                double beta) {
  if (!(beta >= 0)) fail("beta is {}; expected at least 0", beta);
  if (beta == 0) return l1_loss(self, target, reduction);
  return reduce_losses(_huber(self, target, beta, 1 / beta), reduction);
}

Tensor binary_cross_entropy_composite(const Tensor& self, const Tensor& target,
                                      OptionalRef<Tensor> weight, std::int64_t reduction) {
  check_same_shape({"target", target}, self);
  check_same_dtype({"target", target}, {"input", self});
  const Tensor losses = _bernoulli_loss(self, target);
  const Tensor loss = reduce_losses(scaled(losses, weight), reduction);
  if (self.numel() == 0) return loss;
  fail_if_any((weight ? losses : loss).isnan(), [](Fault /*fault*/) {
    fail("an element of input or target is no probability; expected all from 0 to 1");
  });
  return loss;
}

Tensor binary_cross_entropy_with_logits_composite(const Tensor& self, const Tensor& target,
                                                  OptionalRef<Tensor> weight,
                                                  OptionalRef<Tensor> pos_weight,
                                                  std::int64_t reduction) {
  check_same_shape({"target", target}, self);
  check_dtype("target", target.dtype(), kFloatingDTypes);
  if (pos_weight) check_broadcasts_to({"pos_weight", *pos_weight}, self.sizes());
  const Tensor losses =
      _logistic_loss(self, target, pos_weight ? Operand(*pos_weight) : Operand(1));
  return reduce_losses(scaled(losses, weight), reduction).to(target.dtype());
}

Tensor soft_margin_loss_composite(const Tensor& self, const Tensor& target,
                                  std::int64_t reduction) {
  check_broadcasts_to({"target", target}, self.sizes());
  return reduce_losses(_logistic_loss(widen_half(self) * target, 1, 1), reduction).to(self.dtype());
}

Tensor multilabel_soft_margin_loss_composite(const Tensor& self, const Tensor& target,
                                             OptionalRef<Tensor> weight, std::int64_t reduction) {
  const Tensor losses = _logistic_loss(widen_half(self), target, 1);
  return finish((weight ? losses * *weight : losses).mean(-1), reduction,
                {&self, &target, weight ? &*weight : &self});
}

Tensor kl_div_composite(const Tensor& self, const Tensor& target, std::int64_t reduction,
                        bool log_target) {
  check_dtype("input", self.dtype(), kFloatingDTypes);
  check_dtype("target", target.dtype(), kFloatingDTypes);
  if (!log_target) return reduce_losses(_divergence(self, target), reduction);
  const Tensor logarithms = widen_half(target);
  return finish(logarithms.exp() * (logarithms - widen_half(self)), reduction, {&self, &target});
}

Tensor poisson_nll_loss_composite(const Tensor& input, const Tensor& target, bool log_input,
                                  bool full, double eps, std::int64_t reduction) {
  const Tensor given = widen_half(input);
  const Tensor counts = widen_half(target);
  Tensor losses = log_input ? given.exp() - counts * given : given - counts * (given + eps).log();
  if (full) {
    const Tensor n = counts.clamp_min(1);
    const Tensor stirling = n * n.log() - n + 0.5 * (2 * std::numbers::pi * n).log();
    losses = losses + where(counts > 1, stirling, 0);
  }
  return finish(losses, reduction, {&input, &target});
}

Tensor gaussian_nll_loss_composite(const Tensor& input, const Tensor& target, const Tensor& var,
                                   bool full, double eps, std::int64_t reduction) {
  const bool is_shared = input.dim() > 0 && var.sizes() == leading_sizes(input, 1);
  const Tensor given = widen_half(is_shared ? var.unsqueeze(-1) : var);
  if (given.dim() != input.dim() || !broadcasts_to(given.sizes(), input.sizes())) {
    fail<ValueError>(
        "var has shape {}; expected that of input, {}, with some sizes 1 or without the last",
        var.sizes(), input.sizes());
  }
  fail_if_any(var < 0, [](Fault /*fault*/) {
    fail<ValueError>("var has a negative element; expected variances");
  });
  // The floor is invisible to the gradient, so a variance below it can still grow.
  const Tensor variance = where(given < eps, given - given.detach() + eps, given);
  const Tensor losses =
      0.5 * (variance.log() + (widen_half(input) - widen_half(target)).square() / variance);
  return finish(full ? losses + 0.5 * std::log(2 * std::numbers::pi) : losses, reduction,
                {&input, &target, &var});
}

Tensor margin_ranking_loss_composite(const Tensor& input1, const Tensor& input2,
                                     const Tensor& target, double margin, std::int64_t reduction) {
  check_same_rank({"input2", input2}, {"input1", input1});
  check_same_rank({"target", target}, {"input1", input1});
  const Tensor losses = (-target * (widen_half(input1) - widen_half(input2)) + margin).clamp_min(0);
  return finish(losses, reduction, {&input1, &input2, &target});
}

Tensor hinge_embedding_loss_composite(const Tensor& self, const Tensor& target, double margin,
                                      std::int64_t reduction) {
  const Tensor x = widen_half(self);
  const Tensor losses =
      where(target != -1, x, 0) + where(target != 1, (margin - x).clamp_min(0), 0);
  return finish(losses, reduction, {&self});
}

Tensor cosine_embedding_loss_composite(const Tensor& input1, const Tensor& input2,
                                       const Tensor& target, double margin,
                                       std::int64_t reduction) {
  // PyTorch adds its square to those of the lengths.
  constexpr double kLeastLength = 1e-6;
  if (target.dim() != 0) check_rank({"target", target}, 1);
  check_rank({"input1", input1}, target.dim() + 1);
  check_rank({"input2", input2}, target.dim() + 1);
  if (input1.is_complex() || input2.is_complex()) {
    fail<NotImplementedError>("the inputs have dtypes {} and {}; expected real ones",
                              input1.dtype(), input2.dtype());
  }
  const auto direction = [&](const Tensor& input) {
    const Tensor x = input.is_floating_point() ? widen_half(input) : input.to(get_default_dtype());
    const Tensor length = linalg::vector_norm(x, 2, -1, true);
    return x / hypot(length, full({}, kLeastLength, TensorOptions(x.dtype()).device(kCPU)));
  };
  const Tensor cosine = (direction(input1) * direction(input2)).sum(-1);
  const Tensor losses =
      where(target == 1, 1 - cosine, where(target == -1, (cosine - margin).clamp_min(0), 0));
  return finish(losses, reduction, {&input1, &input2});
}

Tensor triplet_margin_loss_composite(const Tensor& anchor, const Tensor& positive,
                                     const Tensor& negative, double margin, double p, double eps,
                                     bool swap, std::int64_t reduction) {
  check_same_rank({"positive", positive}, {"anchor", anchor});
  check_same_rank({"negative", negative}, {"anchor", anchor});
  const auto distance = [&](const Tensor& a, const Tensor& b) {
    return pairwise_distance(widen_half(a), widen_half(b), p, eps);
  };
  Tensor far = distance(anchor, negative);
  if (swap) far = minimum(far, distance(positive, negative));
  return finish((distance(anchor, positive) - far + margin).clamp_min(0), reduction,
                {&anchor, &positive, &negative});
}

Tensor multi_margin_loss_composite(const Tensor& self, const Tensor& target, const Scalar& p,
                                   const Scalar& margin, OptionalRef<Tensor> weight,
                                   std::int64_t reduction) {
  if (p != 1 && p != 2) fail<ValueError>("p is {}; expected 1 or 2", p);
  if (weight && weight->dim() != 1) {
    fail<ValueError>("weight has shape {}; expected a vector", weight->sizes());
  }
  const Tensor rows = as_score_rows(self);
  if (target.dim() > 1 || target.numel() != rows.size(0)) {
    fail<ShapeError>("target has shape {}; expected [{}], a label for each row of input",
                     target.sizes(), rows.size(0));
  }
  if (weight && weight->numel() != rows.size(1)) {
    fail<ShapeError>("weight has shape {}; expected [{}], one for each class", weight->sizes(),
                     rows.size(1));
  }
  const Tensor labels = target.reshape({rows.size(0), 1});
  const Tensor excess =
      (rows - scores_of(rows, labels) + margin).clamp_min(0).scatter(1, labels, 0);
  Tensor losses = (p == 2 ? excess.square() : excess).mean(1);
  if (weight) losses = losses * weight->take(labels.flatten());
  return finish(losses.view(target.sizes()), reduction, {&self});
}

Tensor multilabel_margin_loss_composite(const Tensor& self, const Tensor& target,
                                        std::int64_t reduction) {
  const Tensor rows = as_score_rows(self);
  const Tensor given = atleast_2d(target);
  if (given.sizes() != rows.sizes() || (target.dim() == 2) != (self.dim() == 2)) {
    fail<ShapeError>("target has shape {}; expected that of input, {}", target.sizes(),
                     self.sizes());
  }
  const Tensor counts = (given == -1).cumsum(1) == 0;
  const Tensor labels = where(counts, given, 0);
  // A label's loss is the sum of what lies below 1 - score among the other classes' negated scores.
  // With those sorted, that is a search and a running sum, rather than a term for each pair. They
  // are measured from the first label's score, so that a common offset does not cancel.
  const Tensor picked = scores_of(rows, labels);
  const Tensor origin = picked.detach().slice(1, 0, 1).nan_to_num(0, 0, 0);
  const Tensor is_label = zeros_like(counts).scatter_add_(1, labels, counts);
  const Tensor others = std::get<0>((origin - rows).masked_fill(is_label, INFINITY).sort(1));
  const Tensor limits = 1 - (picked - origin);
  const Tensor within = searchsorted(others.detach(), limits.detach()) * counts;
  const Tensor sums = constant_pad_nd(others.cumsum(1), {1, 0}).gather(1, within);
  const Tensor losses = where(within > 0, within * limits - sums, 0).mean(1);
  return finish(self.dim() == 2 ? losses : losses.squeeze(), reduction, {&self});
}

Tensor cosine_similarity_composite(const Tensor& x1, const Tensor& x2, std::int64_t dim,
                                   double eps) {
  check_dtype("the inputs", promote_types(x1.dtype(), x2.dtype()), kFloatingDTypes);
  if (!(eps >= 0)) fail("eps is {}; expected at least 0", eps);
  const DimVector shape = common_shape({"x1", x1}, {"x2", x2});
  const std::int64_t along = wrap_dim(dim, std::ssize(shape));
  const ScalarType compute = compute_dtype(promote_types(x1.dtype(), x2.dtype()));
  // Each is broadcast only along the vectors before it is normalised.
  const auto direction = [&](const Tensor& x) {
    DimVector own(shape.size() - x.dim(), 1);
    own.append(x.sizes());
    if (!own.empty()) own[along] = shape[along];
    // Long vectors need not be measured for an empty batch.
    if (checked_numel(shape) == 0) own = shape;
    return directions(x.to(compute).expand(own), along, eps);
  };
  return rounded_for((direction(x1) * direction(x2)).sum(along), {&x1, &x2});
}

Tensor pairwise_distance_composite(const Tensor& x1, const Tensor& x2, double p, double eps,
                                   bool keepdim) {
  const Tensor differences = widen_half(x1) - widen_half(x2) + eps;
  return rounded_for(linalg::vector_norm(differences, p, -1, keepdim), {&x1, &x2});
}

Tensor pdist_composite(const Tensor& self, double p) {
  check_rank({"input", self}, 2);
  const std::int64_t rows = self.size(0);
  const Tensor pairs = triu_indices(rows, rows, 1, self.options().dtype(kLong));
  return cdist(self, self, p).take(add(pairs[1], pairs[0], rows));
}

}  // namespace rushlight::ops
