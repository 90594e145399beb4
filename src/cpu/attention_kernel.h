#pragma once

#include <cstdint>

#include "cpu/instruction_set.h"

namespace rushlight::cpu {

/// Contiguous rows that start `pitch` elements apart.
template <class T>
struct PitchedRows {
  T* data;
  std::int64_t pitch;
};

/// The scores of one query for a block of keys. Each array has `padded` elements, a multiple of
/// `kLaneUnit`.
template <class T>
struct ScoreRow {
  T* scores;
  /// The keys from here on are hidden.
  std::int64_t visible;
  std::int64_t padded;
  /// Null, or numbers to add, or 0 for each hidden key.
  const T* mask;
  bool mask_is_boolean;
  /// Null, or what dropout multiplies each weight by.
  const T* factors;
};

/// See `AttentionPlan::statistics`.
template <class T>
struct SoftmaxStatistics {
  T peak;
  T total;
};

/// The loops of attention that are no matrix products.
template <class T>
struct AttentionKernel {
  /// Counts the scores into the statistics, and replaces them by weights relative to the new peak.
  /// The `width` weighted sums of earlier values, which are padded, are brought to that peak.
  void (*weigh)(const ScoreRow<T>& row, SoftmaxStatistics<T>& statistics, T* sums,
                std::int64_t width);
  /// Replaces the scores by their final weights, and `slopes`, the gradient of those, by that of
  /// the scores. `mean_slope` is the weighted mean over all keys.
  void (*differentiate)(const ScoreRow<T>& row, SoftmaxStatistics<T> statistics, T* slopes,
                        T mean_slope);
  /// The row is padded.
  void (*scale_row)(T* row, std::int64_t width, T factor);

  // Products with one vector, which read a cache of keys and values where it lies.

  /// out[i] = scale * dot(x, rows[i]).
  void (*dot_rows)(T* out, const T* x, PitchedRows<const T> rows, std::int64_t count,
                   std::int64_t width, T scale);
  /// sums += weights[i] * rows[i]. The weights are padded with zeros.
  void (*add_rows)(T* sums, const T* weights, PitchedRows<const T> rows, std::int64_t count,
                   std::int64_t width);
};

RUSHLIGHT_FOR_EACH_SET(template <class T> AttentionKernel<T> attention_kernel());

}  // namespace rushlight::cpu
