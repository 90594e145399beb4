#include "gpu/kernels/attention_tile_kernel.h"

#include "math/random.h"

namespace rushlight::gpu {
namespace {

using Arguments = AttentionTileKernel::Arguments;

/// A group's share of the work.
struct Assignment {
  Head head;
  /// That of the results.
  Head part_of_head;
  U32 part;
  TileOperands operands;
};

Assignment assignment_of(const AttentionTileKernel& kernel, const Arguments& arguments) {
  const ScoreArguments& scores = arguments.scores;
  const U32 number = group_index(2) * arguments.heads_in_band() + group_index(0);
  return_if(number >= arguments.heads());
  const Head head = scores.heads.head_at(number);
  const auto [rest, column_block] = arguments.column_blocks.divide(group_index(1));
  const auto [turn, part] = arguments.parts.divide(rest);

  const TileOperands::Side queries{{scores.query.of(head), arguments.gradient.of(head)},
                                   scores.queries()};
  const TileOperands::Side keys{{scores.key.of(head), scores.value.of(head)}, scores.keys()};
  const bool owns_keys = kernel.pass == AttentionPass::ToKeys;
  // Below a diagonal, the first keys and the last queries have the most work.
  const U32 tile = owns_keys ? turn : arguments.tiles() - 1 - turn;
  return {head,
          scores.heads.in_part(head, part),
          part,
          {owns_keys ? keys : queries,
           owns_keys ? queries : keys,
           {scores.head_size(), scores.value_size()},
           tile * kernel.tiling.own_lines,
           column_block}};
}

template <class T>
class TileTracer {
  using V = Value<T>;
  using Tile = typename TileMultiplier<T>::Tile;
  using Sums = typename TileMultiplier<T>::Sums;
  static constexpr ScalarType kWide = dtype_of<T>;

 public:
  TileTracer(const AttentionTileKernel& kernel, const Arguments& arguments, const Assignment& work,
             std::unique_ptr<TileMultiplier<T>> multiplier)
      : kernel_(kernel), arguments_(arguments), work_(work), multiplier_(std::move(multiplier)) {}

  void trace() {
    switch (kernel_.pass) {
      case AttentionPass::Forward: return forward();
      case AttentionPass::ToQueries: return to_queries();
      case AttentionPass::ToKeys: return to_keys();
    }
  }

 private:
  struct Range {
    U32 begin;
    U32 end;
  };

  /// The weights after dropout, and the gradient of the scores.
  struct Slopes {
    Tile weights;
    Tile of_scores;
  };

  void forward() {
    Sums sums = multiplier_->make_sums(1);
    std::vector<Variable<V>> peaks(layout_.rows, Variable<V>(std::numeric_limits<T>::lowest()));
    std::vector<Variable<V>> totals(layout_.rows);
    walk([&](U32 first) {
      const Sums scores = scores_of(first);
      const Tile factors = dropout_factors(first);
      Tile weights(layout_.rows, layout_.columns);
      for (int i = 0; i < layout_.rows; ++i) {
        V peak = peaks[i];
        for (int j = 0; j < layout_.columns; ++j) peak = larger(peak, scores(i, j));
        peak = layout_.across_row(peak, [](V a, V b) { return larger(a, b); });
        const V decay = weight_at(peaks[i] - peak);
        peaks[i] = peak;
        totals[i] = totals[i] * decay;
        for (int j = 0; j < sums.columns(); ++j) sums(i, j) = sums(i, j) * decay;
        for (int j = 0; j < layout_.columns; ++j) {
          const V weight = weight_at(scores(i, j) - peak);
          totals[i] += weight;
          weights(i, j) = dropped(weight, factors(i, j));
        }
      }
      multiplier_->accumulate(sums, weights, 1);
    });
    for (Variable<V>& total : totals) total = layout_.across_row(total.get(), std::plus());
    store(scores_.out, sums, 1, [&](int i) { return share_of<T>(totals[i]); });
    when(scores_.has_statistics() != 0, [&] {
      store_per_line(scores_.statistics, [&](int i) { return Reals<T>{peaks[i], totals[i]}; });
    });
  }

  void to_queries() {
    Sums sums = multiplier_->make_sums(0);
    std::vector<Reals<T>> records(layout_.rows);
    for (int i = 0; i < layout_.rows; ++i) records[i] = record_of(own_line(i));
    walk([&](U32 first) {
      const Slopes slopes = slopes_of(first, [&] { return records; });
      multiplier_->accumulate(sums, slopes.of_scores, 0);
    });
    store(arguments_.query_gradient, sums, 0, [&](int /*row*/) { return scale(); });
  }

  void to_keys() {
    Sums of_keys = multiplier_->make_sums(0);
    Sums of_values = multiplier_->make_sums(1);
    std::vector<Variable<V>> of_mask(layout_.rows);
    walk([&](U32 first) {
      const Slopes slopes = slopes_of(first, [&] {
        std::vector<Reals<T>> records(layout_.columns);
        for (int j = 0; j < layout_.columns; ++j) records[j] = record_of(first + layout_.column(j));
        return records;
      });
      if (kernel_.mask_gradient == MaskGradient::PerScore) store_per_score(slopes.of_scores, first);
      for_each_score([&](int i, int j) { of_mask[i] += slopes.of_scores(i, j); });
      multiplier_->accumulate(of_values, slopes.weights, 1);
      multiplier_->accumulate(of_keys, slopes.of_scores, 0);
    });
    store(arguments_.key_gradient, of_keys, 0, [&](int /*row*/) { return scale(); });
    store(arguments_.value_gradient, of_values, 1, [](int /*row*/) { return V(1); });
    if (kernel_.mask_gradient != MaskGradient::PerKey) return;
    for (Variable<V>& sum : of_mask) sum = layout_.across_row(sum.get(), std::plus());
    store_per_line(arguments_.mask_gradient, [&](int i) { return Reals<T>{of_mask[i]}; });
  }

  bool owns_keys() const { return kernel_.pass == AttentionPass::ToKeys; }
  V scale() const { return scores_.scale.template get<T>(); }
  U32 own_line(int i) const { return operands_.first_own_line + layout_.row(i); }
  V dropped(V x, V factor) const { return kernel_.drops ? x * factor : x; }

  void for_each_score(FunctionRef<void(int i, int j)> visit) const {
    for (int j = 0; j < layout_.columns; ++j) {
      for (int i = 0; i < layout_.rows; ++i) visit(i, j);
    }
  }

  /// The other lines that have a score with this own line.
  Range partners_of(U32 line) const {
    const auto from_zero = [](I32 x) { return U32::from_bits(larger(x, 0)); };
    const I32 own = I32::from_bits(smaller(line, operands_.own.lines - 1));
    if (owns_keys()) return {from_zero(own - scores_.diagonal()), scores_.queries()};
    return {0, smaller(from_zero(own + scores_.diagonal() + 1), scores_.keys())};
  }
  U32 last_own_line() const { return operands_.first_own_line + (kernel_.tiling.own_lines - 1); }

  void walk(FunctionRef<void(U32 first)> visit) {
    const int block = kernel_.tiling.block_lines;
    const U32 begin = work_.part * scores_.part_length();
    multiplier_->walk(larger(begin, partners_of(operands_.first_own_line).begin / block * block),
                      smaller(begin + scores_.part_length(), partners_of(last_own_line()).end),
                      visit);
  }

  U64 mask_address(U32 own, U32 other) const {
    const U32 query = smaller(owns_keys() ? other : own, scores_.queries() - 1);
    const U32 key = smaller(owns_keys() ? own : other, scores_.keys() - 1);
    return mask_.address(query) + cast<std::uint64_t>(key) * scores_.mask_column_stride();
  }

  Sums scores_of(U32 first) const {
    Sums scores = multiplier_->dots(0);
    for_each_score([&](int i, int j) {
      scores(i, j) = kernel_.mask.apply(scores(i, j) * scale(),
                                        mask_address(own_line(i), first + layout_.column(j)));
    });
    const Condition meets_edge =
        (first < partners_of(last_own_line()).begin) |
        (first + kernel_.tiling.block_lines > partners_of(operands_.first_own_line).end);
    when(meets_edge, [&] {
      for (int i = 0; i < layout_.rows; ++i) {
        const Range partners = partners_of(own_line(i));
        for (int j = 0; j < layout_.columns; ++j) {
          const U32 other = first + layout_.column(j);
          scores(i, j) = select((other >= partners.begin) & (other < partners.end),
                                scores(i, j).get(), kHiddenScore<T>);
        }
      }
    });
    return scores;
  }

  std::array<U32, 4> dropout_bits(U32 query, U32 key) const {
    constexpr int kSide = AttentionDropout::kSide;
    const U32 squares_across = (scores_.keys() + (kSide - 1)) / kSide;
    const U64 square = cast<std::uint64_t>(query / kSide) * cast<std::uint64_t>(squares_across) +
                       cast<std::uint64_t>(key / kSide);
    const U64 block = first_philox_block_ + square * AttentionDropout::kBlocksPerSquare +
                      cast<std::uint64_t>(query % kSide * (kSide / 2) + key % kSide);
    const U64 seed = arguments_.seed();
    return math::philox<U32>({low_word(block), high_word(block), 0, 0},
                             {low_word(seed), high_word(seed)});
  }

  Tile dropout_factors(U32 first) const {
    Tile factors(layout_.rows, layout_.columns);
    for (int i = 0; kernel_.drops && i < layout_.rows; i += 2) {
      for (int j = 0; j < layout_.columns; j += 2) {
        const U32 other = first + layout_.column(j);
        const std::array<U32, 4> bits =
            owns_keys() ? dropout_bits(other, own_line(i)) : dropout_bits(own_line(i), other);
        for (int k = 0; k < 4; ++k) {
          const auto [down, across] =
              owns_keys() ? std::pair(k % 2, k / 2) : std::pair(k / 2, k % 2);
          factors(i + down, j + across) = select(math::chance<F32>(bits[k]) < arguments_.kept(),
                                                 arguments_.boost.template get<T>(), T{0});
        }
      }
    }
    return factors;
  }

  Reals<T> record_of(U32 query) const {
    return load_reals<T>(kWide, records_.at(kWide, smaller(query, scores_.queries() - 1)),
                         kQueryRecordLength);
  }

  /// The records of the thread's queries are asked for last, when they need registers least long.
  Slopes slopes_of(U32 first, FunctionRef<std::vector<Reals<T>>()> find_records) const {
    const Sums scores = scores_of(first);
    const Sums of_weights = multiplier_->dots(1);
    const Tile factors = dropout_factors(first);
    const std::vector<Reals<T>> records = find_records();
    Slopes slopes{{layout_.rows, layout_.columns}, {layout_.rows, layout_.columns}};
    for_each_score([&](int i, int j) {
      const Reals<T>& record = records[owns_keys() ? j : i];
      const V weight = weight_at(scores(i, j) - record[0]) * record[1];
      slopes.weights(i, j) = dropped(weight, factors(i, j));
      slopes.of_scores(i, j) = weight * (dropped(of_weights(i, j), factors(i, j)) - record[2]);
    });
    return slopes;
  }

  void store(const HeadArgument& result, const Sums& sums, int pair,
             FunctionRef<V(int row)> factor_of) const {
    const HeadRows rows = result.of(work_.part_of_head);
    const int run = kernel_.tiling.aligned ? layout_.sum_run : 1;
    for (int i = 0; i < layout_.rows; ++i) {
      const V factor = factor_of(i);
      for (int j = 0; j < sums.columns(); j += run) {
        Reals<T> reals;
        for (int k = 0; k < run; ++k) reals.push_back(sums(i, j + k) * factor);
        const U32 column =
            operands_.column_block * kernel_.tiling.widths[pair] + layout_.sum_column(j);
        when((own_line(i) < operands_.own.lines) & (column < operands_.widths[pair]), [&] {
          store_reals<T>(kernel_.output, rows.at(kernel_.output, own_line(i), column), reals);
        });
      }
    }
  }

  void store_per_line(const HeadArgument& result, FunctionRef<Reals<T>(int row)> numbers) const {
    const HeadRows rows = result.of(work_.part_of_head);
    const Condition leads = (layout_.rank == 0) & (operands_.column_block == 0);
    for (int i = 0; i < layout_.rows; ++i) {
      when(leads & (own_line(i) < operands_.own.lines),
           [&] { store_reals<T>(kWide, rows.at(kWide, own_line(i)), numbers(i)); });
    }
  }

  void store_per_score(const Tile& tile, U32 first_query) const {
    const HeadRows rows = arguments_.mask_gradient.of(work_.head);
    for_each_score([&](int i, int j) {
      const U32 query = first_query + layout_.column(j);
      when((operands_.column_block == 0) & (query < scores_.queries()) &
               (own_line(i) < scores_.keys()),
           [&] { store_reals<T>(kWide, rows.at(kWide, query, own_line(i)), {&tile(i, j), 1}); });
    });
  }

  const AttentionTileKernel& kernel_;
  const Arguments& arguments_;
  const Assignment& work_;
  std::unique_ptr<TileMultiplier<T>> multiplier_;
  const ScoreArguments& scores_ = arguments_.scores;
  const TileOperands& operands_ = work_.operands;
  const TileLayout& layout_ = multiplier_->layout();
  HeadRows mask_ = scores_.mask.of(work_.head);
  HeadRows records_ = arguments_.records.of(work_.head);
  U64 first_philox_block_ = arguments_.first_philox_block.of(work_.head);
};

}  // namespace

void AttentionTileKernel::trace(const Arguments& arguments) const {
  const Assignment work = assignment_of(*this, arguments);
  if (tiling.dtype == kDouble) {
    return TileTracer(*this, arguments, work, multiplier_in_threads<double>(tiling, work.operands))
        .trace();
  }
  const auto make =
      tiling.on_warp_matrices ? multiplier_on_warp_matrices : multiplier_in_threads<float>;
  TileTracer(*this, arguments, work, make(tiling, work.operands)).trace();
}

}  // namespace rushlight::gpu
