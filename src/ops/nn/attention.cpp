// Attention's checks, and its formulas in operators.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "core/backend.h"
#include "core/fail.h"
#include "core/generator.h"
#include "core/modes.h"
#include "generated/attention_parts.h"
#include "ops/checks.h"
#include "ops/draw.h"
#include "ops/nn/attention_problem.h"
#include "ops/operands.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

constexpr std::int64_t kAllKeys = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t kHeadDim = -3;
constexpr double kHidden = -std::numeric_limits<double>::infinity();

/// What dropout multiplies each weight by.
Tensor dropout_factors(const AttentionProblem& problem, ScalarType dtype) {
  constexpr std::int64_t kSide = AttentionDropout::kSide;
  const AttentionDropout& dropout = problem.dropout;
  const std::int64_t down = AttentionDropout::squares(problem.queries());
  const std::int64_t across = AttentionDropout::squares(problem.keys());
  const Tensor kept =
      allocate_tensor({checked_numel(problem.batch), down, across, kSide / 2, kSide / 2, 2, 2},
                      kFloat, problem.query.device());
  if (needs_kernel(kept)) {
    backend_of(kept).random({{.distribution = Distribution::Bernoulli, .probability = dropout.kept},
                             elements_of(kept),
                             kept.numel(),
                             dropout.seed,
                             dropout.counter});
  }
  const Tensor in_order =
      kept.permute({0, 1, 5, 3, 2, 6, 4}).reshape(problem.shape(down * kSide, across * kSide));
  return in_order.narrow(-2, 0, problem.queries()).narrow(-1, 0, problem.keys()).to(dtype) *
         dropout.boost();
}

Tensor widened(const Tensor& tensor) { return tensor.to(compute_dtype(tensor.dtype())); }

/// Before dropout, in the compute dtype.
Tensor weights_of(const AttentionProblem& problem) {
  Tensor scores = matmul(widened(problem.query), widened(problem.key).mT()) * problem.scale;
  if (problem.mask) {
    const Tensor& mask = *problem.mask;
    scores = mask.dtype() == kBool ? where(mask, scores, kHidden) : scores + mask;
  }
  if (problem.diagonal < problem.keys() - 1) {
    const Tensor all = ones({problem.queries(), problem.keys()}, scores.options().dtype(kBool));
    scores = where(all.tril(problem.diagonal), scores, kHidden);
  }
  const Tensor sees_nothing = scores.eq(kHidden).all(-1, true);
  return softmax(scores.masked_fill(sees_nothing, 0), -1).masked_fill(sees_nothing, 0);
}

DimVector batch_of(const Tensor& query, const Tensor& key, const Tensor& value) {
  DimVector batch(leading_sizes(query, 2));
  if (!broadcast_into(batch, leading_sizes(key, 2)) ||
      !broadcast_into(batch, leading_sizes(value, 2))) {
    fail<ShapeError>(
        "query, key and value have shapes {}, {} and {}; expected all but their last two sizes to "
        "broadcast",
        query.sizes(), key.sizes(), value.sizes());
  }
  return batch;
}

void check_matrices(const Tensor& query, const Tensor& key, const Tensor& value) {
  for (const Named each : {Named{"query", query}, Named{"key", key}, Named{"value", value}}) {
    check_min_rank(each, 2);
    check_same_dtype_and_device(each, {"query", query});
  }
  check_dtype("query", query.dtype(), kFloatingDTypes);
  if (key.size(-1) != query.size(-1)) {
    fail<ShapeError>("key has shape {}; expected {} columns, as query has", key.sizes(),
                     query.size(-1));
  }
  if (value.size(-2) != key.size(-2)) {
    fail<ShapeError>("value has shape {}; expected {} rows, one per key", value.sizes(),
                     key.size(-2));
  }
}

void check_mask(const Tensor& mask, const Tensor& query, IntArrayRef shape) {
  check_same_device({"attn_mask", mask}, {"query", query});
  const DTypeSet accepted = {kBool, kFloat, query.dtype()};
  if (!accepted.contains(mask.dtype())) {
    fail<DTypeError>("attn_mask has dtype {}; expected {}", mask.dtype(), to_string(accepted));
  }
  check_broadcasts_to({"attn_mask", mask}, shape);
}

struct Settings {
  std::int64_t diagonal;
  double dropout_p;
  std::optional<double> scale;
};

/// Where the dropout's random numbers start, if it has any. A tensor, since a replay draws others.
std::optional<Tensor> claim_dropout(const AttentionProblem& problem, double probability) {
  if (!(probability >= 0) || probability > 1) {
    fail("dropout_p is {}; expected a probability between 0 and 1", probability);
  }
  if (probability == 0 || problem.query.is_meta()) return std::nullopt;
  return _claim_random_blocks(
      problem.query, checked_numel({checked_numel(problem.batch), problem.blocks_per_head()}));
}

AttentionDropout dropout_from(double probability, OptionalRef<Tensor> position) {
  if (!position) return {};
  RandomPosition start{};
  std::memcpy(&start, elements_of(*position).data, sizeof(start));
  return {1 - probability, start.seed, start.counter};
}

bool is_recorded(const AttentionProblem& problem) {
  return thread_modes.grad_enabled &&
         (problem.query.requires_grad() || problem.key.requires_grad() ||
          problem.value.requires_grad() || (problem.mask && problem.mask->requires_grad()));
}

Tensor attend(const Tensor& query, const Tensor& key, const Tensor& value, OptionalRef<Tensor> mask,
              const Settings& settings) {
  const auto head_size = static_cast<double>(std::max<std::int64_t>(query.size(-1), 1));
  AttentionProblem problem{query,
                           key,
                           value,
                           mask,
                           batch_of(query, key, value),
                           std::clamp(settings.diagonal, -query.size(-2), key.size(-2)),
                           settings.scale.value_or(1 / std::sqrt(head_size)),
                           {}};
  if (mask) check_mask(*mask, query, problem.shape(problem.queries(), problem.keys()));
  const std::optional<Tensor> position = claim_dropout(problem, settings.dropout_p);
  problem.dropout = dropout_from(settings.dropout_p, position);
  if (query.numel() == 0 || key.numel() == 0 || value.numel() == 0) {
    return attend_by_operators(problem);
  }
  if (!is_recorded(problem)) return std::get<0>(attend_fused(problem, false));
  return std::get<0>(_fused_attention(query, key, value, mask, problem.diagonal, problem.scale,
                                      settings.dropout_p, position));
}

std::int64_t checked_heads(Named shared, std::int64_t query_heads) {
  const std::int64_t heads = shared.tensor.size(kHeadDim);
  if (heads != query_heads && (heads == 0 || query_heads % heads != 0)) {
    fail<ShapeError>("{} has {} heads; expected a divisor of the {} that query has", shared.name,
                     heads, query_heads);
  }
  return heads;
}

/// Gives the queries that share a key a dimension of their own, along which it is broadcast.
Tensor attend_in_groups(const Tensor& query, const Tensor& key, const Tensor& value,
                        OptionalRef<Tensor> mask, const Settings& settings) {
  const std::int64_t heads = query.size(kHeadDim);
  const std::int64_t key_heads = checked_heads({"key", key}, heads);
  const std::int64_t value_heads = checked_heads({"value", value}, heads);
  if (key_heads == heads && value_heads == heads) return attend(query, key, value, mask, settings);

  const std::int64_t groups = std::max<std::int64_t>(std::lcm(key_heads, value_heads), 1);
  const auto split = [&](const Tensor& tensor) {
    const std::int64_t own = tensor.size(kHeadDim);
    if (own == heads) return tensor.unflatten(kHeadDim, {groups, heads / groups});
    const bool is_ready = own == 1 || own == groups;
    return (is_ready ? tensor : tensor.repeat_interleave(groups / own, kHeadDim))
        .unsqueeze(kHeadDim);
  };
  std::optional<Tensor> split_mask;
  if (mask) {
    const bool has_heads = mask->dim() >= -kHeadDim && mask->size(kHeadDim) != 1;
    if (has_heads && mask->size(kHeadDim) != heads) {
      fail<ShapeError>("attn_mask has shape {}; expected 1 or {} heads", mask->sizes(), heads);
    }
    split_mask = mask->dim() >= -kHeadDim ? split(*mask) : *mask;
  }
  return attend(split(query), split(key), split(value), split_mask, settings)
      .flatten(kHeadDim - 1, kHeadDim);
}

AttentionProblem saved_problem(const Tensor& query, const Tensor& key, const Tensor& value,
                               OptionalRef<Tensor> mask, std::int64_t diagonal, double scale,
                               double dropout_p, OptionalRef<Tensor> position) {
  return {query,
          key,
          value,
          mask,
          batch_of(query, key, value),
          diagonal,
          scale,
          dropout_from(dropout_p, position)};
}

}  // namespace

Tensor attend_by_operators(const AttentionProblem& problem) {
  Tensor weights = weights_of(problem);
  if (problem.dropout.applies()) weights = weights * dropout_factors(problem, weights.dtype());
  return matmul(weights, widened(problem.value)).to(problem.query.dtype());
}

AttentionGradients differentiate_by_operators(const AttentionProblem& problem,
                                              const Tensor& gradient, bool wants_mask) {
  const Tensor weights = weights_of(problem);
  const Tensor of_out = widened(gradient);
  Tensor kept = weights;
  if (problem.dropout.applies()) kept = weights * dropout_factors(problem, weights.dtype());
  const Tensor terms = kept * matmul(of_out, widened(problem.value).mT());
  const Tensor of_scores = terms - weights * terms.sum(-1, true);
  return {matmul(of_scores, widened(problem.key)) * problem.scale,
          matmul(of_scores.mT(), widened(problem.query)) * problem.scale, matmul(kept.mT(), of_out),
          wants_mask ? of_scores : Tensor()};
}

Tensor scaled_dot_product_attention_composite(const Tensor& query, const Tensor& key,
                                              const Tensor& value, OptionalRef<Tensor> attn_mask,
                                              double dropout_p, bool is_causal,
                                              std::optional<double> scale, bool enable_gqa) {
  check_matrices(query, key, value);
  if (attn_mask && is_causal) fail("got both attn_mask and is_causal=True; expected at most one");
  return (enable_gqa ? attend_in_groups : attend)(query, key, value, attn_mask,
                                                  {is_causal ? 0 : kAllKeys, dropout_p, scale});
}

Tensor attention_below_diagonal_composite(const Tensor& query, const Tensor& key,
                                          const Tensor& value, std::int64_t diagonal,
                                          double dropout_p, std::optional<double> scale,
                                          bool enable_gqa) {
  check_matrices(query, key, value);
  return (enable_gqa ? attend_in_groups : attend)(query, key, value, std::nullopt,
                                                  {diagonal, dropout_p, scale});
}

Tensor claim_random_blocks_primitive(const Tensor& like, std::int64_t blocks) {
  Tensor position = allocate_tensor({2}, kLong, kCPU);
  const RandomPosition start = claim_random_blocks(std::nullopt, like.device(), blocks);
  std::memcpy(elements_of(position).data, &start, sizeof(start));
  return position;
}

std::tuple<Tensor, Tensor> fused_attention_primitive(const Tensor& query, const Tensor& key,
                                                     const Tensor& value, OptionalRef<Tensor> mask,
                                                     std::int64_t diagonal, double scale,
                                                     double dropout_p,
                                                     OptionalRef<Tensor> position) {
  return attend_fused(saved_problem(query, key, value, mask, diagonal, scale, dropout_p, position),
                      true);
}

AttentionGradients fused_attention_backward_composite(
    const Tensor& gradient, const Tensor& result, const Tensor& statistics, const Tensor& query,
    const Tensor& key, const Tensor& value, OptionalRef<Tensor> mask, std::int64_t diagonal,
    double scale, double dropout_p, OptionalRef<Tensor> position, bool wants_mask) {
  const AttentionProblem problem =
      saved_problem(query, key, value, mask, diagonal, scale, dropout_p, position);
  if (thread_modes.grad_enabled) return differentiate_by_operators(problem, gradient, wants_mask);
  // A softmax does not depend on a number that is added to all of its scores.
  const bool is_flat = wants_mask && (mask->dim() == 0 || mask->size(-1) == 1);
  AttentionGradients gradients =
      differentiate_fused(problem, result, statistics, gradient, wants_mask && !is_flat);
  if (is_flat) std::get<3>(gradients) = zeros_like(*mask);
  return gradients;
}

}  // namespace rushlight::ops
