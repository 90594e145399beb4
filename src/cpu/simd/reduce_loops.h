#pragma once

// The loops of a reducer (math/reducer.h). Each lane reduces a column of vectors: batches in short
// chains, and the chains in pairs. Along a row, the lanes are then combined in pairs too.

#include <cstring>
#include <limits>
#include <utility>

#include "cpu/reduce_kernel.h"
#include "cpu/simd/narrow.h"
#include "math/reducers.h"

namespace rushlight::cpu::RUSHLIGHT_SET {

/// The even lanes of `low` and then of `high`, or their odd ones.
template <bool kOdd, class Term>
RUSHLIGHT_INLINE Term alternate_lanes(const Term& low, const Term& high) {
  using V = math::Part<Term>;
  const auto pick = [](const V& first, const V& second) {
    const typename V::Tag tag;
    return V(kOdd ? hn::ConcatOdd(tag, second.raw, first.raw)
                  : hn::ConcatEven(tag, second.raw, first.raw));
  };
  return math::partwise(pick, low, high);
}

/// Memory delivers several streams faster than one, if each has a page to itself.
inline constexpr std::int64_t kStreamBytes = 4 << 10;
inline constexpr std::int64_t kStreams = math::kBatch;

/// For a loop that must read one stream, `kBytes` at a time. While it crosses some pages, this
/// fetches as many more side by side.
template <std::int64_t kBytes>
RUSHLIGHT_INLINE void fetch_ahead_in_streams(const void* at) {
  constexpr std::uintptr_t kLine = 64;
  constexpr std::uintptr_t kWindow = kStreams * kStreamBytes;
  const auto address = reinterpret_cast<std::uintptr_t>(at) / kBytes * kBytes;
  const std::uintptr_t line = address % kWindow / kLine;
  const std::uintptr_t first =
      (address / kWindow + 1) * kWindow + line % kStreams * kStreamBytes + line / kStreams * kLine;
#pragma GCC unroll 16
  for (std::uintptr_t i = 0; i < kBytes / kLine; ++i) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie beyond the tensor
    __builtin_prefetch(
        reinterpret_cast<const void*>(first + i % kStreams * kStreamBytes + i / kStreams * kLine),
        0, 2);
  }
}

/// The C++ type of the elements in a term.
template <class Term>
struct ElementIn {
  using Type = typename Term::Element;
};
template <class V>
struct ElementIn<math::Complex<V>> {
  using Type = std::complex<typename V::Element>;
};

/// Terms lie in memory as `Stored`.
template <class R, class Stored = typename ElementIn<typename R::Term>::Type>
class ReduceLoops {
  using Term = typename R::Term;
  using State = typename R::State;
  using V = math::ReducerPart<R>;
  using Position = math::Position<R>;
  using Results = decltype(std::declval<R>().finish(State()));

  static constexpr std::int64_t kWidth = V::kLanes;
  static constexpr std::int64_t kBatch = math::kBatch;
  static constexpr std::int64_t kLongestChain = ReduceKernel::kMostRowsSwept / kBatch;

  /// From one vector of terms to another.
  struct Step {
    std::int64_t elements;
    std::int64_t positions;

    RUSHLIGHT_INLINE Step operator*(std::int64_t times) const {
      return {elements * times, positions * times};
    }
  };

  struct Cursor {
    const Stored* terms;
    std::int64_t position;

    RUSHLIGHT_INLINE Cursor operator+(Step step) const {
      return {terms + step.elements, position + step.positions};
    }
  };

 public:
  static constexpr ReduceKernel kernel() {
    ReduceKernel kernel{
        along, across, combine, finish, dtype_of<Stored>, {}, sizeof(State) / kWidth};
    for_each_result([&]<std::size_t kIndex>() {
      kernel.result_dtypes[kIndex] = math::kDTypeIn<std::tuple_element_t<kIndex, Results>>;
    });
    return kernel;
  }

 private:
  RUSHLIGHT_INLINE ReduceLoops(double parameter, const Position& lane_positions)
      : reducer_(math::make_reducer<R>(static_cast<typename V::Element>(parameter))),
        lane_positions_(lane_positions) {}

  template <std::size_t kIndex = 0, class Visit>
  RUSHLIGHT_INLINE static constexpr void for_each_result(const Visit& visit) {
    visit.template operator()<kIndex>();
    if constexpr (kIndex + 1 < std::tuple_size_v<Results>) for_each_result<kIndex + 1>(visit);
  }

  [[gnu::flatten]] static void along(std::byte* states, const Rows& rows) {
    ReduceLoops loops(rows.parameter, Position::lane_numbers());
    const std::int64_t row_bytes = rows.length * std::int64_t{sizeof(Stored)};
    loops.fetches_ahead_ = row_bytes < kStreams * kStreamBytes && rows.pitch < 2 * rows.length &&
                           rows.count * row_bytes > kStreams * kStreamBytes;
    Cursor row{reinterpret_cast<const Stored*>(rows.data), rows.position};
    for (std::int64_t done = 0; done < rows.count; done += kWidth) {
      const std::int64_t count = rows.count - done < kWidth ? rows.count - done : kWidth;
      State block[kWidth + 1];
      for (std::int64_t i = 0; i < count; ++i, row.terms += rows.pitch) {
        loops.reduce_row(block[i], row, rows);
      }
      loops.gather_lanes(block, count);
      reinterpret_cast<State*>(states)[done / kWidth] = block[0];
    }
  }

  [[gnu::flatten]] static void across(std::byte* bytes, const Rows& rows) {
    const ReduceLoops loops(rows.parameter, 0);
    State* const states = reinterpret_cast<State*>(bytes);
    const Cursor first{reinterpret_cast<const Stored*>(rows.data), rows.position};
    const Step down{rows.pitch, 1};
    const std::int64_t whole = rows.length / kWidth;
    const auto column = [&](std::int64_t index) { return first + Step{kWidth, 0} * index; };
    if (rows.count <= ReduceKernel::kMostRowsSwept) {
      loops.sweep(states, whole, first, rows.count, down);
    } else {
      for (std::int64_t i = 0; i < whole; ++i)
        loops.fold_column(states[i], column(i), rows.count, down);
    }
    if (whole * kWidth == rows.length) return;

    std::int64_t row = rows.count;
    while (row > 0 && overruns(column(whole) + down * (row - 1), rows)) --row;
    loops.fold_column(states[whole], column(whole), row, down);
    for (; row < rows.count; ++row) {
      loops.add_some(states[whole], column(whole) + down * row, rows.length % kWidth, rows);
    }
  }

  [[gnu::flatten]] static void combine(std::byte* states, const std::byte* others,
                                       std::int64_t count, double parameter) {
    const ReduceLoops loops(parameter, 0);
    for (std::int64_t i = 0; i * kWidth < count; ++i) {
      loops.join(reinterpret_cast<State*>(states)[i], reinterpret_cast<const State*>(others)[i]);
    }
  }

  [[gnu::flatten]] static void finish(std::byte* const* results, const std::byte* states,
                                      std::int64_t count, double parameter) {
    const ReduceLoops loops(parameter, 0);
    for (std::int64_t i = 0; i * kWidth < count; ++i) {
      const Results values = loops.reducer_.finish(reinterpret_cast<const State*>(states)[i]);
      for_each_result([&]<std::size_t kIndex>() {
        using Result = typename ElementIn<std::tuple_element_t<kIndex, Results>>::Type;
        if (results[kIndex] == nullptr) return;
        store(reinterpret_cast<Result*>(results[kIndex]) + i * kWidth, std::get<kIndex>(values));
      });
    }
  }

  RUSHLIGHT_INLINE void reduce_row(State& total, Cursor row, const Rows& rows) const {
    const Step next{kWidth, kWidth};
    const std::int64_t vectors = rows.length / kWidth;
    fold(total, row, vectors, next);
    if (rows.length % kWidth != 0)
      add_some(total, row + next * vectors, rows.length % kWidth, rows);
  }

  /// Leaves all lanes of `block[i]`, combined, in lane `i` of the first.
  RUSHLIGHT_INLINE void gather_lanes(State* block, std::int64_t count) const {
    for (std::int64_t spread = kWidth; spread > 1; spread /= 2, count = (count + 1) / 2) {
      if (count % 2 != 0) block[count] = block[count - 1];
      for (std::int64_t i = 0; i < count; i += 2) {
        State even;
        State odd;
#pragma GCC unroll 8
        for (std::size_t word = 0; word < even.size(); ++word) {
          even[word] = alternate_lanes<false>(block[i][word], block[i + 1][word]);
          odd[word] = alternate_lanes<true>(block[i][word], block[i + 1][word]);
        }
        join(even, odd);
        block[i / 2] = even;
      }
    }
  }

  /// A batch of rows at a time, since the processor foresees only so many streams.
  RUSHLIGHT_INLINE void sweep(State* states, std::int64_t columns, Cursor row, std::int64_t count,
                              Step down) const {
    for (std::int64_t i = 0; i < columns; ++i) states[i] = reducer_.identity();
    for (; count > 0; count -= kBatch, row = row + down * kBatch) {
      Cursor at = row;
      for (std::int64_t i = 0; i < columns; ++i, at.terms += kWidth) {
        if (count >= kBatch) {
          join(states[i], batch(at, down));
        } else {
          join(states[i], few(at, count, down));
        }
      }
    }
  }

  /// The state for any number of vectors.
  RUSHLIGHT_INLINE void fold(State& total, Cursor first, std::int64_t count, Step step) const {
    const std::int64_t batches = count / kBatch;
    const bool streams =
        step.elements == kWidth && batches * kWidth * std::int64_t{sizeof(Stored)} >= kStreamBytes;
    if (batches > 0) {
      fold_batches(total, first, batches, streams ? step : step * kBatch,
                   streams ? step * batches : step);
    } else {
      total = reducer_.identity();
    }
    if (count % kBatch != 0)
      join(total, few(first + step * (batches * kBatch), count % kBatch, step));
  }

  [[gnu::noinline, gnu::flatten]] void fold_column(State& total, Cursor first, std::int64_t count,
                                                   Step down) const {
    fold(total, first, count, down);
  }

  /// The batches lie `between` apart, and a batch's vectors `within`.
  [[gnu::noinline, gnu::flatten]] void fold_batches(State& total, Cursor first, std::int64_t count,
                                                    Step between, Step within) const {
    // Chains are paired as a binary counter carries: recursion leaves memory idle part of the time.
    State unpaired[std::numeric_limits<std::int64_t>::digits];
    State* end = unpaired;
    for (std::uint64_t chains = 1;; ++chains) {
      State sum = reducer_.identity();
      const std::int64_t rest = count > kLongestChain ? count - kLongestChain : 0;
      for (; count > rest; --count, first = first + between) {
        if (fetches_ahead_) fetch_ahead_in_streams<kBatch * kWidth * sizeof(Stored)>(first.terms);
        join(sum, batch(first, within));
      }
      for (auto bits = rest > 0 ? chains : 0; bits % 2 == 0 && end != unpaired; bits /= 2) {
        join(*--end, sum);
        sum = *end;
      }
      if (rest == 0) {
        total = sum;
        return;
      }
      *end++ = sum;
    }
  }

  RUSHLIGHT_INLINE State batch(Cursor first, Step step) const {
    if constexpr (math::HasShortcut<R>) {
      math::Batch<Term> terms;
      math::Batch<Position> positions;
#pragma GCC unroll 8
      for (std::int64_t i = 0; i < kBatch; ++i) {
        terms[i] = load((first + step * i).terms);
        positions[i] =
            i == 0 ? positions_at(first.position) : positions[i - 1] + as_positions(step.positions);
      }
      const auto [state, valid] = math::shortcut_at(reducer_, terms, positions);
      if (valid.all()) [[likely]] {
        return state;
      }
      // Lane by lane, so that no result depends on its neighbours.
      return math::select_state(valid, state, few(first, kBatch, step));
    } else if constexpr (R::kCost == math::Cost::Cheap) {
      return math::pairwise([&](std::int64_t i) { return start(first + step * i); },
                            [&](const State& a, const State& b) { return reducer_.combine(a, b); });
    } else {
      return few(first, kBatch, step);
    }
  }

  RUSHLIGHT_INLINE State few(Cursor first, std::int64_t count, Step step) const {
    State total;
    const auto chain = [&] {
      State sum = start(first);
      for (std::int64_t i = 1; i < count; ++i) sum = reducer_.combine(sum, start(first + step * i));
      total = sum;
    };
    inline_if_cheap(chain);
    return total;
  }

  RUSHLIGHT_INLINE void join(State& total, const State& other) const {
    inline_if_cheap([&] { total = reducer_.combine(total, other); });
  }

  /// Adds the first `count` lanes of a vector.
  [[gnu::noinline, gnu::flatten]] void add_some(State& total, Cursor at, std::int64_t count,
                                                const Rows& rows) const {
    alignas(64) std::byte padded[kWidth * sizeof(Stored)];
    if (overruns(at, rows)) {
      std::memset(padded, 0, sizeof(padded));
      std::memcpy(padded, at.terms, count * sizeof(Stored));
      at.terms = reinterpret_cast<const Stored*>(padded);
    }
    const auto counts = Position::lane_numbers() < as_positions(count);
    join(total, math::select_state(counts, start(at), reducer_.identity()));
  }

  /// A dear reducer's code is there only once for each place that asks for it.
  template <class Body>
  RUSHLIGHT_INLINE static void inline_if_cheap(const Body& body) {
    if constexpr (R::kCost == math::Cost::Cheap) {
      body();
    } else {
      call(body);
    }
  }
  template <class Body>
  [[gnu::noinline, gnu::flatten]] static void call(const Body& body) {
    body();
  }

  RUSHLIGHT_INLINE static bool overruns(Cursor at, const Rows& rows) {
    return reinterpret_cast<const Stored*>(rows.end) - at.terms < kWidth;
  }
  RUSHLIGHT_INLINE static Position as_positions(std::int64_t number) {
    return static_cast<typename Position::Element>(number);
  }
  RUSHLIGHT_INLINE Position positions_at(std::int64_t first) const {
    return lane_positions_ + as_positions(first);
  }
  RUSHLIGHT_INLINE State start(Cursor at) const {
    return math::start_at(reducer_, Term(load(at.terms)), positions_at(at.position));
  }

  R reducer_;
  /// How far each lane's term is beyond that of the first.
  Position lane_positions_;
  /// For many rows close together, each too short for streams of its own.
  bool fetches_ahead_ = false;
};

}  // namespace rushlight::cpu::RUSHLIGHT_SET
