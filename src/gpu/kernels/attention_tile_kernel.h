#pragma once

// Attention in tiles, with a running softmax, after Dao, "FlashAttention-2" (2023). The gradients
// of the queries and of the keys each have a pass of their own, which computes the weights again,
// so that no two groups add to one place.

#include "gpu/kernels/attention_multiplier.h"

namespace rushlight::gpu {

enum class AttentionPass : std::uint8_t { Forward, ToQueries, ToKeys };
enum class MaskGradient : std::uint8_t { None, PerScore, PerKey };

/// What the backward passes know of a query: its peak, what its weights are multiplied by, the
/// weighted mean of their gradients, and nothing.
inline constexpr int kQueryRecordLength = 4;

/// The grid has the heads of a band, then the tiles with their parts and blocks of columns, and
/// then the bands.
struct AttentionTileKernel {
  AttentionPass pass;
  AttentionTiling tiling;
  MaskForm mask;
  bool drops;
  MaskGradient mask_gradient;
  ScalarType output;

  struct Arguments {
    ScoreArguments scores;
    HeadArgument gradient;
    HeadArgument records;
    HeadArgument query_gradient;
    HeadArgument key_gradient;
    HeadArgument value_gradient;
    /// A column if it is `PerKey`.
    HeadArgument mask_gradient;

    PerHead first_philox_block;
    Argument<std::uint64_t> seed;
    Argument<float> kept;
    RealArgument boost;

    Argument<std::uint32_t> heads;
    Argument<std::uint32_t> heads_in_band;
    Argument<std::uint32_t> tiles;
    Divisor parts;
    Divisor column_blocks;
  };

  static int group_size() { return kGroupSize; }
  void trace(const Arguments& arguments) const;
};

}  // namespace rushlight::gpu
