// Turns a problem's tensors into plans for the back end.

#include <algorithm>
#include <utility>

#include "core/backend.h"
#include "core/dtypes.h"
#include "core/fail.h"
#include "ops/nn/attention_problem.h"
#include "ops/spec.h"

namespace rushlight::ops {
namespace {

/// A tensor in the order of `model`'s memory, but with contiguous rows.
Tensor allocate_following(const Tensor& model, const DimVector& shape) {
  const auto last = static_cast<std::int64_t>(shape.size()) - 1;
  DimVector order = {last};
  for (std::int64_t dim = last - 1; dim >= 0; --dim) order.push_back(dim);
  const auto stride = [&](std::int64_t dim) { return broadcast_stride(model, last + 1, dim); };
  // An insertion sort in which broadcast dimensions keep their places.
  for (std::size_t next = 2; next < order.size(); ++next) {
    for (std::size_t place = next, inner = next - 1; inner > 0 && stride(order[place]) != 0;
         --inner) {
      if (stride(order[inner]) > stride(order[place])) {
        std::swap(order[std::exchange(place, inner)], order[inner]);
      }
    }
  }
  return allocate_tensor(shape, dense_strides(shape, order), model.dtype(), model.device());
}

/// Collects the tensors of a plan, and runs it for all heads.
class Planner {
 public:
  using Slot = HeadMatrices AttentionPlan::*;

  explicit Planner(const AttentionProblem& problem)
      : problem_(problem),
        plan_{.dtype = problem.query.dtype(),
              .queries = problem.queries(),
              .keys = problem.keys(),
              .head_size = problem.query.size(-1),
              .value_size = problem.value.size(-1),
              .diagonal = problem.diagonal,
              .scale = problem.scale,
              .dropout = problem.dropout} {
    bind_input(&AttentionPlan::query, problem.query);
    bind_input(&AttentionPlan::key, problem.key);
    bind_input(&AttentionPlan::value, problem.value);
    if (problem.mask) bind_mask(*problem.mask);
  }

  /// Keeps the tensor alive, and gives it back.
  const Tensor& bind(Slot slot, Tensor tensor) {
    (plan_.*slot).row_stride = stride_in_bytes(tensor, rank() - 2);
    bound_[count_] = {slot, std::move(tensor)};
    return bound_[count_++].tensor;
  }

  void bind_input(Slot slot, const Tensor& tensor) {
    const bool has_rows = tensor.stride(-1) == 1 || tensor.size(-1) == 1;
    bind(slot, has_rows && !has_lazy_flag(tensor) ? tensor : plain_contiguous(tensor));
  }

  /// A plan takes the longest dimensions of the batch, and any others are looped over.
  void run() {
    const DimVector& batch = problem_.batch;
    DimVector dims;
    for (std::size_t dim = 0; dim < batch.size(); ++dim) {
      if (batch[dim] > 1) dims.push_back(static_cast<std::int64_t>(dim));
    }
    DimVector looped;
    std::int64_t rounds = 1;
    while (dims.size() > kHeadRank) {
      const auto* shortest =
          std::ranges::min_element(dims, {}, [&](std::int64_t dim) { return batch[dim]; });
      looped.push_back(*shortest);
      rounds *= batch[*shortest];
      dims.erase(shortest - dims.begin());
    }
    for (std::size_t i = 0; i < dims.size(); ++i)
      set_head_dim(kHeadRank - dims.size() + i, dims[i]);
    fold_heads_into_queries();
    check_sizes();
    for (std::int64_t round = 0; round < rounds; ++round) {
      move_to(round, looped);
      backend_of(problem_.query).attend(plan_);
    }
  }

 private:
  struct Bound {
    Slot slot = nullptr;
    Tensor tensor;
  };

  ArrayRef<Bound> bound() const { return {bound_.data(), count_}; }
  std::int64_t rank() const { return static_cast<std::int64_t>(problem_.batch.size()) + 2; }
  std::int64_t stride_in_bytes(const Tensor& tensor, std::int64_t dim) const {
    return broadcast_stride(tensor, rank(), dim) * tensor.element_size();
  }
  std::int64_t dropout_stride(std::int64_t dim) const {
    if (!plan_.dropout.applies()) return 0;
    return contiguous_strides(problem_.batch)[dim] * problem_.blocks_per_head();
  }

  void bind_mask(const Tensor& given) {
    const Tensor& mask =
        bind(&AttentionPlan::mask, given.is_neg() ? plain_contiguous(given) : given);
    plan_.mask_column_stride = stride_in_bytes(mask, rank() - 1);
    plan_.mask_dtype = mask.dtype();
  }

  void set_head_dim(std::size_t place, std::int64_t dim) {
    plan_.heads[place] = problem_.batch[dim];
    plan_.dropout.head_strides[place] = dropout_stride(dim);
    for (const auto& [slot, tensor] : bound()) {
      (plan_.*slot).head_strides[place] = stride_in_bytes(tensor, dim);
    }
  }

  /// Single queries that share keys and values, as in grouped decoding, then read those once.
  void fold_heads_into_queries() {
    const bool shares = plan_.key.head_strides.back() == 0 && plan_.value.head_strides.back() == 0;
    if (!shares || plan_.queries > 1 || plan_.diagonal < plan_.keys - 1 ||
        plan_.dropout.applies() || has_statistics()) {
      return;
    }
    std::swap(plan_.queries, plan_.heads.back());
    for (HeadMatrices* each : {&plan_.query, &plan_.mask, &plan_.out}) {
      std::swap(each->row_stride, each->head_strides.back());
    }
  }

  bool has_statistics() const {
    return std::ranges::count(bound(), &AttentionPlan::statistics, &Bound::slot) > 0;
  }

  void check_sizes() const {
    if (std::max({plan_.head_count(), plan_.queries, plan_.keys, plan_.head_size,
                  plan_.value_size}) >= kAttentionSizeLimit) {
      fail<NotImplementedError>(
          "query has shape {} and value {}; expected fewer than {} heads, rows and columns",
          problem_.query.sizes(), problem_.value.sizes(), kAttentionSizeLimit);
    }
  }

  void move_to(std::int64_t round, const DimVector& looped) {
    for (const auto& [slot, tensor] : bound()) (plan_.*slot).data = elements_of(tensor).data;
    plan_.dropout.counter = problem_.dropout.counter;
    for (const std::int64_t dim : looped) {
      const std::int64_t index = round % problem_.batch[dim];
      round /= problem_.batch[dim];
      for (const auto& [slot, tensor] : bound()) {
        (plan_.*slot).data += index * stride_in_bytes(tensor, dim);
      }
      plan_.dropout.counter += index * dropout_stride(dim);
    }
  }

  static constexpr std::size_t kSlots = 11;

  const AttentionProblem& problem_;
  AttentionPlan plan_;
  std::array<Bound, kSlots> bound_;
  std::size_t count_ = 0;
};

}  // namespace

std::tuple<Tensor, Tensor> attend_fused(const AttentionProblem& problem, bool wants_statistics) {
  const Tensor& query = problem.query;
  Tensor out = allocate_following(query, problem.shape(problem.queries(), problem.value.size(-1)));
  Tensor statistics;
  if (wants_statistics) {
    statistics = allocate_tensor(problem.shape(problem.queries(), 2), compute_dtype(query.dtype()),
                                 query.device());
  }
  if (needs_kernel(out)) {
    Planner planner(problem);
    planner.bind(&AttentionPlan::out, out);
    if (wants_statistics) planner.bind(&AttentionPlan::statistics, statistics);
    planner.run();
  }
  return {std::move(out), std::move(statistics)};
}

AttentionGradients differentiate_fused(const AttentionProblem& problem, const Tensor& out,
                                       const Tensor& statistics, const Tensor& gradient,
                                       bool wants_mask) {
  Planner planner(problem);
  const auto bind_gradient = [&](Planner::Slot slot, const Tensor& input) {
    return planner.bind(slot,
                        allocate_following(input, problem.shape(input.size(-2), input.size(-1))));
  };
  AttentionGradients gradients = {bind_gradient(&AttentionPlan::query_gradient, problem.query),
                                  bind_gradient(&AttentionPlan::key_gradient, problem.key),
                                  bind_gradient(&AttentionPlan::value_gradient, problem.value),
                                  Tensor()};
  if (wants_mask) {
    const std::int64_t rows = problem.mask->dim() > 1 ? problem.mask->size(-2) : 1;
    std::get<3>(gradients) = planner.bind(
        &AttentionPlan::mask_gradient,
        allocate_tensor(problem.shape(rows, problem.keys()), statistics.dtype(), out.device()));
  }
  planner.bind_input(&AttentionPlan::out, out);
  planner.bind_input(&AttentionPlan::statistics, statistics);
  planner.bind_input(&AttentionPlan::gradient, gradient);
  if (needs_kernel(out)) planner.run();
  return gradients;
}

}  // namespace rushlight::ops
