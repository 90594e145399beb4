#include "gpu/kernels/quick_moments.h"

#include <algorithm>
#include <array>
#include <functional>

#include "gpu/kernels/word_variables.h"
#include "math/reducers/squares.h"

namespace rushlight::gpu {
namespace {

using Terms = std::span<const Reducer::Candidate>;

/// A smaller team's tree is no longer than the sums that would replace it.
constexpr int kSmallestQuickTeam = 8;

/// The mean is `centre + shift`, and `squares` sums the squared deviations from it.
template <class V>
Words moderate_state(const V& count, const V& centre, const V& shift, const V& squares) {
  return to_words<V>(typename math::Moments<V>::State{count, centre, shift, 0, squares * 0.25, 0});
}

template <class V>
V sum_over(Terms terms, FunctionRef<V(const V&)> function) {
  if (terms.size() == 1)
    return select(terms[0].is_present, function(std::get<V>(terms[0].value)), 0);
  const V first = sum_over(terms.first(terms.size() / 2), function);
  return first + sum_over(terms.subspan(terms.size() / 2), function);
}

template <class V>
std::array<V, 2> sum_over(const TeamTree& team, const V& first, const V& second) {
  const auto add = [](const Words& a, const Words& b) {
    std::vector<V> sums = all_from_words<V>(a);
    std::ranges::transform(sums, all_from_words<V>(b), sums.begin(), std::plus());
    return to_words<V>(sums);
  };
  const std::vector<V> sums =
      all_from_words<V>(team.join(to_words<V>(std::array{first, second}), add, true));
  return {sums[0], sums[1]};
}

/// Slow but short. Registers have no index, so the terms move up in a queue.
template <class V>
Words fold_in_loop(const Reducer& reducer, Terms terms, U32 count) {
  std::vector<Variable<V>> queue;
  queue.reserve(terms.size());
  for (const Reducer::Candidate& term : terms) queue.emplace_back(std::get<V>(term.value));
  WordVariables total(reducer.identity());
  loop(count, [&](U32 /*position*/) {
    total.set(reducer.combine(total.get(), reducer.start({queue[0].get(), 0})));
    std::copy(queue.begin() + 1, queue.end(), queue.begin());
  });
  return total.get();
}

}  // namespace

// As `Moments::shortcut` does, it takes differences from the first term.
template <class V>
Words QuickMoments<V>::fold(const Reducer& reducer, Terms terms) {
  U32 count = 0;
  for (const Reducer::Candidate& term : terms) count = count + select(term.is_present, U32(1), 0);
  const V weight = V::from_value(count);
  const V first = select(terms[0].is_present, std::get<V>(terms[0].value), 0);
  const V shift = math::divide_moderate(sum_over<V>(terms, [&](const V& x) { return x - first; }),
                                        larger(weight, 1));
  const V squares =
      sum_over<V>(terms, [&](const V& x) { return (x - first - shift) * (x - first - shift); });
  const V spread = sum_over<V>(terms, [&](const V& x) { return magnitude(x - first); });

  WordVariables state(moderate_state(weight, first, shift, squares));
  when(!math::is_moderate(spread), [&] { state.set(fold_in_loop<V>(reducer, terms, count)); });
  return state.get();
}

template <class V>
Words QuickMoments<V>::join(const Reducer& reducer, const TeamTree& team, const Words& own) {
  if (team.size() < kSmallestQuickTeam) return reducer.join_in_tree(team, own, false);
  const std::vector<V> state = all_from_words<V>(own);
  const V count = state[0];
  const auto [all, rough_sum] = sum_over(team, count, count * (state[1] + state[2]));
  const V centre = rough_sum / larger(all, 1);
  const V gap = select(count == 0, V(0), state[1] - centre + state[2]);
  // A NaN tells the whole team that some member's numbers are not moderate.
  const Condition is_moderate = math::is_moderate(gap) & (state[3] + state[5] == 0);
  const V own_squares =
      select(is_moderate, state[4] * 4 + count * gap * gap, math::Format<V>::kNan);
  const auto [gaps, squares] = sum_over(team, count * gap, own_squares);
  const V shift = math::divide_moderate(gaps, larger(all, 1));
  // The centre may be so far from the mean that the difference cancels.
  const Condition is_valid = math::is_finite(squares) & (gaps * shift <= squares * 0.5);

  WordVariables total(moderate_state(all, centre, shift, squares - gaps * shift));
  when(team.any_team(!is_valid), [&] {
    total.set(select_words(is_valid, total.get(), reducer.join_in_tree(team, own, false)));
  });
  return total.get();
}

template struct QuickMoments<F32>;
template struct QuickMoments<F64>;

}  // namespace rushlight::gpu
