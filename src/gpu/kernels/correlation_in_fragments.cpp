// The tiles of correlation_tile.h in float16, on cooperative matrices. Two slices make the depth of
// a fragment: a word holds a term of each, since the order of terms is free if both sides agree.

#include "gpu/builder/fragment.h"
#include "gpu/kernels/correlation_tile.h"

namespace rushlight::gpu {
namespace {

constexpr int kSubgroup = 32;
constexpr int kStepTerms = 2 * kSliceTerms;
static_assert(kSliceTerms == kFragmentDepth);

/// A subgroup's block of the tile has a column, on the minor side, for each of its threads.
constexpr int kBlockRows = 64;
constexpr int kBlockColumns = kSubgroup;
constexpr int kFragmentsDown = kBlockRows / kFragmentLines;
constexpr int kFragmentsAcross = kBlockColumns / kFragmentLines;
constexpr int kTileLines = 128 + 64;
/// Lines lie a vector further apart than they are long, which spreads them over the banks.
constexpr int kPitch = kFragmentDepth + 4;
constexpr int kStripPitch = kBlockColumns + 4;

struct FragmentCorrelation {
  using Arguments = CorrelationArguments;

  CorrelationForm form;
  CorrelationTile tile;

  static int group_size() { return kGroupSize; }

  void trace(const Arguments& arguments) const {
    const CorrelationView view = CorrelationTile::view(form, arguments);
    const SliceFetcher fetcher(tile, view);
    FetchedSlice low(tile, kHalf);
    FetchedSlice high(tile, kHalf);
    const auto fetch = [&](U32 first) {
      fetcher.fetch(low, first);
      fetcher.fetch(high, first + kSliceTerms);
    };
    // Two buffers in turn, each with the positions' lines and then the filters'.
    const SharedWords memory(2 * kTileLines * kPitch);
    std::vector<FragmentSums> sums;
    while (sums.size() < kFragmentsDown * kFragmentsAcross)
      sums.emplace_back(FragmentKind::Float16);

    fetch(view.first_term());
    loop(view.first_term(), view.end_term(), kStepTerms, [&](U32 first) {
      const U32 positions = first / kStepTerms % 2 * (kTileLines * kPitch);
      const U32 filters = positions + tile.positions.lines() * kPitch;
      stash(memory, positions, tile.positions, low.source, high.source);
      stash(memory, filters, tile.filters, low.weights, high.weights);
      barrier();
      when(first + kStepTerms < view.end_term(), [&] { fetch(first + kStepTerms); });
      const bool by_positions = tile.positions.is_minor;
      add_step(sums, memory, (by_positions ? filters : positions) + first_row() * kPitch,
               (by_positions ? positions : filters) + first_column() * kPitch);
    });
    barrier();
    for (int i = 0; i < kFragmentsDown; ++i) store_strip(view, memory, sums, i);
  }

 private:
  int blocks_across() const {
    return (tile.positions.is_minor ? tile.positions : tile.filters).lines() / kBlockColumns;
  }
  U32 first_row() const { return thread_index() / kSubgroup / blocks_across() * kBlockRows; }
  U32 first_column() const { return thread_index() / kSubgroup % blocks_across() * kBlockColumns; }

  static void stash(const SharedWords& memory, U32 start, const TileSide& side,
                    const FetchedSlice::Elements& low, const FetchedSlice::Elements& high) {
    const U32 first = start + side.fetcher() * kPitch + side.depth();
    for (int i = 0; i < side.lines_per_fetcher; ++i) {
      memory.store(first + i * kFetchers * kPitch, Words{low[i][0].get() | high[i][0].get() << 16});
    }
  }

  static void add_step(std::vector<FragmentSums>& sums, const SharedWords& memory, U32 rows,
                       U32 columns) {
    constexpr int kApart = kFragmentLines * kPitch;
    std::array<ir::Id, kFragmentsAcross> right{};
    for (int j = 0; j < kFragmentsAcross; ++j) {
      right[j] = load_right_fragment(FragmentKind::Float16, memory, columns + j * kApart, kPitch);
    }
    for (int i = 0; i < kFragmentsDown; ++i) {
      const ir::Id left =
          load_left_fragment(FragmentKind::Float16, memory, rows + i * kApart, kPitch);
      for (int j = 0; j < kFragmentsAcross; ++j)
        sums[i * kFragmentsAcross + j].add_product(left, right[j]);
    }
  }

  /// Only in shared memory can a thread tell which sum of a fragment is which.
  void store_strip(const CorrelationView& view, const SharedWords& memory,
                   const std::vector<FragmentSums>& sums, int strip) const {
    const U32 start = thread_index() / kSubgroup * (kFragmentLines * kStripPitch);
    for (int j = 0; j < kFragmentsAcross; ++j) {
      sums[strip * kFragmentsAcross + j].store(memory, start + j * kFragmentLines, kStripPitch);
    }
    team_barrier(kSubgroup);
    const bool by_positions = tile.positions.is_minor;
    const U32 top = (by_positions ? tile.first_filter() : tile.first_position()) + first_row();
    const U32 own = thread_index() % kSubgroup;
    const std::vector<U32> column = {(by_positions ? tile.first_position() : tile.first_filter()) +
                                     first_column() + own};
    std::vector<U32> rows;
    std::vector<Number> values;
    for (int i = 0; i < kFragmentLines; ++i) {
      rows.push_back(top + (strip * kFragmentLines + i));
      values.emplace_back(F32::from_bits(memory.load(start + own + i * kStripPitch, 1)[0]));
    }
    team_barrier(kSubgroup);
    view.store(by_positions ? column : rows, by_positions ? rows : column, values);
  }
};

/// 128 by 64 lines, whichever way round wastes less.
CorrelationTile choose_tile(const Correlation& correlation, const CorrelationForm& form) {
  CorrelationTile wide(correlation, form);
  CorrelationTile tall = wide;
  wide.minor().lines_per_fetcher = tall.major().lines_per_fetcher = 128 / kFetchers;
  wide.major().lines_per_fetcher = tall.minor().lines_per_fetcher = 64 / kFetchers;
  const std::int64_t saved = wide.count(correlation) - tall.count(correlation);
  // A weight is cheaper to fetch than an element of the source.
  return saved > 0 || (saved == 0 && wide.positions.is_minor) ? tall : wide;
}

}  // namespace

bool suits_fragments(const Correlation& correlation, const Limits& limits) {
  constexpr double kLeastWork = 0x1p27;
  constexpr std::int64_t kFewestLines = 32;
  const std::int64_t positions = correlation.count(Correlation::kPositions);
  const std::int64_t filters = correlation.count(Correlation::kFilters);
  const double work = 1.0 * positions * filters * correlation.count(Correlation::kTerms) *
                      correlation.sizes[Correlation::kGroups];
  return limits.float16_fragments && correlation.source.dtype == kHalf &&
         positions >= kFewestLines && filters >= kFewestLines && work >= kLeastWork;
}

std::int64_t count_fragment_parts(const Correlation& correlation, const Limits& limits) {
  return choose_tile(correlation, CorrelationForm(correlation)).count_parts(correlation, limits);
}

void correlate_in_fragments(GpuBackend& backend, const Correlation& correlation) {
  const CorrelationForm form(correlation);
  const CorrelationTile tile = choose_tile(correlation, form);
  backend.launch(FragmentCorrelation{form, tile}, tile.groups(correlation),
                 {correlation, kStepTerms});
}

}  // namespace rushlight::gpu
