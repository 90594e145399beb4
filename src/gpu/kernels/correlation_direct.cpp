// For correlations with too few filters to share what is loaded, such as depthwise convolutions and
// long filters on one signal. An item is a few positions of one filter. A thread computes it, or a
// team whose members take turns at the terms.

#include <algorithm>

#include "gpu/kernels/correlation_parts.h"
#include "gpu/kernels/indexing.h"
#include "gpu/kernels/matrix_argument.h"

namespace rushlight::gpu {
namespace {

using enum Correlation::Box;

constexpr int kTeam = 32;

struct Sharing {
  std::uint8_t team;
  std::uint8_t positions;
  /// Whether neighbouring items are in neighbouring groups, as with channels last.
  bool groups_first;

  std::int64_t runs(const Correlation& correlation) const {
    return divide_up(correlation.count(kPositions), positions);
  }
  std::int64_t items(const Correlation& correlation) const {
    return correlation.sizes[kGroups] * correlation.count(kFilters) * runs(correlation);
  }
};

template <class T>
struct DirectCorrelation {
  using V = Value<T>;

  CorrelationForm form;
  Sharing sharing;

  struct Arguments {
    CorrelationArguments correlation;
    Argument<std::uint32_t> items;
    Divisor runs;
    Divisor filters;
  };

  static int group_size() { return kGroupSize; }

  void trace(const Arguments& arguments) const {
    const int team = sharing.team;
    const U32 number = group_index(0) * (kGroupSize / team) + thread_index() / team;
    const Item item = item_for(arguments, smaller(number, arguments.items() - 1));
    const CorrelationView view(form, arguments.correlation, item.group, group_index(1));
    // Threads that work alone read neighbouring positions together.
    const bool are_adjacent = team > 1 || sharing.groups_first;
    std::vector<U32> positions(sharing.positions);
    for (int i = 0; i < sharing.positions; ++i) {
      positions[i] =
          are_adjacent ? item.run * sharing.positions + i : item.run + arguments.runs() * i;
    }
    std::vector<V> sums = own_sums(view, positions, item.filter);
    for (V& sum : sums) {
      for (int mask = 1; mask < team; mask *= 2) sum = sum + shuffle_xor(sum, mask, team);
    }
    return_if((number >= arguments.items()) | (thread_index() % team != 0));
    view.store(positions, {&item.filter, 1}, std::vector<Number>(sums.begin(), sums.end()));
  }

 private:
  struct Item {
    U32 group;
    U32 filter;
    U32 run;
  };

  Item item_for(const Arguments& arguments, U32 number) const {
    if (sharing.groups_first) {
      const auto [rest, group] = arguments.correlation.sizes[kGroups].divide(number);
      const auto [run, filter] = arguments.filters.divide(rest);
      return {group, filter, run};
    }
    const auto [rest, run] = arguments.runs.divide(number);
    const auto [group, filter] = arguments.filters.divide(rest);
    return {group, filter, run};
  }

  std::vector<V> own_sums(const CorrelationView& view, std::span<const U32> positions,
                          U32 filter) const {
    std::vector<Share> shares;
    for (const U32 position : positions) shares.push_back(view.source_position(position));
    const U32 weights = view.weights_filter(filter);
    std::vector<Variable<V>> sums(positions.size());
    const U32 first = view.first_term() + thread_index() % sharing.team;
    loop(first, view.end_term(), sharing.team, [&](U32 number) {
      const Share term = view.source_term(number);
      const V weight =
          std::get<V>(view.value_of(view.load_weight(weights + view.weights_term(number))));
      std::vector<V> values;
      for (const Share& position : shares) {
        const Condition inside = view.meets_source(position, term);
        const Words bits = view.load_source(select(inside, position.offset + term.offset, 0));
        values.push_back(select(inside, std::get<V>(view.value_of(bits)), V(0)));
      }
      for (std::size_t i = 0; i < sums.size(); ++i)
        sums[i] = add_product(sums[i].get(), values[i], weight);
    });
    return values_of(sums);
  }
};

Sharing choose_sharing(const Correlation& correlation, const CorrelationForm& form) {
  // Three and nine suit the taps of a weight's gradient. Nine spread the cost of a term further.
  constexpr double kMuchWork = 0x1p24;
  const std::int64_t positions = correlation.count(kPositions);
  const std::int64_t terms = correlation.count(kTerms);
  const double work =
      1.0 * correlation.sizes[kGroups] * correlation.count(kFilters) * positions * terms;
  const bool groups_first =
      correlation.sizes[kGroups] >= 8 && correlation.source.strides[kGroups] <= 4;
  const bool by_teams = !groups_first && terms >= kTeam &&
                        runs_along_terms(correlation, form, correlation.source, kPositions);
  return {.team = static_cast<std::uint8_t>(by_teams ? kTeam : 1),
          .positions = static_cast<std::uint8_t>(positions > 6 && work >= kMuchWork ? 9 : 3),
          .groups_first = groups_first};
}

}  // namespace

std::int64_t count_direct_parts(const Correlation& correlation, const Limits& limits) {
  constexpr std::int64_t kThreadsPerUnit = 1024;
  constexpr std::int64_t kFewestSteps = 32;
  const Sharing sharing = choose_sharing(correlation, CorrelationForm(correlation));
  return std::min(
      kThreadsPerUnit * limits.compute_units / (sharing.items(correlation) * sharing.team),
      correlation.count(kTerms) / (sharing.team * kFewestSteps));
}

void correlate_directly(GpuBackend& backend, const Correlation& correlation) {
  // This bounds a thread's loop, and the rounding errors of its sum.
  constexpr std::int64_t kMostTermsAlone = 8192;
  const CorrelationForm form(correlation);
  Sharing sharing = choose_sharing(correlation, form);
  if (correlation.count(kTerms) > kMostTermsAlone * correlation.parts) sharing.team = kTeam;
  const std::int64_t items = sharing.items(correlation);
  visit_sum_type(form, [&]<class T>(std::type_identity<T>) {
    backend.launch(DirectCorrelation<T>{form, sharing},
                   {divide_up(items, kGroupSize / sharing.team), correlation.parts},
                   {.correlation = {correlation, 1},
                    .items = items,
                    .runs = sharing.runs(correlation),
                    .filters = correlation.count(kFilters)});
  });
}

}  // namespace rushlight::gpu
