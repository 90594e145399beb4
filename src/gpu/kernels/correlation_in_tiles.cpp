// A correlation as a matrix product whose operands are gathered on the way to shared memory. A
// group computes a tile of positions by filters, in slices of eight terms.
//
// All the elements that a thread fetches of one operand belong to the same term, so it takes only
// one number apart for each slice, and only adds and compares for each element.

#include <algorithm>

#include "gpu/kernels/correlation_parts.h"
#include "gpu/kernels/indexing.h"
#include "gpu/kernels/matrix_argument.h"
#include "gpu/kernels/powers_of_two.h"

namespace rushlight::gpu {
namespace {

using enum Correlation::Box;

constexpr int kDepth = 8;
/// The threads that fetch one term. Fetcher `f` takes the lines `f`, `f + kFetchers` and so on.
constexpr int kFetchers = kGroupSize / kDepth;

/// One side of a tile. Its lines are positions or filters.
struct TileSide {
  std::uint8_t lines_per_fetcher;
  /// Whether neighbouring threads fetch neighbouring terms rather than lines.
  bool along_terms;
  /// On the side whose lines are neighbours in the output, a thread multiplies one fetcher's lines,
  /// and its neighbour the next one's. On the other side it multiplies those of two.
  bool is_minor;

  int lines() const { return lines_per_fetcher * kFetchers; }
};

/// One operand's way from global memory, through two slices in turn, to registers.
template <class T>
class Slices {
 public:
  using V = Value<T>;

  Slices(const TileSide& side, U32 tile, ScalarType input)
      : side_(side),
        first_line_(tile * side.lines()),
        bundle_(std::min<int>(side.lines_per_fetcher, kVectorLength<T>)),
        pitch_(side.lines() + kVectorLength<T>),
        memory_(2 * kDepth * pitch_),
        fetched_(side.lines_per_fetcher) {
    for (auto& element : fetched_) element = std::vector<Variable<U32>>(words_in(input));
  }

  U32 depth() const {
    return side_.along_terms ? thread_index() % kDepth : thread_index() / kFetchers;
  }
  std::vector<U32> fetched_lines() const { return lines_of({fetcher()}); }
  std::vector<U32> multiplied_lines() const { return lines_of(suppliers()); }

  /// The bits stay as they are until `stash`, since converting them would wait for the load.
  void fetch(std::size_t i, Condition is_there, FunctionRef<Words()> load) {
    for (Variable<U32>& word : fetched_[i]) word = 0;
    when(is_there, [&] { std::ranges::copy(load(), fetched_[i].begin()); });
  }

  void stash(U32 buffer, const CorrelationView& view) const {
    std::vector<V> values;
    for (const auto& bits : fetched_) values.push_back(std::get<V>(view.value_of(values_of(bits))));
    const U32 first = (buffer * kDepth + depth()) * pitch_ + fetcher() * bundle_;
    for (int i = 0; i < side_.lines_per_fetcher; i += bundle_) {
      memory_.store_run(first + i * kFetchers, std::span(values).subspan(i, bundle_));
    }
  }

  std::vector<V> read(U32 buffer, int term) const {
    std::vector<V> values;
    for (const U32 supplier : suppliers()) {
      const U32 first = buffer * (kDepth * pitch_) + supplier * bundle_;
      for (int i = 0; i < side_.lines_per_fetcher; i += bundle_) {
        for (const V& value : memory_.load_run(first + (term * pitch_ + i * kFetchers), bundle_)) {
          values.push_back(value);
        }
      }
    }
    return values;
  }

 private:
  U32 fetcher() const {
    return side_.along_terms ? thread_index() / kDepth : thread_index() % kFetchers;
  }

  std::vector<U32> suppliers() const {
    if (side_.is_minor) return {thread_index() % kFetchers};
    return {thread_index() / kFetchers, thread_index() / kFetchers + kFetchers / 2};
  }

  std::vector<U32> lines_of(const std::vector<U32>& fetchers) const {
    std::vector<U32> lines;
    for (const U32 each : fetchers) {
      for (int i = 0; i < side_.lines_per_fetcher; ++i)
        lines.push_back(first_line_ + each + i * kFetchers);
    }
    return lines;
  }

  TileSide side_;
  U32 first_line_;
  int bundle_;
  int pitch_;
  Shared<V> memory_;
  std::vector<std::vector<Variable<U32>>> fetched_;
};

struct Tile {
  TileSide positions;
  TileSide filters;

  Groups groups(const Correlation& correlation) const {
    return {ceil_div(correlation.count(kPositions), positions.lines()),
            ceil_div(correlation.count(kFilters), filters.lines()),
            correlation.sizes[kGroups] * correlation.parts};
  }
  std::int64_t count(const Correlation& correlation) const {
    const Groups all = groups(correlation);
    return all.x * all.y * correlation.sizes[kGroups];
  }
};

template <class T>
struct TiledCorrelation {
  using Arguments = CorrelationArguments;
  using V = Value<T>;

  CorrelationForm form;
  Tile tile;

  static int group_size() { return kGroupSize; }

  void trace(const Arguments& arguments) const {
    const auto [part, group] = arguments.sizes[kGroups].divide(group_index(2));
    const CorrelationView view(form, arguments, group, part);
    Slices<T> source(tile.positions, group_index(0), form.input);
    Slices<T> weights(tile.filters, group_index(1), form.input);
    std::vector<Share> positions;
    std::vector<U32> filters;
    for (const U32 line : source.fetched_lines()) positions.push_back(view.source_position(line));
    for (const U32 line : weights.fetched_lines()) filters.push_back(view.weights_filter(line));

    const U32 end = view.end_term();
    const auto fetch = [&](U32 first) {
      const Share term = view.source_term(first + source.depth());
      for (std::size_t i = 0; i < positions.size(); ++i) {
        source.fetch(i, (first + source.depth() < end) & view.meets_source(positions[i], term),
                     [&] { return view.load_source(positions[i].offset + term.offset); });
      }
      const U32 offset = view.weights_term(first + weights.depth());
      for (std::size_t i = 0; i < filters.size(); ++i) {
        weights.fetch(i, first + weights.depth() < end,
                      [&] { return view.load_weight(filters[i] + offset); });
      }
    };

    std::vector<Variable<V>> sums(2 * positions.size() * filters.size());
    fetch(view.first_term());
    loop(view.first_term(), end, kDepth, [&](U32 first) {
      const U32 buffer = first / kDepth % 2;
      source.stash(buffer, view);
      weights.stash(buffer, view);
      barrier();
      when(first + kDepth < end, [&] { fetch(first + kDepth); });
      add_slice(sums, source, weights, buffer);
    });
    const std::vector<V> totals = values_of(sums);
    view.store(source.multiplied_lines(), weights.multiplied_lines(),
               std::vector<Number>(totals.begin(), totals.end()));
  }

 private:
  static void add_slice(std::vector<Variable<V>>& sums, const Slices<T>& source,
                        const Slices<T>& weights, U32 buffer) {
    std::vector<V> block = values_of(sums);
    for (int term = 0; term < kDepth; ++term) {
      const std::vector<V> column = source.read(buffer, term);
      const std::vector<V> row = weights.read(buffer, term);
      for (std::size_t i = 0; i < block.size(); ++i) {
        block[i] = add_product(block[i], column[i / row.size()], row[i % row.size()]);
      }
    }
    std::ranges::copy(block, sums.begin());
  }
};

/// A power of two, from `least` to `most`, that covers the lines without much waste.
std::uint8_t lines_per_fetcher(std::int64_t lines, int least, int most) {
  auto each = static_cast<int>(
      std::clamp<std::int64_t>(power_of_two_above(ceil_div(lines, kFetchers)), least, most));
  const auto covered = [&](int share) { return ceil_div(lines, share * kFetchers) * share; };
  if (each > 2 && 5 * covered(each / 2) <= 4 * covered(each)) each /= 2;
  return static_cast<std::uint8_t>(each);
}

Tile choose_tile(const Correlation& correlation, const CorrelationForm& form,
                 const Limits& limits) {
  const auto stride_of = [&](Correlation::Box box) {
    for (const int dim : form.dims(box)) {
      if (correlation.sizes[dim] > 1) return correlation.out.strides[dim];
    }
    return kIndexLimit;
  };
  const bool by_positions = stride_of(kPositions) <= stride_of(kFilters);
  const bool is_wide = correlation_dtype(form.input) != kFloat;
  Tile tile{{0, runs_along_terms(correlation, form, correlation.source, kPositions), by_positions},
            {0, runs_along_terms(correlation, form, correlation.weights, kFilters), !by_positions}};
  TileSide& minor = by_positions ? tile.positions : tile.filters;
  TileSide& major = by_positions ? tile.filters : tile.positions;
  const std::int64_t minor_lines = correlation.count(by_positions ? kPositions : kFilters);
  const std::int64_t major_lines = correlation.count(by_positions ? kFilters : kPositions);
  // Numbers of 64 bits take twice the registers, and twice the shared memory.
  minor.lines_per_fetcher = lines_per_fetcher(minor_lines, 2, is_wide ? 4 : 8);
  major.lines_per_fetcher = lines_per_fetcher(major_lines, 1,
                                              is_wide                       ? 2
                                              : minor.lines_per_fetcher < 8 ? 8
                                                                            : 4);

  // Large tiles need much work to fill the device, even in parts.
  constexpr std::int64_t kTermsPerUnit = 1024;
  if (tile.count(correlation) * correlation.count(kTerms) < kTermsPerUnit * limits.compute_units) {
    for (TileSide* side : {&minor, &major}) {
      side->lines_per_fetcher = std::min<std::uint8_t>(side->lines_per_fetcher, 4);
    }
  }
  return tile;
}

}  // namespace

std::int64_t count_tiled_parts(const Correlation& correlation, const Limits& limits) {
  constexpr std::int64_t kGroupsPerUnit = 3;
  constexpr std::int64_t kShortestPart = 96;
  const Tile tile = choose_tile(correlation, CorrelationForm(correlation), limits);
  return std::min(kGroupsPerUnit * limits.compute_units / tile.count(correlation),
                  correlation.count(kTerms) / kShortestPart);
}

void correlate_in_tiles(GpuBackend& backend, const Correlation& correlation) {
  const CorrelationForm form(correlation);
  const Tile tile = choose_tile(correlation, form, backend.limits());
  visit_sum_type(form, [&]<class T>(std::type_identity<T>) {
    backend.launch(TiledCorrelation<T>{form, tile}, tile.groups(correlation),
                   {correlation, kDepth});
  });
}

}  // namespace rushlight::gpu
