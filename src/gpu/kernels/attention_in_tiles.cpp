// Launches the passes of attention in tiles.

#include <algorithm>

#include "core/fail.h"
#include "gpu/kernels/attention_tile_kernel.h"
#include "gpu/kernels/teams.h"

namespace rushlight::gpu {
namespace {

/// Writes the record of each query, with a team for each.
template <class T>
struct RecordQueries {
  using V = Value<T>;
  static constexpr Team kTeam = {8, kGroupSize};

  ScalarType dtype;
  std::uint8_t run;

  struct Arguments {
    ScoreArguments scores;
    HeadArgument gradient;
    HeadArgument records;
  };

  static int group_size() { return kGroupSize; }

  void trace(const Arguments& arguments) const {
    constexpr ScalarType kWide = dtype_of<T>;
    const ScoreArguments& scores = arguments.scores;
    const Head head = scores.heads.head_at(group_index(1));
    const U32 query = smaller(kTeam.index(), scores.queries() - 1);
    const Reals<T> statistics =
        load_reals<T>(kWide, scores.statistics.of(head).at(kWide, query), 2);
    // The weighted mean of the weights' gradients is the result times its own gradient.
    Variable<V> sum;
    loop(kTeam.rank() * run, scores.value_size(), kTeam.size * run, [&](U32 column) {
      const Reals<T> out = load_reals<T>(dtype, scores.out.of(head).at(dtype, query, column), run);
      const Reals<T> gradient =
          load_reals<T>(dtype, arguments.gradient.of(head).at(dtype, query, column), run);
      for (int i = 0; i < run; ++i) sum = multiply_add(out[i], gradient[i], sum);
    });
    const std::array<V, kQueryRecordLength> record = {statistics[0], share_of(statistics[1]),
                                                      kTeam.sum(sum.get()), 0};
    when((kTeam.rank() == 0) & (kTeam.index() < scores.queries()),
         [&] { store_reals<T>(kWide, arguments.records.of(head).at(kWide, query), record); });
  }
};

template <class T>
void record_queries(GpuBackend& backend, const AttentionPlan& plan, const HeadMatrices& records) {
  using Kernel = RecordQueries<T>;
  const std::int64_t run = has_vector_rows(plan) ? kVectorBytes / element_size(plan.dtype) : 1;
  backend.launch(Kernel{plan.dtype, static_cast<std::uint8_t>(run)},
                 {divide_up(plan.queries, Kernel::kTeam.per_group()), plan.head_count()},
                 {{plan, 0}, plan.gradient, records});
}

/// How a pass is spread over groups.
class PassLauncher {
 public:
  PassLauncher(GpuBackend& backend, const AttentionPlan& plan, AttentionPass pass)
      : backend_(backend),
        plan_(plan),
        pass_(pass),
        own_lines_(pass == AttentionPass::ToKeys ? plan.keys : plan.queries),
        other_lines_(pass == AttentionPass::ToKeys ? plan.queries : plan.keys),
        tiling_(choose_tiling()) {}

  void run(ArrayRef<SummedResult> results, const HeadMatrices& records = {},
           MaskGradient mask_gradient = MaskGradient::None) const {
    const std::int64_t tiles = divide_up(own_lines_, tiling_.own_lines);
    const std::int64_t across = column_blocks();
    const std::int64_t length = part_length(plan_.head_count() * tiles * across);
    const std::int64_t parts = divide_up(other_lines_, length);
    const std::int64_t band = heads_in_band();
    const AttentionDropout& dropout = plan_.dropout;
    run_in_parts(
        backend_, plan_, parts, results, [&](const AttentionPlan& part, ScalarType output) {
          backend_.launch(AttentionTileKernel{pass_, tiling_, MaskForm::of(part), dropout.applies(),
                                              mask_gradient, output},
                          {band, tiles * parts * across, divide_up(plan_.head_count(), band)},
                          {.scores = {part, length},
                           .gradient = part.gradient,
                           .records = records,
                           .query_gradient = part.query_gradient,
                           .key_gradient = part.key_gradient,
                           .value_gradient = part.value_gradient,
                           .mask_gradient = part.mask_gradient,
                           .first_philox_block = {dropout.counter, dropout.head_strides},
                           .seed = dropout.seed,
                           .kept = static_cast<float>(dropout.kept),
                           .boost = dropout.boost(),
                           .heads = plan_.head_count(),
                           .heads_in_band = band,
                           .tiles = tiles,
                           .parts = parts,
                           .column_blocks = across});
        });
  }

 private:
  AttentionTiling choose_tiling() const {
    const Limits& limits = backend_.limits();
    const int summed_pairs = pass_ == AttentionPass::ToKeys ? 2 : 1;
    if (const auto tiling = tiling_on_warp_matrices(limits, plan_, summed_pairs)) return *tiling;
    return tiling_in_threads(limits, plan_, own_lines_, summed_pairs);
  }

  /// Rows that are wider than a group's sums take several groups, which each compute the scores.
  std::int64_t column_blocks() const {
    const std::int64_t of_keys = divide_up(plan_.head_size, tiling_.widths[0]);
    const std::int64_t of_values = divide_up(plan_.value_size, tiling_.widths[1]);
    if (pass_ == AttentionPass::ToKeys) return std::max(of_keys, of_values);
    return pass_ == AttentionPass::Forward ? of_values : of_keys;
  }

  /// The other lines that one group walks over.
  std::int64_t part_length(std::int64_t groups) const {
    constexpr std::int64_t kLeastBlocks = 2;
    const std::int64_t most_blocks =
        kMaxIterationsPerThread / (tiling_.on_warp_matrices ? 1 : iterations_in_threads(plan_));
    if (most_blocks == 0) {
      fail<NotImplementedError>("keys have {} columns and values {}, which is too many for a GPU",
                                plan_.head_size, plan_.value_size);
    }
    const std::int64_t blocks = divide_up(other_lines_, tiling_.block_lines);
    const std::int64_t parts =
        std::max(parts_to_fill(backend_.limits(), groups, blocks, kLeastBlocks),
                 divide_up(blocks, most_blocks));
    return divide_up(blocks, parts) * tiling_.block_lines;
  }

  /// The groups of a band start with their longest tiles, and what they read stays in the cache.
  std::int64_t heads_in_band() const {
    constexpr std::int64_t kCachedBytes = 32 << 20;
    const std::int64_t bytes =
        other_lines_ * (plan_.head_size + plan_.value_size) * element_size(plan_.dtype);
    const std::int64_t heads = plan_.head_count();
    return divide_up(heads, divide_up(heads, divide_up(kCachedBytes, bytes)));
  }

  GpuBackend& backend_;
  const AttentionPlan& plan_;
  AttentionPass pass_;
  std::int64_t own_lines_;
  std::int64_t other_lines_;
  AttentionTiling tiling_;
};

void differentiate_keys(GpuBackend& backend, AttentionPlan plan, const HeadMatrices& records) {
  std::vector<SummedResult> results = {
      {&AttentionPlan::key_gradient, plan.keys, plan.head_size, plan.dtype},
      {&AttentionPlan::value_gradient, plan.keys, plan.value_size, plan.dtype}};
  MaskGradient form = MaskGradient::None;
  if (plan.mask_gradient.data != nullptr) {
    form = plan.mask_gradient.row_stride == 0 ? MaskGradient::PerKey : MaskGradient::PerScore;
  }
  if (form == MaskGradient::PerKey) {
    plan.mask_gradient.row_stride = element_size(compute_dtype(plan.dtype));
    results.push_back({&AttentionPlan::mask_gradient, plan.keys, 1, compute_dtype(plan.dtype)});
  }
  PassLauncher(backend, plan, AttentionPass::ToKeys).run(results, records, form);
}

}  // namespace

void attend_in_tiles(GpuBackend& backend, const AttentionPlan& plan) {
  if (!plan.is_backward()) {
    return PassLauncher(backend, plan, AttentionPass::Forward)
        .run({{&AttentionPlan::out, plan.queries, plan.value_size, plan.dtype}});
  }
  const HeadWorkspace records(backend, plan, 1, plan.queries, kQueryRecordLength);
  (plan.dtype == kDouble ? record_queries<double> : record_queries<float>)(backend, plan,
                                                                           records.matrices);
  PassLauncher(backend, plan, AttentionPass::ToQueries)
      .run({{&AttentionPlan::query_gradient, plan.queries, plan.head_size, plan.dtype}},
           records.matrices);
  differentiate_keys(backend, plan, records.matrices);
}

}  // namespace rushlight::gpu
