#include "math/rows.h"

#include "cpu/row_kernel.h"
#include "cpu/simd/vector.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

/// Sums are chains of this many terms, which are then added to the total.
constexpr std::int64_t kChainAlong = 64;
constexpr std::int64_t kChainAcross = RowKernel::kChainAcross;

template <template <class> class FunctionFor, class T>
struct Loops {
  using V = Vector<T>;
  using Function = FunctionFor<V>;
  using Sums = math::Sums<V>;
  using Summary = math::RowSummary<V>;
  static constexpr int kStep = V::kLanes;

  RUSHLIGHT_INLINE static T* row_of(LaneRows rows, std::int64_t row) {
    return reinterpret_cast<T*>(rows.data + row * rows.pitch);
  }

  RUSHLIGHT_INLINE static V gradient_at(const RowBlock& block, std::int64_t row, std::int64_t at) {
    return Function::kForward ? V(0) : load(row_of(block.gradient, row) + at);
  }

  RUSHLIGHT_INLINE static V kept_at(const RowBlock& block, std::int64_t row, std::int64_t at,
                                    V peak) {
    return math::kept_of<Function>(load(row_of(block.input, row) + at), peak);
  }

  RUSHLIGHT_INLINE static Sums add(const Sums& a, const Sums& b) {
    return math::add_sums<Function>(a, b);
  }

  RUSHLIGHT_INLINE static V peak_along(const T* line, std::int64_t length) {
    V even = math::larger(load(line + length - kStep), Summary::kNoPeak);
    V odd = load(line);
    for (std::int64_t at = kStep; at + kStep < length; at += 2 * kStep) {
      even = math::larger(even, load(line + at));
      odd = math::larger(odd, load(line + (at + 2 * kStep <= length ? at + kStep : at)));
    }
    return V(hn::MaxOfLanes(typename V::Tag(), math::larger(even, odd).raw));
  }

  /// Sums the vectors that start before `end`, and leaves what is kept of them in the output.
  RUSHLIGHT_INLINE static Sums sum_along(const RowBlock& block, std::int64_t row, std::int64_t end,
                                         V peak) {
    Sums total = {0, 0, 0};
    for (std::int64_t at = 0; at < end;) {
      const std::int64_t stop = end - at < kChainAlong * kStep ? end : at + kChainAlong * kStep;
      Sums chain = {0, 0, 0};
      for (; at < stop; at += kStep) {
        // The next line arrives while this one keeps the processor busy.
        __builtin_prefetch(row_of(block.input, row + 1) + at, 0, 2);
        const V kept = kept_at(block, row, at, peak);
        if (Function::kForward) store(row_of(block.output, row) + at, kept);
        chain = add(chain, Function::terms(kept, gradient_at(block, row, at)));
      }
      total = add(total, chain);
    }
    return total;
  }

  [[gnu::flatten]] static void along(const RowBlock& given) {
    const RowBlock block = given;
    // A line's last vector ends with the line, so it may overlap the one before.
    const std::int64_t last = block.length - kStep;
    const auto is_new = V::lane_numbers() >= V(static_cast<T>(-block.length & (kStep - 1)));
    for (std::int64_t row = 0; row < block.rows; ++row) {
      T* output = row_of(block.output, row);
      const V peak = Function::kForward ? peak_along(row_of(block.input, row), block.length) : 0;
      const V last_kept = kept_at(block, row, last, peak);
      const V last_gradient = gradient_at(block, row, last);
      const Sums last_terms = Function::terms(last_kept, last_gradient);
      Sums sums = sum_along(block, row, last, peak);
#pragma GCC unroll 3
      for (int i = 0; i < Function::kSums; ++i) {
        const V lanes = sums[i] + math::select(is_new, last_terms[i], 0);
        sums[i] = V(hn::SumOfLanes(typename V::Tag(), lanes.raw));
      }
      const Sums settled = Function::settle(sums);
      const T* kept = Function::kForward ? output : row_of(block.input, row);
      for (std::int64_t at = 0; at < last; at += kStep) {
        store(output + at, Function::result(load(kept + at), gradient_at(block, row, at), settled));
      }
      store(output + last, Function::result(last_kept, last_gradient, settled));
    }
  }

  RUSHLIGHT_INLINE static Summary get(LaneRows summaries, std::int64_t lane) {
    const auto word = [&](int row) { return load(row_of(summaries, row) + lane); };
    return {word(0), {word(1), word(2), word(3)}};
  }

  RUSHLIGHT_INLINE static void put(LaneRows summaries, std::int64_t lane, const Summary& summary) {
    store(row_of(summaries, 0) + lane, summary.peak);
#pragma GCC unroll 3
    for (int i = 0; i < 3; ++i) store(row_of(summaries, i + 1) + lane, summary.sums[i]);
  }

  [[gnu::flatten]] static void reset(LaneRows summaries, std::int64_t lanes) {
    for (std::int64_t lane = 0; lane < lanes; lane += kStep) put(summaries, lane, {});
  }

  [[gnu::flatten]] static void summarize(LaneRows summaries, const RowBlock& given) {
    const RowBlock block = given;
    for (std::int64_t first = 0; first < block.rows; first += kChainAcross) {
      const std::int64_t end =
          block.rows - first < kChainAcross ? block.rows : first + kChainAcross;
      for (std::int64_t lane = 0; lane < block.length; lane += kStep) {
        const Summary before = get(summaries, lane);
        V peak = before.peak;
        for (std::int64_t row = first; Function::kForward && row < end; ++row) {
          peak = math::larger(peak, load(row_of(block.input, row) + lane));
        }
        Sums chain = {0, 0, 0};
        for (std::int64_t row = first; row < end; ++row) {
          __builtin_prefetch(row_of(block.input, row + kChainAcross) + lane, 0, 2);
          chain = add(chain, Function::terms(kept_at(block, row, lane, peak),
                                             gradient_at(block, row, lane)));
        }
        put(summaries, lane, {peak, add(math::raise_peak<Function>(before, peak).sums, chain)});
      }
    }
  }

  [[gnu::flatten]] static void merge(LaneRows summaries, LaneRows others, std::int64_t lanes) {
    for (std::int64_t lane = 0; lane < lanes; lane += kStep) {
      put(summaries, lane,
          math::merge_summaries<Function>(get(summaries, lane), get(others, lane)));
    }
  }

  [[gnu::flatten]] static void settle(LaneRows summaries, std::int64_t lanes) {
    for (std::int64_t lane = 0; lane < lanes; lane += kStep) {
      const Summary summary = get(summaries, lane);
      put(summaries, lane, {summary.peak, Function::settle(summary.sums)});
    }
  }

  [[gnu::flatten]] static void apply(LaneRows summaries, const RowBlock& given) {
    const RowBlock block = given;
    const std::int64_t abreast = rows_abreast(block.input);
    for (std::int64_t first = 0; first < block.rows; first += abreast) {
      const std::int64_t end = block.rows - first < abreast ? block.rows : first + abreast;
      for (std::int64_t lane = 0; lane < block.length; lane += kStep) {
        const Summary summary = get(summaries, lane);
        for (std::int64_t row = first; row < end; ++row) {
          __builtin_prefetch(row_of(block.input, row + abreast) + lane);
          __builtin_prefetch(row_of(block.output, row + abreast) + lane, 1);
          store(row_of(block.output, row) + lane,
                Function::result(kept_at(block, row, lane, summary.peak),
                                 gradient_at(block, row, lane), summary.sums));
        }
      }
    }
  }

  static constexpr RowKernel kKernel{along, reset, summarize, merge, settle, apply};
};

template <template <class> class Function>
RowKernel kernel_in(ScalarType compute) {
  return compute == kFloat ? Loops<Function, float>::kKernel : Loops<Function, double>::kKernel;
}

}  // namespace

RowKernel find_row_kernel(RowFunction function, ScalarType compute) {
  switch (function) {
    case RowFunction::Softmax: return kernel_in<math::Softmax>(compute);
    case RowFunction::LogSoftmax: return kernel_in<math::LogSoftmax>(compute);
    case RowFunction::SoftmaxBackward: return kernel_in<math::SoftmaxBackward>(compute);
    case RowFunction::LogSoftmaxBackward: break;
  }
  return kernel_in<math::LogSoftmaxBackward>(compute);
}

}  // namespace rushlight::cpu::RUSHLIGHT_SET
