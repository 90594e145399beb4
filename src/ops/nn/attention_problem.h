#pragma once

// What the two implementations of attention share: the kernels, and the formulas in operators.

#include <cstdint>
#include <tuple>

#include "core/divisions.h"
#include "core/plans/attention.h"
#include "core/shapes.h"
#include "core/small_vector.h"
#include "rushlight/optional_ref.h"
#include "rushlight/tensor.h"

namespace rushlight::ops {

/// Checked arguments, which it borrows. See `AttentionPlan` for their meaning.
struct AttentionProblem {
  std::int64_t queries() const { return query.size(-2); }
  std::int64_t keys() const { return key.size(-2); }
  /// The Philox blocks that the dropout of one head takes.
  std::int64_t blocks_per_head() const {
    constexpr int kSide = AttentionDropout::kSide;
    return checked_numel({divide_up(queries(), kSide), divide_up(keys(), kSide),
                          AttentionDropout::kBlocksPerSquare});
  }
  /// That of a matrix for each head.
  DimVector shape(std::int64_t rows, std::int64_t columns) const {
    DimVector sizes = batch;
    sizes.append({rows, columns});
    return sizes;
  }

  const Tensor& query;
  const Tensor& key;
  const Tensor& value;
  OptionalRef<Tensor> mask;
  /// What the tensors broadcast to, but for their last two dimensions.
  DimVector batch;
  std::int64_t diagonal;
  double scale;
  /// Heads draw in the order of the batch, so its strides are not set.
  AttentionDropout dropout;
};

/// Those of the query, key, value and mask, for each head. The last is undefined unless wanted.
using AttentionGradients = std::tuple<Tensor, Tensor, Tensor, Tensor>;

// For a problem that is not empty. The statistics are undefined unless wanted.
std::tuple<Tensor, Tensor> attend_fused(const AttentionProblem& problem, bool wants_statistics);
AttentionGradients differentiate_fused(const AttentionProblem& problem, const Tensor& out,
                                       const Tensor& statistics, const Tensor& gradient,
                                       bool wants_mask);

// These store all weights, and can be differentiated.
Tensor attend_by_operators(const AttentionProblem& problem);
AttentionGradients differentiate_by_operators(const AttentionProblem& problem,
                                              const Tensor& gradient, bool wants_mask);

}  // namespace rushlight::ops
