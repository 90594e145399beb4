// All lanes are 64 bits wide: float32 gains accuracy, and few loops serve all dtypes.

#include "cpu/scan_kernel.h"
#include "cpu/simd/vector.h"
#include "math/scans.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

namespace scans = math::scans;

using Doubles = Vector<double>;
using Floats = hn::Rebind<float, Doubles::Tag>;

constexpr int kStep = Doubles::kLanes;

template <class T>
RUSHLIGHT_INLINE auto load_wide(const T* source) {
  if constexpr (std::is_same_v<T, float>) {
    return Doubles(hn::PromoteTo(Doubles::Tag(), hn::LoadU(Floats(), source)));
  } else {
    return load(source);
  }
}

template <class T, class Number>
RUSHLIGHT_INLINE void store_wide(T* destination, const Number& value) {
  if constexpr (std::is_same_v<T, float>) {
    hn::StoreU(hn::DemoteTo(Floats(), value.raw), Floats(), destination);
  } else {
    store(destination, value);
  }
}

template <class T>
RUSHLIGHT_INLINE T* row_of(LaneRows rows, std::int64_t row) {
  return reinterpret_cast<T*>(rows.data + row * rows.pitch);
}

/// `kStep` steps of as many contiguous lines, with a row for each step.
template <class T>
class Square {
 public:
  RUSHLIGHT_INLINE T* row(int step) { return elements_ + step * kStep; }

  RUSHLIGHT_INLINE void read(const T* first, const std::int64_t (&lines)[kStep], int steps) {
    if (steps < kStep) {
      for (int step = 0; step < steps; ++step) {
#pragma GCC unroll 8
        for (int line = 0; line < kStep; ++line) row(step)[line] = first[lines[line] + step];
      }
      return;
    }
    transpose([&](int line) { return first + lines[line]; }, [&](int step) { return row(step); });
  }

  /// Of lines in one place, the first is written last.
  RUSHLIGHT_INLINE void write(T* first, const std::int64_t (&lines)[kStep], int steps) {
    if (steps < kStep) {
      for (int step = 0; step < steps; ++step) {
#pragma GCC unroll 8
        for (int line = kStep - 1; line >= 0; --line) first[lines[line] + step] = row(step)[line];
      }
      return;
    }
    transpose([&](int step) { return row(step); }, [&](int line) { return first + lines[line]; });
  }

 private:
  template <class Source, class Destination>
  RUSHLIGHT_INLINE static void transpose(const Source& source, const Destination& destination) {
    const hn::Rebind<T, Doubles::Tag> tag;
    hn::Vec<decltype(tag)> rows[kStep];
#pragma GCC unroll 8
    for (int i = 0; i < kStep; ++i) rows[i] = hn::LoadU(tag, source(i));
#pragma GCC unroll 3
    for (int round = 1; round < kStep; round *= 2) {
      hn::Vec<decltype(tag)> dealt[kStep];
#pragma GCC unroll 4
      for (int i = 0; i < kStep / 2; ++i) {
        dealt[i] = hn::ConcatEven(tag, rows[2 * i + 1], rows[2 * i]);
        dealt[i + kStep / 2] = hn::ConcatOdd(tag, rows[2 * i + 1], rows[2 * i]);
      }
#pragma GCC unroll 8
      for (int i = 0; i < kStep; ++i) rows[i] = dealt[i];
    }
#pragma GCC unroll 8
    for (int i = kStep - 1; i >= 0; --i) hn::StoreU(rows[i], tag, destination(i));
  }

  alignas(64) T elements_[kStep * kStep];
};

/// `T` is the type of the elements in memory.
template <template <class> class RuleFor, class T>
struct Loops {
  using Number = decltype(load_wide(static_cast<const T*>(nullptr)));
  using Rule = RuleFor<Number>;
  using State = typename Rule::State;
  static constexpr std::int64_t kWords = scans::kWordCount<State, Doubles>;
  static_assert(kWords <= ScanKernel::kMostWords);

  RUSHLIGHT_INLINE static State get(LaneRows states, std::int64_t lane) {
    State state;
    int row = 0;
    scans::for_each_word(state, [&]<class V>(V& word) {
      word = load(row_of<math::Element<V>>(states, row++) + lane);
    });
    return state;
  }

  RUSHLIGHT_INLINE static void put(LaneRows states, std::int64_t lane, State state) {
    int row = 0;
    scans::for_each_word(state, [&]<class V>(V& word) {
      store(row_of<math::Element<V>>(states, row++) + lane, word);
    });
  }

  [[gnu::flatten]] static void reset(LaneRows states, std::int64_t lanes) {
    for (std::int64_t lane = 0; lane < lanes; lane += kStep) put(states, lane, Rule::identity());
  }

  [[gnu::flatten]] static void advance(LaneRows states, const ScanBlock& given) {
    const ScanBlock block = given;
    const std::int64_t abreast = rows_abreast(block.input);
    const std::int64_t down = block.reverse ? -1 : 1;
    // A tile's rows may be too short for the processor to foresee the next.
    const std::int64_t ahead = down * abreast;
    for (std::int64_t left = block.rows; left > 0; left -= abreast) {
      const std::int64_t first = block.reverse ? left - 1 : block.rows - left;
      const std::int64_t end = first + down * (left < abreast ? left : abreast);
      for (std::int64_t lane = 0; lane < block.lanes; lane += kStep) {
        State state = get(states, lane);
        for (std::int64_t row = first; row != end; row += down) {
          __builtin_prefetch(row_of<T>(block.input, row + ahead) + lane);
          state = Rule::combine(state, Rule::start(element(block, row, lane)));
          if (block.output.data == nullptr) continue;
          __builtin_prefetch(row_of<T>(block.output, row + ahead) + lane, 1);
          store_wide(row_of<T>(block.output, row) + lane, Rule::value(state));
          if constexpr (scans::GivesIntegers<Rule>) {
            store(row_of<std::int64_t>(block.integers, row) + lane, Rule::integer(state));
          }
        }
        put(states, lane, state);
      }
    }
  }

  RUSHLIGHT_INLINE static scans::ScanElement<Number> element(const ScanBlock& block,
                                                             std::int64_t row, std::int64_t lane) {
    const Number value = load_wide(row_of<T>(block.input, row) + lane);
    if constexpr (scans::TakesFactors<Rule>) {
      return {value, load_wide(row_of<T>(block.factors, row) + lane), 0};
    } else if constexpr (scans::GivesIntegers<Rule>) {
      return {value, value, load(block.positions + lane) + (block.first_step + row)};
    } else {
      return {value, value, 0};
    }
  }

  [[gnu::flatten]] static void advance_along(LaneRows states, const ScanLines& given) {
    const ScanLines lines = given;
    for (std::int64_t lane = 0; lane < lines.lanes; lane += kStep) {
      // Spare lanes repeat the last line.
      std::int64_t starts[kStep];
#pragma GCC unroll 8
      for (int i = 0; i < kStep; ++i) {
        starts[i] = (lane + i < lines.lanes ? lane + i : lines.lanes - 1) * lines.pitch;
      }
      State state = get(states, lane);
      for (std::int64_t done = 0; done < lines.length; done += kStep) {
        const int steps =
            lines.length - done < kStep ? static_cast<int>(lines.length - done) : kStep;
        advance_square(state, lines, lane, starts,
                       lines.reverse ? lines.length - done - steps : done, steps);
      }
      put(states, lane, state);
    }
  }

  RUSHLIGHT_INLINE static void advance_square(State& state, const ScanLines& lines,
                                              std::int64_t lane,
                                              const std::int64_t (&starts)[kStep],
                                              std::int64_t first, int steps) {
    Square<T> values;
    Square<std::int64_t> integers;
    values.read(reinterpret_cast<const T*>(lines.input) + first, starts, steps);
    for (int done = 0; done < steps; ++done) {
      const int step = lines.reverse ? steps - 1 - done : done;
      const Number value = load_wide(values.row(step));
      if constexpr (scans::GivesIntegers<Rule>) {
        const auto position = load(lines.positions + lane) + (first + step);
        state = Rule::combine(state, Rule::start({value, value, position}));
        store(integers.row(step), Rule::integer(state));
      } else {
        state = Rule::combine(state, Rule::start({value, value, 0}));
      }
      store_wide(values.row(step), Rule::value(state));
    }
    if (lines.output == nullptr) return;
    values.write(reinterpret_cast<T*>(lines.output) + first, starts, steps);
    if constexpr (scans::GivesIntegers<Rule>) {
      integers.write(reinterpret_cast<std::int64_t*>(lines.integers) + first, starts, steps);
    }
  }

  [[gnu::flatten]] static void carry(LaneRows states, std::int64_t lanes, std::int64_t parts,
                                     std::ptrdiff_t step) {
    for (std::int64_t lane = 0; lane < lanes; lane += kStep) {
      State before = Rule::identity();
      for (std::int64_t part = 0; part < parts; ++part) {
        const LaneRows own{states.data + part * step, states.pitch};
        const State total = get(own, lane);
        put(own, lane, before);
        before = Rule::combine(before, total);
      }
    }
  }
};

/// For rules that are quick enough for the transposition to matter.
template <template <class> class Rule, class T>
RUSHLIGHT_INLINE ScanKernel quick() {
  using L = Loops<Rule, T>;
  return {dtype_of<T>, L::kWords, L::reset, L::advance, L::advance_along, L::carry};
}

template <template <class> class Rule, class T>
RUSHLIGHT_INLINE ScanKernel slow() {
  using L = Loops<Rule, T>;
  return {dtype_of<T>, L::kWords, L::reset, L::advance, nullptr, L::carry};
}

template <template <class> class Rule>
RUSHLIGHT_INLINE ScanKernel extreme(ScalarType compute) {
  switch (compute) {
    case kFloat: return quick<Rule, float>();
    case kDouble: return quick<Rule, double>();
    case kUInt64: return slow<Rule, std::uint64_t>();
    default: return quick<Rule, std::int64_t>();
  }
}

}  // namespace

[[gnu::flatten]] ScanKernel find_scan_kernel(Scan scan, ScalarType compute) {
  using Complex = std::complex<double>;
  const bool is_integer = kind_of(compute) == NumberKind::Integer;
  switch (scan) {
    case Scan::Sum:
      if (is_integer) return quick<scans::PlainSum, std::int64_t>();
      return compute == kFloat ? quick<scans::PlainSum, float>()
                               : quick<scans::CompensatedSum, double>();
    case Scan::Product:
      if (is_integer) return quick<scans::IntegerProduct, std::int64_t>();
      if (is_complex(compute)) return slow<scans::Product, Complex>();
      return compute == kFloat ? quick<scans::Product, float>() : quick<scans::Product, double>();
    case Scan::Max: return extreme<scans::RunningMax>(compute);
    case Scan::Min: return extreme<scans::RunningMin>(compute);
    case Scan::LogSumExp:
      return is_complex(compute) ? slow<scans::LogSumExp, Complex>()
                                 : slow<scans::LogSumExp, double>();
    case Scan::Recurrence: break;
  }
  return is_complex(compute) ? slow<scans::Recurrence, Complex>()
                             : slow<scans::Recurrence, double>();
}

}  // namespace rushlight::cpu::RUSHLIGHT_SET
