#include "gpu/kernels/scan_rule.h"

#include "math/scans.h"

namespace rushlight::gpu {
namespace {

namespace scans = math::scans;

template <class State>
constexpr int count_words() {
  if constexpr (math::Lanes<State>) {
    return kWordsIn<State>;
  } else {
    const auto sum_of_members = [](const State& state) {
      const auto& [first, second] = state;
      return std::integral_constant<int,
                                    count_words<std::remove_cvref_t<decltype(first)>>() +
                                        count_words<std::remove_cvref_t<decltype(second)>>()>();
    };
    return std::invoke_result_t<decltype(sum_of_members), State>::value;
  }
}

template <class Rule>
struct Erased {
  using V = typename Rule::Number;
  using State = typename Rule::State;

  static Words pack(State state) {
    Words words;
    scans::for_each_word(state, [&](const auto& word) { append_words(words, word); });
    return words;
  }
  static State unpack(std::span<const U32> words) {
    State state;
    scans::for_each_word(state, [&]<class Word>(Word& word) {
      word = from_words<Word>(words);
      words = words.subspan(kWordsIn<Word>);
    });
    return state;
  }

  static Words identity() { return pack(Rule::identity()); }
  static Words start(const Number& value, const Number& factor, U64 position) {
    return pack(Rule::start({std::get<V>(value), std::get<V>(factor), I64::from_bits(position)}));
  }
  static Words combine(const Words& earlier, const Words& later) {
    return pack(Rule::combine(unpack(earlier), unpack(later)));
  }
  static Number value(const Words& state) { return Rule::value(unpack(state)); }
  static constexpr I64 (*integer())(const Words&) {
    if constexpr (scans::GivesIntegers<Rule>) {
      return [](const Words& state) { return Rule::integer(unpack(state)); };
    } else {
      return nullptr;
    }
  }

  static constexpr ScanRule kRule{count_words<State>(), identity, start, combine, value, integer()};
};

/// The rule for whichever of the types has the dtype.
template <template <class> class Rule, class V, class... Others>
const ScanRule& rule_among(ScalarType compute) {
  if constexpr (sizeof...(Others) > 0) {
    if (kDTypeIn<V> != compute) return rule_among<Rule, Others...>(compute);
  }
  return Erased<Rule<V>>::kRule;
}

template <template <class> class Rule>
const ScanRule& inexact_rule(ScalarType compute) {
  return rule_among<Rule, F32, F64, Complex<F32>, Complex<F64>>(compute);
}

}  // namespace

const ScanRule& find_scan_rule(Scan scan, ScalarType compute) {
  const bool is_integer = kind_of(compute) == NumberKind::Integer;
  switch (scan) {
    case Scan::Sum:
      return is_integer ? rule_among<scans::PlainSum, I32, I64, U64>(compute)
                        : rule_among<scans::CompensatedSum, F32, F64>(compute);
    case Scan::Product:
      return is_integer ? rule_among<scans::IntegerProduct, I32, I64, U64>(compute)
                        : inexact_rule<scans::Product>(compute);
    case Scan::Max: return rule_among<scans::RunningMax, I32, I64, U64, F32, F64>(compute);
    case Scan::Min: return rule_among<scans::RunningMin, I32, I64, U64, F32, F64>(compute);
    case Scan::LogSumExp: return inexact_rule<scans::LogSumExp>(compute);
    case Scan::Recurrence: break;
  }
  return inexact_rule<scans::Recurrence>(compute);
}

}  // namespace rushlight::gpu
