#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "rushlight/dtype.h"

namespace rushlight {

/// A head is one independent problem. They form a batch of this many dimensions.
inline constexpr int kHeadRank = 3;
using PerHeadDim = std::array<std::int64_t, kHeadRank>;

/// No count or size in a plan reaches this, so the sum of two fits 32 bits with its sign.
inline constexpr std::int64_t kAttentionSizeLimit = std::int64_t{1} << 30;

/// A matrix with contiguous rows for each head. Strides are in bytes, and those of an input may be
/// zero.
struct HeadMatrices {
  /// Null if it is absent.
  std::byte* data = nullptr;
  PerHeadDim head_strides = {};
  std::int64_t row_stride = 0;
};

/// Which weights are kept: those for which a `RandomPlan` of float32 with the Bernoulli law
/// gives 1.
///
/// A head's weights are cut into squares, which take consecutive Philox blocks row after row. A
/// square's block 8 r + c serves its places (r, c), (r, c + 8), (r + 8, c) and (r + 8, c + 8). A
/// GPU thread holds such fours, whether it holds the weights or their transpose.
struct AttentionDropout {
  static constexpr int kSide = 16;
  static constexpr int kBlocksPerSquare = 64;

  static constexpr std::int64_t squares(std::int64_t length) {
    return (length + kSide - 1) / kSide;
  }
  bool applies() const { return kept < 1; }
  /// What a kept weight is multiplied by.
  double boost() const { return kept > 0 ? 1 / kept : 0; }

  /// The probability.
  double kept = 1;
  std::uint64_t seed = 0;
  /// The first block of the first head, and the blocks from one head to the next.
  std::uint64_t counter = 0;
  PerHeadDim head_strides = {};
};

/// out = dropout(softmax(scale * query @ key^T + mask)) @ value, or its gradients. No size is zero.
struct AttentionPlan {
  std::int64_t head_count() const { return heads[0] * heads[1] * heads[2]; }
  bool is_backward() const { return gradient.data != nullptr; }

  /// That of all matrices but those said to have another. Sums are in its compute dtype.
  ScalarType dtype = kFloat;
  PerHeadDim heads = {1, 1, 1};
  std::int64_t queries = 0;
  std::int64_t keys = 0;
  std::int64_t head_size = 0;
  std::int64_t value_size = 0;
  /// Query i sees the keys up to i + diagonal. It lies from -queries to keys.
  std::int64_t diagonal = 0;
  double scale = 1;
  AttentionDropout dropout = {};

  HeadMatrices query = {};
  HeadMatrices key = {};
  HeadMatrices value = {};
  /// [queries, keys], with any stride between columns: numbers to add, or bools that are false
  /// where a key is hidden.
  HeadMatrices mask = {};
  std::int64_t mask_column_stride = 0;
  ScalarType mask_dtype = kBool;

  /// These are written going forward and read going backward.
  HeadMatrices out = {};
  /// [queries, 2] in the compute dtype, optional going forward: a query's largest score, and the
  /// sum of exp(score - largest), which is zero if it sees no key. One logarithm for both would
  /// lose the sum under a mask like -1e30. A back end that writes them computes the same scores
  /// again going backward, bit for bit.
  HeadMatrices statistics = {};

  /// That of `out`. It and all below are absent going forward.
  HeadMatrices gradient = {};
  HeadMatrices query_gradient = {};
  HeadMatrices key_gradient = {};
  HeadMatrices value_gradient = {};
  /// Optional, in the compute dtype: [queries, keys], or its sum over the queries if the row stride
  /// is zero. With it, `diagonal` hides nothing.
  HeadMatrices mask_gradient = {};
};

}  // namespace rushlight
