// The tiles of correlation_tile.h, with each thread's block of sums in its registers.

#include <algorithm>

#include "gpu/kernels/correlation_tile.h"
#include "gpu/kernels/matrix_argument.h"
#include "gpu/kernels/powers_of_two.h"

namespace rushlight::gpu {
namespace {

/// One operand's way from its fetchers, through two slices in turn, to the threads that multiply.
/// A fetcher's lines lie side by side, so that they move as vectors.
template <class T>
class Slices {
 public:
  using V = Value<T>;

  explicit Slices(const TileSide& side)
      : side_(side),
        bundle_(std::min<int>(side.lines_per_fetcher, kVectorLength<T>)),
        pitch_(side.lines() + kVectorLength<T>),
        memory_(2 * kSliceTerms * pitch_) {}

  void stash(U32 buffer, const FetchedSlice::Elements& fetched, const CorrelationView& view) const {
    std::vector<V> values;
    for (const auto& bits : fetched) values.push_back(std::get<V>(view.value_of(values_of(bits))));
    const U32 first = (buffer * kSliceTerms + side_.depth()) * pitch_ + side_.fetcher() * bundle_;
    for (int i = 0; i < side_.lines_per_fetcher; i += bundle_) {
      memory_.store_run(first + i * kFetchers, std::span(values).subspan(i, bundle_));
    }
  }

  std::vector<V> read(U32 buffer, int term) const {
    std::vector<V> values;
    for (const U32 supplier : suppliers()) {
      const U32 first = buffer * (kSliceTerms * pitch_) + supplier * bundle_;
      for (int i = 0; i < side_.lines_per_fetcher; i += bundle_) {
        for (const V& value : memory_.load_run(first + (term * pitch_ + i * kFetchers), bundle_)) {
          values.push_back(value);
        }
      }
    }
    return values;
  }

  /// The lines that `read` gives, in a tile that starts at `first`.
  std::vector<U32> lines(U32 first) const {
    std::vector<U32> numbers;
    for (const U32 supplier : suppliers()) {
      for (int line = 0; line < side_.lines(); line += kFetchers)
        numbers.push_back(first + supplier + line);
    }
    return numbers;
  }

 private:
  /// The fetchers whose lines this thread multiplies. Neighbouring threads then store neighbours.
  std::vector<U32> suppliers() const {
    if (side_.is_minor) return {thread_index() % kFetchers};
    return {thread_index() / kFetchers, thread_index() / kFetchers + kFetchers / 2};
  }

  TileSide side_;
  int bundle_;
  int pitch_;
  Shared<V> memory_;
};

template <class T>
struct TiledCorrelation {
  using Arguments = CorrelationArguments;
  using V = Value<T>;

  CorrelationForm form;
  CorrelationTile tile;

  static int group_size() { return kGroupSize; }

  void trace(const Arguments& arguments) const {
    const CorrelationView view = CorrelationTile::view(form, arguments);
    const SliceFetcher fetcher(tile, view);
    const Slices<T> source(tile.positions);
    const Slices<T> weights(tile.filters);
    FetchedSlice next(tile, form.input);
    std::vector<Variable<V>> sums(tile.positions.lines() * tile.filters.lines() / kGroupSize);
    fetcher.fetch(next, view.first_term());
    loop(view.first_term(), view.end_term(), kSliceTerms, [&](U32 first) {
      const U32 buffer = first / kSliceTerms % 2;
      source.stash(buffer, next.source, view);
      weights.stash(buffer, next.weights, view);
      barrier();
      when(first + kSliceTerms < view.end_term(),
           [&] { fetcher.fetch(next, first + kSliceTerms); });
      add_slice(sums, source, weights, buffer);
    });
    const std::vector<V> totals = values_of(sums);
    view.store(source.lines(tile.first_position()), weights.lines(tile.first_filter()),
               std::vector<Number>(totals.begin(), totals.end()));
  }

 private:
  static void add_slice(std::vector<Variable<V>>& sums, const Slices<T>& source,
                        const Slices<T>& weights, U32 buffer) {
    std::vector<V> block = values_of(sums);
    for (int term = 0; term < kSliceTerms; ++term) {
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
      std::clamp<std::int64_t>(power_of_two_above(divide_up(lines, kFetchers)), least, most));
  const auto covered = [&](int share) { return divide_up(lines, share * kFetchers) * share; };
  if (each > 2 && 5 * covered(each / 2) <= 4 * covered(each)) each /= 2;
  return static_cast<std::uint8_t>(each);
}

CorrelationTile choose_tile(const Correlation& correlation, const CorrelationForm& form,
                            const Limits& limits) {
  CorrelationTile tile(correlation, form);
  TileSide& minor = tile.minor();
  TileSide& major = tile.major();
  // Numbers of 64 bits take twice the registers, and twice the shared memory.
  const bool is_wide = correlation_dtype(form.input) != kFloat;
  minor.lines_per_fetcher =
      lines_per_fetcher(tile.lines_along(minor, correlation), 2, is_wide ? 4 : 8);
  const int most = minor.lines_per_fetcher < 8 ? 8 : 4;
  major.lines_per_fetcher =
      lines_per_fetcher(tile.lines_along(major, correlation), 1, is_wide ? 2 : most);

  // Large tiles need much work to fill the device, even in parts.
  constexpr std::int64_t kTermsPerUnit = 1024;
  if (tile.count(correlation) * correlation.count(Correlation::kTerms) <
      kTermsPerUnit * limits.compute_units) {
    for (TileSide* side : {&minor, &major}) {
      side->lines_per_fetcher = std::min<std::uint8_t>(side->lines_per_fetcher, 4);
    }
  }
  return tile;
}

}  // namespace

std::int64_t count_tiled_parts(const Correlation& correlation, const Limits& limits) {
  return choose_tile(correlation, CorrelationForm(correlation), limits)
      .count_parts(correlation, limits);
}

void correlate_in_tiles(GpuBackend& backend, const Correlation& correlation) {
  const CorrelationForm form(correlation);
  const CorrelationTile tile = choose_tile(correlation, form, backend.limits());
  visit_sum_type(form, [&]<class T>(std::type_identity<T>) {
    backend.launch(TiledCorrelation<T>{form, tile}, tile.groups(correlation),
                   {correlation, kSliceTerms});
  });
}

}  // namespace rushlight::gpu
