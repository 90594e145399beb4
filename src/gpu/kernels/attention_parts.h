#pragma once

// What the routes of attention share.

#include <array>
#include <cstdint>
#include <numbers>
#include <vector>

#include "core/dtypes.h"
#include "gpu/kernels/attention.h"
#include "gpu/kernels/reals.h"
#include "math/rows.h"
#include "rushlight/tensor.h"

namespace rushlight::gpu {

/// One head's place in the batch.
using Head = std::array<U32, kHeadRank>;

/// Arguments: the sizes of the batch.
class HeadCounts {
 public:
  HeadCounts() = default;
  HeadCounts(const PerHeadDim& heads);

  Head head_at(U32 number) const;
  /// The results of later parts follow each other along the outermost dimension.
  Head in_part(Head head, U32 part) const;

 private:
  Argument<std::uint32_t> outer_;
  Divisor middle_;
  Divisor inner_;
};

/// Arguments: a number that has a step along each dimension of the batch.
class PerHead {
 public:
  PerHead() = default;
  PerHead(std::uint64_t first, const PerHeadDim& steps);

  U64 of(const Head& head) const;

 private:
  Argument<std::uint64_t> first_;
  std::array<Argument<std::int64_t>, kHeadRank> steps_;
};

/// The matrix of one head.
struct HeadRows {
  U64 address(U32 row) const { return start + cast<std::uint64_t>(row) * stride; }
  ElementPointer at(ScalarType dtype, U32 row, U32 column = 0) const {
    return ElementPointer(address(row), {dtype}) + column;
  }

  U64 start;
  U64 stride;
};

/// Arguments: `HeadMatrices`.
class HeadArgument {
 public:
  HeadArgument() = default;
  HeadArgument(const HeadMatrices& matrices);

  HeadRows of(const Head& head) const { return {start_.of(head), row_stride_()}; }

 private:
  PerHead start_;
  Argument<std::uint64_t> row_stride_;
};

/// Arguments: what every kernel that computes scores needs of a plan.
struct ScoreArguments {
  ScoreArguments(const AttentionPlan& plan, std::int64_t length_of_parts);

  HeadCounts heads;
  HeadArgument query;
  HeadArgument key;
  HeadArgument value;
  HeadArgument mask;
  HeadArgument out;
  HeadArgument statistics;
  Argument<std::uint64_t> mask_column_stride;
  Argument<std::uint32_t> has_statistics;
  Argument<std::uint32_t> queries;
  Argument<std::uint32_t> keys;
  Argument<std::uint32_t> head_size;
  Argument<std::uint32_t> value_size;
  Argument<std::uint32_t> part_length;
  Argument<std::int32_t> diagonal;
  RealArgument scale;
};

template <class T>
inline constexpr T kHiddenScore = -std::numeric_limits<T>::infinity();

/// Part of a key.
struct MaskForm {
  static MaskForm of(const AttentionPlan& plan) {
    return {plan.mask.data != nullptr, plan.mask_dtype};
  }

  template <class T>
  Value<T> apply(Value<T> score, U64 address) const {
    if (!is_present) return score;
    const ElementPointer element(address, {dtype});
    if (dtype == kBool) return select(element.load()[0] != 0, score, kHiddenScore<T>);
    return score + load_reals<T>(dtype, element, 1)[0];
  }

  bool is_present;
  ScalarType dtype;
};

/// The weight of a score at this distance from the peak. The error of float32's grows with the
/// distance, but no faster than the distance's own.
inline F32 weight_at(F32 distance) { return fast_exp2(distance * std::numbers::log2e_v<float>); }
F64 weight_at(F64 distance);

/// What weights with this total are multiplied by.
template <class T>
Value<T> share_of(Value<T> total) {
  return select(total == T{0}, Value<T>(0), T{1} / total);
}

// The host's side.

/// Whether all rows of the plan's dtype consist of whole, aligned vectors.
bool has_vector_rows(const AttentionPlan& plan);

/// Contiguous matrices in the compute dtype, for each part of each head.
struct HeadWorkspace {
  HeadWorkspace(GpuBackend& backend, const AttentionPlan& plan, std::int64_t parts,
                std::int64_t rows, std::int64_t width);

  Tensor memory;
  HeadMatrices matrices;
};

/// A result that is a sum over keys or over queries.
struct SummedResult {
  HeadMatrices AttentionPlan::* slot;
  std::int64_t rows;
  std::int64_t width;
  ScalarType dtype;
};

/// Calls `launch` with a plan and the dtype of its results. If the sums are cut into several parts,
/// those results are workspaces, which further launches then merge.
void run_in_parts(GpuBackend& backend, const AttentionPlan& plan, std::int64_t parts,
                  ArrayRef<SummedResult> results,
                  FunctionRef<void(const AttentionPlan& plan, ScalarType output)> launch);

/// The parts that give an idle GPU more groups, each with at least `least` of the `length` terms.
std::int64_t parts_to_fill(const Limits& limits, std::int64_t groups, std::int64_t length,
                           std::int64_t least);

/// A group for each query. Returns false, having done nothing, if that does not suit the plan.
bool decode_attention(GpuBackend& backend, const AttentionPlan& plan);
void attend_in_tiles(GpuBackend& backend, const AttentionPlan& plan);

}  // namespace rushlight::gpu
