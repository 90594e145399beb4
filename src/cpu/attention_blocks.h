#pragma once

// What a thread does to blocks of one head in both directions of attention: it brings rows into the
// compute type `T`, multiplies them, and prepares masks and dropout.

#include <algorithm>
#include <cstring>
#include <limits>
#include <vector>

#include "core/plans/attention.h"
#include "core/tensors.h"
#include "cpu/attention_kernel.h"
#include "cpu/blocked_product.h"
#include "cpu/convert.h"
#include "cpu/lane_rows.h"
#include "cpu/random.h"
#include "cpu/strided_copy.h"

namespace rushlight::cpu {

/// The queries whose scores are held at once: whole tiles of a product, and squares of dropout.
inline constexpr std::int64_t kStrip = 48;

/// Consecutive queries or keys.
struct Span {
  std::int64_t end() const { return first + count; }
  /// Its part of at most `length` from `start` on.
  Span from(std::int64_t start, std::int64_t length) const {
    return {start, std::min(length, end() - start)};
  }

  std::int64_t first;
  std::int64_t count;
};

template <class T>
class AttentionBlocks {
 public:
  /// A matrix in `T`.
  struct Block {
    T* row(std::int64_t index) const { return data + index * pitch; }
    Matrices matrix(std::int64_t rows, std::int64_t columns) const {
      return {reinterpret_cast<std::byte*>(data), 0, pitch, 1, static_cast<int>(rows),
              static_cast<int>(columns)};
    }
    Matrices transposed(std::int64_t rows, std::int64_t columns) const {
      return {reinterpret_cast<std::byte*>(data),
              0,
              1,
              pitch,
              static_cast<int>(columns),
              static_cast<int>(rows)};
    }
    void clear(std::int64_t rows) const { std::fill_n(data, rows * pitch, T{0}); }

    T* data = nullptr;
    std::int64_t pitch = 0;
  };

  /// Blocks have at most `most_keys`, a multiple of `kLaneUnit`.
  AttentionBlocks(const AttentionPlan& plan, std::int64_t most_keys)
      : plan_(plan), most_keys_(most_keys) {
    if (plan.mask.data != nullptr) mask_ = allocate(2, most_keys);
    if (plan.dropout.applies()) factors_ = allocate(kSide, most_keys);
  }

  /// Its rows are padded.
  Block allocate(std::int64_t rows, std::int64_t columns) {
    memory_.push_back(allocate_tensor({rows, pad_lanes(columns)}, dtype_of<T>, kCPU));
    return {static_cast<T*>(memory_.back().data_ptr()), pad_lanes(columns)};
  }
  /// With a column for each key, and a pitch that spreads its rows over the cache's sets.
  Block allocate_by_key(std::int64_t rows) { return allocate(rows, most_keys_ + kLaneUnit); }

  void select_head(std::int64_t head) {
    for (int dim = kHeadRank - 1; dim >= 0; head /= plan_.heads[dim--]) {
      head_[dim] = head % plan_.heads[dim];
    }
  }

  std::byte* address(const HeadMatrices& matrices, std::int64_t row) const {
    return matrices.data + head_offset(matrices.head_strides) + row * matrices.row_stride;
  }

  /// Those of the keys that the query sees, if the mask lets it.
  Span visible(Span keys, std::int64_t query) const {
    return {keys.first,
            std::clamp<std::int64_t>(query + plan_.diagonal + 1 - keys.first, 0, keys.count)};
  }

  /// The keys up to the last one that the mask shows to any of the queries.
  Span unmasked(Span keys, Span queries) const {
    if (mask_.data == nullptr) return keys;
    const T hidden = plan_.mask_dtype == kBool ? T{0} : -std::numeric_limits<T>::infinity();
    std::int64_t count = 0;
    for (std::int64_t query = queries.first; query < queries.end(); ++query) {
      const T* mask = mask_row(query, keys);
      std::int64_t end = keys.count;
      while (end > count && mask[end - 1] == hidden) --end;
      count = end;
    }
    return {keys.first, count};
  }

  /// Copies rows, and pads them with zeros.
  void pack(Block to, const HeadMatrices& from, Span rows, std::int64_t width) const {
    const std::byte* source = address(from, rows.first);
    for (std::int64_t i = 0; i < rows.count; ++i, source += from.row_stride) {
      convert(to.row(i), source, width, widen_);
      std::fill(to.row(i) + width, to.row(i) + pad_lanes(width), T{0});
    }
  }

  /// The rows where they lie, or in `buffer` if they must be converted.
  Block view(Block buffer, const HeadMatrices& from, Span rows, std::int64_t width) const {
    if (widen_ == nullptr) {
      return {reinterpret_cast<T*>(address(from, rows.first)),
              from.row_stride / std::int64_t{sizeof(T)}};
    }
    pack(buffer, from, rows, width);
    return buffer;
  }

  /// Pads with zeros too.
  void transpose(Block to, Block from, std::int64_t rows, std::int64_t width) const {
    copy_(reinterpret_cast<std::byte*>(to.data), reinterpret_cast<const std::byte*>(from.data),
          {rows, 1, from.pitch}, {width, to.pitch, 1});
    for (std::int64_t i = 0; i < width; ++i) {
      std::fill(to.row(i) + rows, to.row(i) + pad_lanes(rows), T{0});
    }
  }

  void unpack(const HeadMatrices& to, Span rows, Block from, std::int64_t width) const {
    std::byte* destination = address(to, rows.first);
    for (std::int64_t i = 0; i < rows.count; ++i, destination += to.row_stride) {
      convert(destination, from.row(i), width, narrow_);
    }
  }

  enum class Result : bool { Replaces, Adds };

  /// alpha * a @ b, for the first `columns` of `b` and their padding.
  void multiply(Block out, Result result, T alpha, const Matrices& a, Block b,
                std::int64_t columns) {
    if (scratch_ == nullptr) {
      const std::int64_t longest =
          std::max({most_keys_, kStrip, plan_.head_size, plan_.value_size});
      scratch_ = allocate(kCopiedRows + pad_lanes(longest) + kLaneUnit,
                          std::min<std::int64_t>(longest, kBlockDepth))
                     .data;
    }
    SmallProducts product{.out = out.matrix(a.rows, pad_lanes(columns)),
                          .a = a,
                          .b = b.matrix(a.columns, pad_lanes(columns)),
                          .bias = {}};
    const T beta = 1;
    std::memcpy(product.alpha, &alpha, sizeof(T));
    std::memcpy(product.beta, &beta, sizeof(T));
    if (result == Result::Adds) product.bias = product.out;
    products_.run(product, 0, 1, scratch_);
  }

  /// Describes one query's scores for these keys. It is called for consecutive queries, starting at
  /// a multiple of `kStrip`.
  ScoreRow<T> score_row(T* scores, std::int64_t query, Span keys) {
    return {scores,
            visible(keys, query).count,
            pad_lanes(keys.count),
            mask_.data != nullptr ? mask_row(query, keys) : nullptr,
            plan_.mask_dtype == kBool,
            factors_.data != nullptr ? dropout_row(query, keys) : nullptr};
  }

 private:
  static constexpr std::int64_t kSide = AttentionDropout::kSide;

  static Converter converter(ScalarType from, ScalarType to) {
    return from == to ? nullptr : find_converter(from, to);
  }
  static void convert(void* to, const void* from, std::int64_t count, Converter converter) {
    if (converter != nullptr) return converter(to, from, count);
    std::memcpy(to, from, count * sizeof(T));
  }

  std::int64_t head_offset(const PerHeadDim& strides) const {
    return head_[0] * strides[0] + head_[1] * strides[1] + head_[2] * strides[2];
  }

  const T* mask_row(std::int64_t query, Span keys) const {
    const std::int64_t bytes = element_size(plan_.mask_dtype);
    const std::int64_t step = plan_.mask_column_stride;
    const std::byte* source = address(plan_.mask, query) + keys.first * step;
    if (step != bytes) {
      auto* gathered = reinterpret_cast<std::byte*>(mask_.row(1));
      find_strided_copy(bytes)(gathered, source, {keys.count, 1, step / bytes}, {});
      source = gathered;
    }
    convert(mask_.data, source, keys.count, widen_mask_);
    std::fill(mask_.data + keys.count, mask_.data + pad_lanes(keys.count), T{0});
    return mask_.data;
  }

  const T* dropout_row(std::int64_t query, Span keys) const {
    if (query % kSide == 0) draw_squares(query / kSide, keys);
    return factors_.row(query % kSide);
  }

  void draw_squares(std::int64_t band, Span keys) const {
    constexpr std::int64_t kHalfSide = kSide / 2;
    const AttentionDropout& dropout = plan_.dropout;
    const RandomPlan random{
        .law = {.distribution = Distribution::Bernoulli, .probability = dropout.kept},
        .seed = dropout.seed,
        .counter = dropout.counter + head_offset(dropout.head_strides)};
    const auto draw = RUSHLIGHT_CHOSEN(draw);
    const auto boost = static_cast<T>(dropout.boost());
    std::int64_t square = band * AttentionDropout::squares(plan_.keys) + keys.first / kSide;
    for (std::int64_t left = 0; left < keys.count; left += kSide, ++square) {
      float kept[kHalfSide][kHalfSide][2][2];
      draw(kept, random, square * kSide * kSide, kSide * kSide);
      for (std::int64_t row = 0; row < kSide; ++row) {
        T* factors = factors_.row(row) + left;
        for (std::int64_t column = 0; column < kHalfSide; ++column) {
          const float* pair = kept[row % kHalfSide][column][row / kHalfSide];
          factors[column] = pair[0] * boost;
          factors[column + kHalfSide] = pair[1] * boost;
        }
      }
    }
  }

  const AttentionPlan& plan_;
  std::int64_t most_keys_;
  BlockKernel products_ = RUSHLIGHT_CHOSEN(block_kernel)(dtype_of<T>);
  StridedCopy copy_ = find_strided_copy(sizeof(T));
  /// Null where a copy will do.
  Converter widen_ = converter(plan_.dtype, dtype_of<T>);
  Converter narrow_ = converter(dtype_of<T>, plan_.dtype);
  Converter widen_mask_ = converter(plan_.mask_dtype, dtype_of<T>);

  std::vector<Tensor> memory_;
  T* scratch_ = nullptr;
  /// A converted row, and room to gather one.
  Block mask_;
  Block factors_;
  PerHeadDim head_ = {};
};

}  // namespace rushlight::cpu
