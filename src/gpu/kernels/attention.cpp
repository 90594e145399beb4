// The arguments of attention's kernels, and the merging of results that were summed in parts.

#include <algorithm>

#include "core/tensors.h"
#include "gpu/kernels/attention_parts.h"
#include "gpu/kernels/indexing.h"

namespace rushlight::gpu {
namespace {

/// A thread for each element of a result. Going forward, a part counts as much as its weights did.
template <class T>
struct MergeParts {
  using V = Value<T>;
  static constexpr int kPartsAtOnce = 8;
  static constexpr int kColumns = 32;
  static constexpr int kRows = kGroupSize / kColumns;

  ScalarType output;
  bool is_weighted;

  struct Arguments {
    HeadCounts heads;
    HeadArgument partial;
    HeadArgument partial_statistics;
    HeadArgument out;
    HeadArgument statistics;
    Argument<std::uint32_t> has_statistics;
    Argument<std::uint32_t> parts;
    Argument<std::uint32_t> rows;
    Argument<std::uint32_t> width;
  };

  static int group_size() { return kGroupSize; }

  void trace(const Arguments& arguments) const {
    constexpr ScalarType kWide = dtype_of<T>;
    const U32 row = group_index(0) * kRows + thread_index() / kColumns;
    const U32 column = group_index(1) * kColumns + thread_index() % kColumns;
    return_if((row >= arguments.rows()) | (column >= arguments.width()));
    const Head head = arguments.heads.head_at(group_index(2));

    Variable<V> peak(std::numeric_limits<T>::lowest());
    Variable<V> total;
    Variable<V> sum;
    loop(0, arguments.parts(), kPartsAtOnce, [&](U32 first) {
      Reals<T> terms;
      std::vector<Reals<T>> statistics;
      V higher = peak;
      for (int i = 0; i < kPartsAtOnce; ++i) {
        const Head source =
            arguments.heads.in_part(head, smaller(first + i, arguments.parts() - 1));
        terms.push_back(
            load_reals<T>(kWide, arguments.partial.of(source).at(kWide, row, column), 1)[0]);
        if (!is_weighted) continue;
        statistics.push_back(
            load_reals<T>(kWide, arguments.partial_statistics.of(source).at(kWide, row), 2));
        higher = larger(higher, statistics[i][0]);
      }
      if (is_weighted) {
        const V decay = weight_at(peak - higher);
        sum = sum * decay;
        total = total * decay;
        peak = higher;
      }
      for (int i = 0; i < kPartsAtOnce; ++i) {
        const Condition exists = first + i < arguments.parts();
        const V weight =
            is_weighted ? statistics[i][1] * weight_at(statistics[i][0] - higher) : V(1);
        sum = select(exists, multiply_add(weight, terms[i], sum.get()), sum.get());
        total += select(exists, weight, T{0});
      }
    });
    store_reals<T>(output, arguments.out.of(head).at(output, row, column),
                   std::array{is_weighted ? sum * share_of<T>(total) : sum.get()});
    when(is_weighted & (column == 0) & (arguments.has_statistics() != 0), [&] {
      store_reals<T>(kWide, arguments.statistics.of(head).at(kWide, row),
                     std::array{peak.get(), total.get()});
    });
  }
};

template <class T>
void merge_parts(GpuBackend& backend, const AttentionPlan& plan, const AttentionPlan& partial,
                 std::int64_t parts, const SummedResult& result) {
  using Kernel = MergeParts<T>;
  backend.launch(
      Kernel{result.dtype, !plan.is_backward()},
      {divide_up(result.rows, Kernel::kRows), divide_up(result.width, Kernel::kColumns),
       plan.head_count()},
      {plan.heads, partial.*result.slot, partial.statistics, plan.*result.slot, plan.statistics,
       plan.statistics.data != nullptr, parts, result.rows, result.width});
}

}  // namespace

HeadCounts::HeadCounts(const PerHeadDim& heads)
    : outer_(heads[0]), middle_(heads[1]), inner_(heads[2]) {}

Head HeadCounts::head_at(U32 number) const {
  const auto [rest, inner] = inner_.divide(number);
  const auto [outer, middle] = middle_.divide(rest);
  return {outer, middle, inner};
}

Head HeadCounts::in_part(Head head, U32 part) const {
  head[0] = head[0] + part * outer_();
  return head;
}

PerHead::PerHead(std::uint64_t first, const PerHeadDim& steps)
    : first_(first), steps_{steps[0], steps[1], steps[2]} {}

U64 PerHead::of(const Head& head) const {
  U64 sum = first_();
  for (int dim = 0; dim < kHeadRank; ++dim) {
    sum = sum + cast<std::uint64_t>(head[dim]) * U64::from_bits(steps_[dim]());
  }
  return sum;
}

HeadArgument::HeadArgument(const HeadMatrices& matrices)
    : start_(reinterpret_cast<std::uintptr_t>(matrices.data), matrices.head_strides),
      row_stride_(matrices.row_stride) {}

ScoreArguments::ScoreArguments(const AttentionPlan& plan, std::int64_t length_of_parts)
    : heads(plan.heads),
      query(plan.query),
      key(plan.key),
      value(plan.value),
      mask(plan.mask),
      out(plan.out),
      statistics(plan.statistics),
      mask_column_stride(plan.mask_column_stride),
      has_statistics(plan.statistics.data != nullptr),
      queries(plan.queries),
      keys(plan.keys),
      head_size(plan.head_size),
      value_size(plan.value_size),
      part_length(length_of_parts),
      diagonal(static_cast<std::int32_t>(plan.diagonal)),
      scale(plan.scale) {}

F64 weight_at(F64 distance) { return math::exp_of_negative(distance); }

bool has_vector_rows(const AttentionPlan& plan) {
  auto bits =
      static_cast<std::uint64_t>((plan.head_size | plan.value_size) * element_size(plan.dtype));
  for (const HeadMatrices* each :
       {&plan.query, &plan.key, &plan.value, &plan.out, &plan.gradient}) {
    const PerHeadDim& strides = each->head_strides;
    bits |= reinterpret_cast<std::uintptr_t>(each->data);
    bits |= each->row_stride | strides[0] | strides[1] | strides[2];
  }
  // The gradients that are written are dense, so their widths decide.
  return bits % kVectorBytes == 0;
}

HeadWorkspace::HeadWorkspace(GpuBackend& backend, const AttentionPlan& plan, std::int64_t parts,
                             std::int64_t rows, std::int64_t width)
    : memory(allocate_tensor({parts, plan.head_count(), rows, width}, compute_dtype(plan.dtype),
                             backend.device())) {
  const std::int64_t row = width * memory.element_size();
  const std::int64_t head = rows * row;
  matrices = {elements_of(memory).data,
              {plan.heads[1] * plan.heads[2] * head, plan.heads[2] * head, head},
              row};
}

std::int64_t parts_to_fill(const Limits& limits, std::int64_t groups, std::int64_t length,
                           std::int64_t least) {
  constexpr std::int64_t kMost = 64;
  if (2 * groups > limits.compute_units) return 1;
  return std::clamp<std::int64_t>(std::min(2 * limits.compute_units / groups, length / least), 1,
                                  kMost);
}

void run_in_parts(GpuBackend& backend, const AttentionPlan& plan, std::int64_t parts,
                  ArrayRef<SummedResult> results,
                  FunctionRef<void(const AttentionPlan& plan, ScalarType output)> launch) {
  if (parts == 1) return launch(plan, plan.dtype);
  AttentionPlan partial = plan;
  std::vector<HeadWorkspace> workspaces;
  const auto workspace = [&](std::int64_t rows, std::int64_t width) {
    return workspaces.emplace_back(backend, plan, parts, rows, width).matrices;
  };
  for (const SummedResult& each : results) partial.*each.slot = workspace(each.rows, each.width);
  if (!plan.is_backward()) partial.statistics = workspace(plan.queries, 2);
  launch(partial, compute_dtype(plan.dtype));
  const auto merge = plan.dtype == kDouble ? merge_parts<double> : merge_parts<float>;
  for (const SummedResult& each : results) merge(backend, plan, partial, parts, each);
}

void attend(GpuBackend& backend, const AttentionPlan& plan) {
  if (!decode_attention(backend, plan)) attend_in_tiles(backend, plan);
}

}  // namespace rushlight::gpu
