// All lanes are 64 bits wide: float32 gains accuracy, and few loops serve all dtypes.

#include "cpu/scan_kernel.h"
#include "cpu/simd/vector.h"
#include "math/scans.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

using Doubles = Vector<double>;
using Floats = hn::Rebind<float, Doubles::Tag>;

constexpr int kStep = Doubles::kLanes;
/// A tile's rows may be too short for the processor to foresee the next.
constexpr std::ptrdiff_t kRowsAhead = 2;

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

/// `T` is the type of the elements in memory.
template <template <class> class RuleFor, class T>
struct Loops {
  using Number = decltype(load_wide(static_cast<const T*>(nullptr)));
  using Rule = RuleFor<Number>;
  using State = typename Rule::State;

  RUSHLIGHT_INLINE static State get(LaneRows states, std::int64_t lane) {
    State state;
    int row = 0;
    math::for_each_word(state, [&]<class V>(V& word) {
      word = load(row_of<math::Element<V>>(states, row++) + lane);
    });
    return state;
  }

  RUSHLIGHT_INLINE static void put(LaneRows states, std::int64_t lane, State state) {
    int row = 0;
    math::for_each_word(state, [&]<class V>(V& word) {
      store(row_of<math::Element<V>>(states, row++) + lane, word);
    });
  }

  [[gnu::flatten]] static void reset(LaneRows states, std::int64_t lanes) {
    for (std::int64_t lane = 0; lane < lanes; lane += kStep) put(states, lane, Rule::identity());
  }

  [[gnu::flatten]] static void advance(LaneRows states, const ScanBlock& given) {
    const ScanBlock block = given;
    const std::ptrdiff_t ahead = block.reverse ? -kRowsAhead : kRowsAhead;
    for (std::int64_t done = 0; done < block.rows; ++done) {
      const std::int64_t row = block.reverse ? block.rows - 1 - done : done;
      for (std::int64_t lane = 0; lane < block.lanes; lane += kStep) {
        __builtin_prefetch(row_of<T>(block.input, row + ahead) + lane);
        const State state =
            Rule::combine(get(states, lane), Rule::start(element(block, row, lane)));
        put(states, lane, state);
        if (block.output.data == nullptr) continue;
        __builtin_prefetch(row_of<T>(block.output, row + ahead) + lane, 1);
        store_wide(row_of<T>(block.output, row) + lane, Rule::value(state));
        if constexpr (math::GivesIntegers<Rule>) {
          store(row_of<std::int64_t>(block.integers, row) + lane, Rule::integer(state));
        }
      }
    }
  }

  RUSHLIGHT_INLINE static math::ScanElement<Number> element(const ScanBlock& block,
                                                            std::int64_t row, std::int64_t lane) {
    const Number value = load_wide(row_of<T>(block.input, row) + lane);
    if constexpr (math::TakesFactors<Rule>) {
      return {value, load_wide(row_of<T>(block.factors, row) + lane), 0};
    } else if constexpr (math::GivesIntegers<Rule>) {
      return {value, value, load(block.positions + lane) + (block.first_step + row)};
    } else {
      return {value, value, 0};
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

  static constexpr ScanKernel kKernel{dtype_of<T>, sizeof(State) / sizeof(Doubles), reset, advance,
                                      carry};
  static_assert(kKernel.words <= ScanKernel::kMostWords);
};

template <template <class> class Rule>
ScanKernel inexact_kernel(ScalarType compute) {
  return is_complex(compute) ? Loops<Rule, std::complex<double>>::kKernel
                             : Loops<Rule, double>::kKernel;
}

template <template <class> class Rule>
ScanKernel ordered_kernel(ScalarType compute) {
  if (is_floating_point(compute)) return Loops<Rule, double>::kKernel;
  return compute == kUInt64 ? Loops<Rule, std::uint64_t>::kKernel
                            : Loops<Rule, std::int64_t>::kKernel;
}

}  // namespace

[[gnu::flatten]] ScanKernel find_scan_kernel(Scan scan, ScalarType compute) {
  const bool is_integer = kind_of(compute) == NumberKind::Integer;
  switch (scan) {
    case Scan::Sum:
      if (is_integer) return Loops<math::PlainSum, std::int64_t>::kKernel;
      return compute == kFloat ? Loops<math::PlainSum, float>::kKernel
                               : Loops<math::CompensatedSum, double>::kKernel;
    case Scan::Product:
      if (is_integer) return Loops<math::IntegerProduct, std::int64_t>::kKernel;
      return inexact_kernel<math::Product>(compute);
    case Scan::Max: return ordered_kernel<math::RunningMax>(compute);
    case Scan::Min: return ordered_kernel<math::RunningMin>(compute);
    case Scan::LogSumExp: return inexact_kernel<math::LogSumExp>(compute);
    case Scan::Recurrence: break;
  }
  return inexact_kernel<math::Recurrence>(compute);
}

}  // namespace rushlight::cpu::RUSHLIGHT_SET
