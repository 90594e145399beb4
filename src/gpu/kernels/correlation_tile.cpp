#include "gpu/kernels/correlation_tile.h"

#include <algorithm>

namespace rushlight::gpu {
namespace {

using enum Correlation::Box;

std::int64_t output_stride(const Correlation& correlation, const CorrelationForm& form,
                           Correlation::Box box) {
  for (const int dim : form.dims(box)) {
    if (correlation.sizes[dim] > 1) return correlation.out.strides[dim];
  }
  return kIndexLimit;
}

/// Compilers make this a predicated load.
void load_or_zero(std::vector<Variable<U32>>& bits, Condition is_there, FunctionRef<Words()> load) {
  for (Variable<U32>& word : bits) word = 0;
  when(is_there, [&] { std::ranges::copy(load(), bits.begin()); });
}

}  // namespace

CorrelationTile::CorrelationTile(const Correlation& correlation, const CorrelationForm& form)
    : positions{0, runs_along_terms(correlation, form, correlation.source, kPositions),
                output_stride(correlation, form, kPositions) <=
                    output_stride(correlation, form, kFilters)},
      filters{0, runs_along_terms(correlation, form, correlation.weights, kFilters),
              !positions.is_minor} {}

std::int64_t CorrelationTile::lines_along(const TileSide& side,
                                          const Correlation& correlation) const {
  return correlation.count(&side == &positions ? kPositions : kFilters);
}

Groups CorrelationTile::groups(const Correlation& correlation) const {
  return {divide_up(correlation.count(kPositions), positions.lines()),
          divide_up(correlation.count(kFilters), filters.lines()),
          correlation.sizes[kGroups] * correlation.parts};
}

std::int64_t CorrelationTile::count(const Correlation& correlation) const {
  const Groups all = groups(correlation);
  return all.x * all.y * correlation.sizes[kGroups];
}

std::int64_t CorrelationTile::count_parts(const Correlation& correlation,
                                          const Limits& limits) const {
  constexpr std::int64_t kGroupsPerUnit = 3;
  constexpr std::int64_t kShortestPart = 96;
  return std::min(kGroupsPerUnit * limits.compute_units / count(correlation),
                  correlation.count(kTerms) / kShortestPart);
}

CorrelationView CorrelationTile::view(const CorrelationForm& form,
                                      const CorrelationArguments& arguments) {
  const auto [part, group] = arguments.sizes[kGroups].divide(group_index(2));
  return {form, arguments, group, part};
}

FetchedSlice::FetchedSlice(const CorrelationTile& tile, ScalarType dtype) {
  while (source.size() < tile.positions.lines_per_fetcher) source.emplace_back(words_in(dtype));
  while (weights.size() < tile.filters.lines_per_fetcher) weights.emplace_back(words_in(dtype));
}

SliceFetcher::SliceFetcher(const CorrelationTile& tile, const CorrelationView& view)
    : tile_(tile), view_(view) {
  for (int line = 0; line < tile.positions.lines(); line += kFetchers) {
    positions_.push_back(
        view.source_position(tile.first_position() + tile.positions.fetcher() + line));
  }
  for (int line = 0; line < tile.filters.lines(); line += kFetchers) {
    filters_.push_back(view.weights_filter(tile.first_filter() + tile.filters.fetcher() + line));
  }
}

void SliceFetcher::fetch(FetchedSlice& slice, U32 first_term) const {
  const U32 source_term = first_term + tile_.positions.depth();
  const Share term = view_.source_term(source_term);
  for (std::size_t i = 0; i < positions_.size(); ++i) {
    load_or_zero(slice.source[i],
                 (source_term < view_.end_term()) & view_.meets_source(positions_[i], term),
                 [&] { return view_.load_source(positions_[i].offset + term.offset); });
  }
  const U32 weights_term = first_term + tile_.filters.depth();
  const U32 offset = view_.weights_term(weights_term);
  for (std::size_t i = 0; i < filters_.size(); ++i) {
    load_or_zero(slice.weights[i], weights_term < view_.end_term(),
                 [&] { return view_.load_weight(filters_[i] + offset); });
  }
}

}  // namespace rushlight::gpu
