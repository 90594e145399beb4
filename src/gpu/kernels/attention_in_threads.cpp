// Attention's products by multiplications and additions in each thread. Rows of any width pass
// through shared memory in slices of one vector for each thread of a team.

#include <algorithm>

#include "gpu/kernels/attention_multiplier.h"

namespace rushlight::gpu {
namespace {

constexpr int kTeam = 8;
constexpr int kTeams = kGroupSize / kTeam;
constexpr int kSliceBytes = kTeam * kVectorBytes;
constexpr int kBlockLines = 64;

int slice_length(ScalarType dtype) {
  return kSliceBytes / static_cast<int>(element_size(compute_dtype(dtype)));
}

template <class T>
class InThreads final : public TileMultiplier<T> {
  using V = Value<T>;
  using typename TileMultiplier<T>::Sums;
  using typename TileMultiplier<T>::Tile;
  using TileMultiplier<T>::layout;
  static constexpr int kRun = kVectorBytes / sizeof(T);
  static constexpr int kSlice = kTeam * kRun;
  /// The vectors that a thread brings in for a slice.
  using Fetched = std::vector<Reals<T>>;

 public:
  InThreads(const AttentionTiling& tiling, const TileOperands& operands)
      : TileMultiplier<T>(layout_of(tiling)),
        tiling_(tiling),
        operands_(operands),
        own_(tiling.own_lines * kSlice),
        other_(std::max<int>({kBlockLines, tiling.widths[0], tiling.widths[1]}) * kSlice) {}

  Sums make_sums(int pair) const override { return {layout().rows, tiling_.widths[pair] / kTeam}; }

  void walk(U32 begin, U32 end, FunctionRef<void(U32)> visit) override {
    loop(begin, end, kBlockLines, [&](U32 first) { visit(first_other_line_ = first); });
  }

  Sums dots(int pair) const override {
    Sums sums(layout().rows, layout().columns);
    loop(0, operands_.widths[pair], kSlice, [&](U32 column) {
      const Fetched own =
          fetch(operands_.own, pair, operands_.first_own_line, tiling_.own_lines, column);
      const Fetched other = fetch(operands_.other, pair, first_other_line_, kBlockLines, column);
      barrier();
      stash_skewed(own_, own);
      stash_skewed(other_, other);
      barrier();
      loop(kTeam, [&](U32 step) {
        const std::vector<Reals<T>> left = read_own(step);
        for (int j = 0; j < layout().columns; ++j) {
          const Reals<T> right = other_.load_run(skewed(layout().rank, j * kTeam, step), kRun);
          for (int k = 0; k < kRun; ++k) {
            for (int i = 0; i < layout().rows; ++i) {
              sums(i, j) = multiply_add(left[i][k], right[k], sums(i, j));
            }
          }
        }
      });
    });
    return sums;
  }

  void accumulate(Sums& sums, const Tile& weights, int pair) const override {
    const int width = tiling_.widths[pair];
    // A block is summed by itself, so that a long sequence makes no long chain of roundings.
    Sums of_block = make_sums(pair);
    for (int line = 0; line < kBlockLines; line += kSlice) {
      std::vector<Fetched> slices;
      for (int column = 0; column < width; column += kSlice) {
        slices.push_back(fetch(operands_.other, pair, first_other_line_ + line, kSlice,
                               operands_.column_block * width + column));
      }
      barrier();
      stash_weights(weights, line / kTeam);
      for (int slice = 0; slice < std::ssize(slices); ++slice) {
        for (int i = 0; i < kSlice / kTeams; ++i) {
          const U32 column = fetched_vector_ * kRun + slice * kSlice;
          other_.store_run((fetched_line_ + i * kTeams) * width + column, slices[slice][i]);
        }
      }
      barrier();
      loop(kTeam, [&](U32 step) { add_weighted_lines(of_block, step, width); });
    }
    for (int i = 0; i < layout().rows; ++i) {
      for (int j = 0; j < sums.columns(); ++j) sums(i, j) += of_block(i, j);
    }
  }

 private:
  /// NVIDIA's shared memory serves vectors twice as fast if neighbouring threads want the same. Two
  /// interleaved teams have that for both factors.
  static int spacing() { return device_limits().subgroup_size >= 2 * kTeam ? 2 : 1; }
  static U32 team_number() {
    return thread_index() / (kTeam * spacing()) * spacing() + thread_index() % spacing();
  }

  static TileLayout layout_of(const AttentionTiling& tiling) {
    const int rows = tiling.own_lines / kTeams;
    const U32 team = team_number();
    return {.team = kTeam,
            .spacing = spacing(),
            .rows = rows,
            .columns = kBlockLines / kTeam,
            .sum_run = kRun,
            .rank = thread_index() / spacing() % kTeam,
            .first_row =
                team % TileLayout::kStep + team / TileLayout::kStep * (TileLayout::kStep * rows)};
  }

  /// Where a slice keeps a vector of the line that is `distance`, a multiple of 8, after `line`.
  /// The same vector of consecutive lines lies in different banks.
  static U32 skewed(U32 line, int distance, U32 vector) {
    return line * kSlice + (vector ^ (line % kTeam)) * kRun + distance * kSlice;
  }

  /// Zeros beyond the end of the row.
  Reals<T> load_vector(U64 row, U32 column, U32 width) const {
    const int run = tiling_.aligned ? kRun : 1;
    const ElementPointer start(row, {tiling_.dtype});
    Reals<T> vector;
    for (int i = 0; i < kRun; i += run) {
      const U32 place = column + i;
      for (const V& x : load_reals<T>(tiling_.dtype, start + smaller(place, width - run), run)) {
        vector.push_back(select(place < width, x, T{0}));
      }
    }
    return vector;
  }

  Fetched fetch(const TileOperands::Side& side, int pair, U32 first_line, int lines,
                U32 column) const {
    Fetched vectors;
    for (int i = 0; i < lines; i += kTeams) {
      vectors.push_back(load_vector(side.address(pair, first_line + fetched_line_ + i),
                                    column + fetched_vector_ * kRun, operands_.widths[pair]));
    }
    return vectors;
  }

  void stash_skewed(const Shared<V>& slice, const Fetched& vectors) const {
    for (int i = 0; i < std::ssize(vectors); ++i) {
      slice.store_run(skewed(fetched_line_, i * kTeams, fetched_vector_), vectors[i]);
    }
  }

  /// They take the place of the own lines. A thread's weights stay together, so vector v has those
  /// of the lines v, v + 8 and so on.
  void stash_weights(const Tile& weights, int first_column) const {
    for (int i = 0; i < layout().rows; ++i) {
      own_.store_run(skewed(layout().first_row, i * TileLayout::kStep, layout().rank),
                     {&weights(i, first_column), kRun});
    }
  }

  std::vector<Reals<T>> read_own(U32 vector) const {
    std::vector<Reals<T>> rows;
    rows.reserve(layout().rows);
    for (int i = 0; i < layout().rows; ++i) {
      rows.push_back(
          own_.load_run(skewed(layout().first_row, i * TileLayout::kStep, vector), kRun));
    }
    return rows;
  }

  void add_weighted_lines(Sums& sums, U32 vector, int width) const {
    const std::vector<Reals<T>> weights = read_own(vector);
    for (int k = 0; k < kRun; ++k) {
      for (int j = 0; j < sums.columns(); j += kRun) {
        const Reals<T> run =
            other_.load_run((vector + k * kTeam) * width + layout().sum_column(j), kRun);
        for (int i = 0; i < layout().rows; ++i) {
          for (int n = 0; n < kRun; ++n) {
            sums(i, j + n) = multiply_add(weights[i][k], run[n], sums(i, j + n));
          }
        }
      }
    }
  }

  AttentionTiling tiling_;
  TileOperands operands_;
  Shared<V> own_;
  Shared<V> other_;
  U32 first_other_line_;
  /// Consecutive threads fetch consecutive vectors.
  U32 fetched_line_ = thread_index() / kTeam;
  U32 fetched_vector_ = thread_index() % kTeam;
};

}  // namespace

AttentionTiling tiling_in_threads(const Limits& limits, const AttentionPlan& plan,
                                  std::int64_t own_lines, int summed_pairs) {
  constexpr int kAmpleSharedBytes = 32 << 10;
  constexpr int kFewLines = 2 * kTeams;
  const bool is_ample = limits.max_shared_bytes >= kAmpleSharedBytes;
  const int slice = slice_length(plan.dtype);
  const auto width_of = [&](std::int64_t size) {
    const std::int64_t slices = std::min<std::int64_t>(divide_up(size, slice), is_ample ? 4 : 2);
    return static_cast<std::uint8_t>(slices * slice);
  };
  const std::array widths = {width_of(plan.head_size), width_of(plan.value_size)};
  const bool lacks_registers =
      plan.dtype == kDouble || (summed_pairs == 2 && widths[0] + widths[1] > 4 * slice);
  const bool is_low = own_lines <= kFewLines || lacks_registers || !is_ample;
  return {.dtype = plan.dtype,
          .on_warp_matrices = false,
          .aligned = has_vector_rows(plan),
          .own_lines = static_cast<std::uint8_t>(is_low ? kFewLines : 2 * kFewLines),
          .block_lines = kBlockLines,
          .widths = widths};
}

std::int64_t iterations_in_threads(const AttentionPlan& plan) {
  const int slice = slice_length(plan.dtype);
  const std::int64_t slices = divide_up(plan.head_size, slice) + divide_up(plan.value_size, slice) +
                              2 * kBlockLines / slice;
  // The test that ends a loop counts too.
  return slices * (kTeam + 2);
}

template <class T>
std::unique_ptr<TileMultiplier<T>> multiplier_in_threads(const AttentionTiling& tiling,
                                                         const TileOperands& operands) {
  return std::make_unique<InThreads<T>>(tiling, operands);
}

template std::unique_ptr<TileMultiplier<float>> multiplier_in_threads(const AttentionTiling&,
                                                                      const TileOperands&);
template std::unique_ptr<TileMultiplier<double>> multiplier_in_threads(const AttentionTiling&,
                                                                       const TileOperands&);

}  // namespace rushlight::gpu
