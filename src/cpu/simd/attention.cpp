#include "cpu/attention_kernel.h"
#include "cpu/simd/vector.h"
#include "math/rows.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

template <class T>
constexpr T kHidden = -std::numeric_limits<T>::infinity();

/// The weight of a score at this distance from the peak. Those near the subnormal range, which
/// would slow every product that they enter, are zero.
template <class T>
RUSHLIGHT_INLINE Vector<T> weight_at(Vector<T> distance) {
  constexpr T kNegligible = sizeof(T) == sizeof(float) ? -70 : -650;
  return math::exp_of_negative(math::select(distance < kNegligible, Vector(kHidden<T>), distance));
}

template <class T>
[[gnu::noinline]] void apply_mask(const ScoreRow<T>& row) {
  for (std::int64_t i = 0; row.mask != nullptr && i < row.visible; i += kLanes<T>) {
    const Vector<T> score = load(row.scores + i);
    const Vector<T> mask = load(row.mask + i);
    store(row.scores + i, row.mask_is_boolean
                              ? math::select(mask == T{0}, Vector(kHidden<T>), score)
                              : score + mask);
  }
  for (std::int64_t i = row.visible / kLanes<T> * kLanes<T>; i < row.padded; i += kLanes<T>) {
    const auto is_visible = Vector<T>::lane_numbers() < static_cast<T>(row.visible - i);
    store(row.scores + i, math::select(is_visible, load(row.scores + i), kHidden<T>));
  }
}

template <class T>
void scale_row(T* row, std::int64_t width, T factor) {
  for (std::int64_t i = 0; i < width; i += kLanes<T>) store(row + i, load(row + i) * factor);
}

template <class T>
[[gnu::flatten]] void weigh(const ScoreRow<T>& given, SoftmaxStatistics<T>& statistics, T* sums,
                            std::int64_t width) {
  using V = Vector<T>;
  apply_mask(given);
  const ScoreRow<T> row = given;
  V peak = statistics.peak;
  for (std::int64_t i = 0; i < row.padded; i += kLanes<T>) {
    peak = math::larger(peak, load(row.scores + i));
  }
  peak = V(hn::MaxOfLanes(typename V::Tag(), peak.raw));

  V total = T{0};
  for (std::int64_t i = 0; i < row.padded; i += kLanes<T>) {
    const V weight = weight_at(load(row.scores + i) - peak);
    total = total + weight;
    store(row.scores + i, row.factors != nullptr ? weight * load(row.factors + i) : weight);
  }
  const T decay = hn::GetLane(weight_at(V(statistics.peak) - peak).raw);
  scale_row(sums, width, decay);
  statistics = {hn::GetLane(peak.raw), statistics.total * decay + total_of(total)};
}

template <class T>
[[gnu::flatten]] void differentiate(const ScoreRow<T>& given, SoftmaxStatistics<T> statistics,
                                    T* slopes, T mean_slope) {
  using V = Vector<T>;
  apply_mask(given);
  const ScoreRow<T> row = given;
  const V share = statistics.total == 0 ? 0 : 1 / statistics.total;
  for (std::int64_t i = 0; i < row.padded; i += kLanes<T>) {
    const V weight = weight_at(load(row.scores + i) - V(statistics.peak)) * share;
    const V factor = row.factors != nullptr ? load(row.factors + i) : V(1);
    store(row.scores + i, weight * factor);
    store(slopes + i, weight * math::multiply_add(load(slopes + i), factor, -mean_slope));
  }
}

/// Rows of a cache may lie too far apart for the processor to foresee.
constexpr int kRowsAhead = 8;

template <class T>
void dot_rows(T* out, const T* x, PitchedRows<const T> rows, std::int64_t count, std::int64_t width,
              T scale) {
  for (std::int64_t i = 0; i < count; ++i, rows.data += rows.pitch) {
    Vector<T> sum = T{0};
    std::int64_t j = 0;
    for (; j + kLanes<T> <= width; j += kLanes<T>) {
      __builtin_prefetch(rows.data + kRowsAhead * rows.pitch + j);
      sum = math::multiply_add(load(x + j), load(rows.data + j), sum);
    }
    T tail = 0;
    for (; j < width; ++j) tail += x[j] * rows.data[j];
    out[i] = (total_of(sum) + tail) * scale;
  }
}

template <class T>
void add_rows(T* sums, const T* weights, PitchedRows<const T> rows, std::int64_t count,
              std::int64_t width) {
  constexpr int kTogether = 4;
  for (std::int64_t i = 0; i < count; i += kTogether) {
    // The last row stands in for those beyond it, whose weights are zero.
    const T* row[kTogether];
#pragma GCC unroll 4
    for (int k = 0; k < kTogether; ++k) {
      row[k] = rows.data + (i + k < count ? i + k : count - 1) * rows.pitch;
    }
    const T weight[kTogether] = {weights[i], weights[i + 1], weights[i + 2], weights[i + 3]};
    std::int64_t j = 0;
    for (; j + kLanes<T> <= width; j += kLanes<T>) {
      Vector<T> sum = load(sums + j);
#pragma GCC unroll 4
      for (int k = 0; k < kTogether; ++k) {
        __builtin_prefetch(row[k] + kRowsAhead * rows.pitch + j);
        sum = math::multiply_add(load(row[k] + j), weight[k], sum);
      }
      store(sums + j, sum);
    }
    for (; j < width; ++j) {
      for (int k = 0; k < kTogether; ++k) sums[j] += weight[k] * row[k][j];
    }
  }
}

}  // namespace

template <class T>
AttentionKernel<T> attention_kernel() {
  return {weigh<T>, differentiate<T>, scale_row<T>, dot_rows<T>, add_rows<T>};
}

template AttentionKernel<float> attention_kernel();
template AttentionKernel<double> attention_kernel();

}  // namespace rushlight::cpu::RUSHLIGHT_SET
