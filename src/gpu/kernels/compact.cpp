// Each group has a span of the mask. One kernel counts its true flags. In the next, the group adds
// up the counts before its own, and then lists the true flags of a tile at a time in shared memory,
// so that neighbouring threads work on neighbouring rows.

#include "gpu/kernels/compact.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "core/tensors.h"
#include "gpu/kernels/elements.h"
#include "gpu/kernels/fault_reporter.h"
#include "gpu/kernels/group_sum.h"
#include "gpu/kernels/indexing.h"

namespace rushlight::gpu {
namespace {

using Job = CompactPlan::Job;

constexpr int kFlagsPerThread = 8;
constexpr int kTile = kGroupSize * kFlagsPerThread;
constexpr std::int64_t kMostGroups = 2048;
/// A group takes this many tiles sooner than a launch could count for several.
constexpr std::int64_t kTilesForOneGroup = 4;
/// A thread loops once for a tile, and once for each flag that it has in it.
constexpr std::int64_t kMostTiles = kMaxIterationsPerThread / (2 * kFlagsPerThread);

/// Arguments: a mask that is aligned for a thread's flags, and its division into spans.
struct Spans {
  Argument<const std::uint8_t*> mask;
  Argument<std::uint64_t> length;
  Argument<std::uint32_t> tiles;
  /// For each group.
  Argument<std::uint32_t*> counts;

  U64 start_of(U32 tile) const {
    return (wide(group_index()) * wide(tiles()) + wide(tile)) * kTile;
  }

  /// This thread's flags, a bit each.
  U32 flags(U32 tile) const {
    const U64 first = start_of(tile) + wide(thread_index() * kFlagsPerThread);
    const Condition is_inside = first < length();
    const std::vector<U32> bytes = mask().load_run(select(is_inside, first, 0), kFlagsPerThread);
    U32 bits = 0;
    for (int i = 0; i < kFlagsPerThread; ++i) bits = bits | select(bytes[i] != 0, U32(1U << i), 0);
    const U32 room = low_word(smaller(length() - first, U64(kFlagsPerThread)));
    return select(is_inside, bits & ((1 << room) - 1), 0);
  }
};

struct CountKernel {
  using Arguments = Spans;

  static int group_size() { return kGroupSize; }

  static void trace(const Spans& spans) {
    Variable<U32> own;
    loop(spans.tiles(), [&](U32 tile) { own += count_ones(spans.flags(tile)); });
    const U32 all = sum_over_group(own.get(), kGroupSize).total;
    when(thread_index() == 0, [&] { spans.counts().store(group_index(), all); });
  }
};

struct PairKernel {
  Job job;
  /// The bytes of an element, or the mask's rank.
  std::uint8_t width;
  /// Whether positions need more than 32 bits.
  bool is_long;

  struct Arguments {
    Spans spans;
    Argument<std::byte*> full;
    Argument<std::byte*> packed;
    Argument<std::uint64_t> rows;
    Argument<std::uint64_t> row_stride;
    Argument<std::uint64_t> column_stride;
    std::array<Divisor, kMaxRank> sizes;
    std::array<Argument<std::uint64_t>, kMaxRank> long_sizes;
    Argument<std::uint32_t> complains;
    FaultReporter faults;
  };

  static int group_size() { return kGroupSize; }

  void trace(const Arguments& arguments) const {
    const Spans& spans = arguments.spans;
    Variable<U64> earlier;
    loop(thread_index(), group_index(), kGroupSize,
         [&](U32 group) { earlier += wide(spans.counts().load(group)); });
    Variable<U64> next_row(sum_over_group(earlier.get(), kGroupSize).total);

    const Shared<U32> list(kTile);
    loop(spans.tiles(), [&](U32 tile) {
      const U32 flags = spans.flags(tile);
      const GroupSum<U32> counts = sum_over_group(count_ones(flags), kGroupSize);
      for (int i = 0; i < kFlagsPerThread; ++i) {
        when((flags & (1U << i)) != 0, [&] {
          list.store(counts.before + count_ones(flags & ((1U << i) - 1)),
                     thread_index() * kFlagsPerThread + i);
        });
      }
      barrier();
      loop(thread_index(), counts.total, kGroupSize, [&](U32 i) {
        const U64 row = next_row + wide(i);
        when(row < arguments.rows(),
             [&] { pair(arguments, spans.start_of(tile) + wide(list.load(i)), row); });
      });
      next_row += wide(counts.total);
    });
    arguments.faults.report_if(
        (thread_index() == 0) & (next_row > arguments.rows()) & (arguments.complains() != 0), 0,
        I64::from_bits(arguments.rows()));
  }

  void pair(const Arguments& arguments, U64 position, U64 row) const {
    if (job == Job::Coordinates) return write_coordinates(arguments, position, row);
    const U64 in_full = arguments.full().address() + position * width;
    const U64 in_packed = arguments.packed().address() + row * width;
    const bool packs = job == Job::Pack;
    store_words(packs ? in_packed : in_full, width,
                load_words(packs ? in_full : in_packed, width, 1));
  }

  void write_coordinates(const Arguments& arguments, U64 position, U64 row) const {
    const Pointer<std::uint64_t> first =
        Pointer<std::uint64_t>(arguments.packed().address()) + row * arguments.row_stride();
    for (int dim = width - 1; dim > 0; --dim) {
      const U64 quotient = is_long ? position / arguments.long_sizes[dim]()
                                   : wide(arguments.sizes[dim].divide(low_word(position)).quotient);
      const U64 size = is_long ? arguments.long_sizes[dim]() : wide(arguments.sizes[dim]());
      first.store(arguments.column_stride() * dim, position - quotient * size);
      position = quotient;
    }
    if (width > 0) first.store(0, position);
  }
};

Tensor aligned(const Tensor& mask) {
  if (aligned_for_run(elements_of(mask), kFlagsPerThread)) return mask;
  Tensor copy = allocate_twin(mask);
  copy_elements(copy, mask);
  return copy;
}

std::int64_t download_total(GpuBackend& backend, const Tensor& counts) {
  std::vector<std::uint32_t> host(counts.numel());
  backend.download(reinterpret_cast<std::byte*>(host.data()), elements_of(counts).data,
                   counts.nbytes());
  return std::accumulate(host.begin(), host.end(), std::int64_t{0});
}

void pair_with_rows(GpuBackend& backend, const CompactPlan& plan, const Spans& spans,
                    std::int64_t groups) {
  PairKernel kernel = {plan.job, 0, false};
  PairKernel::Arguments arguments;
  arguments.spans = spans;
  arguments.packed = plan.packed.data_ptr();
  arguments.rows = plan.packed.size(0);
  arguments.complains = plan.complain != nullptr;
  arguments.faults = {backend, plan.complain};
  if (plan.job == Job::Coordinates) {
    kernel.width = static_cast<std::uint8_t>(plan.packed.size(1));
    kernel.is_long = plan.mask.numel() > kIndexLimit;
    arguments.row_stride = plan.packed.stride(0);
    arguments.column_stride = plan.packed.stride(1);
    for (int dim = 1; dim < kernel.width; ++dim) {
      arguments.long_sizes[dim] = plan.mask.size(dim);
      if (!kernel.is_long) arguments.sizes[dim] = static_cast<std::uint32_t>(plan.mask.size(dim));
    }
  } else {
    kernel.width = static_cast<std::uint8_t>(plan.full.element_size());
    arguments.full = plan.full.data_ptr();
  }
  backend.launch(kernel, {groups}, arguments);
}

/// A thread checks one run, and searches for the run of one element.
struct RunKernel {
  ScalarType dtype;

  struct Arguments {
    Argument<std::byte*> out;
    Argument<const std::int64_t*> ends;
    Argument<std::int64_t> length;
    Argument<std::int64_t> runs;
    FaultReporter faults;
  };

  static int group_size() { return kGroupSize; }

  void trace(const Arguments& arguments) const {
    const I64 own = I64::from_bits(wide(group_index()) * kGroupSize + wide(thread_index()));
    const Pointer<const std::int64_t> ends = arguments.ends();
    when(own < arguments.runs(), [&] {
      const I64 end = ends.load(own);
      const Condition is_negative = end < select(own > 0, ends.load(larger(own, I64(1)) - 1), 0);
      const Condition misses = (own == arguments.runs() - 1) & (end != arguments.length());
      arguments.faults.report_if(is_negative | misses, select(is_negative, I64(-1), end),
                                 arguments.length());
    });
    return_if(own >= arguments.length());
    Variable<I64> first;
    Variable<I64> count(arguments.runs());
    loop_while([&] { return count.get() > 1; },
               [&] {
                 const I64 half = count.get() >> 1;
                 first += select(ends.load(first + half - 1) <= own, half, 0);
                 count = count - half;
               });
    (ElementPointer(arguments.out(), {dtype}) + own).store(encode(dtype, first.get()));
  }
};

}  // namespace

void compact(GpuBackend& backend, const CompactPlan& plan) {
  const Tensor mask = aligned(plan.mask);
  const std::int64_t tiles = divide_up(mask.numel(), kTile);
  const std::int64_t tiles_per_group =
      tiles <= kTilesForOneGroup ? tiles : std::min(divide_up(tiles, kMostGroups), kMostTiles);
  const std::int64_t groups = divide_up(tiles, tiles_per_group);
  const Tensor counts = allocate_tensor({groups}, kUInt32, backend.device());
  const Spans spans = {mask.data_ptr(), mask.numel(), static_cast<std::uint32_t>(tiles_per_group),
                       counts.data_ptr()};
  if (groups > 1 || !plan.packed.defined()) backend.launch(CountKernel(), {groups}, spans);
  if (!plan.packed.defined()) plan.packed = allocate_packed(plan, download_total(backend, counts));
  if (plan.packed.numel() > 0 || plan.complain != nullptr)
    pair_with_rows(backend, plan, spans, groups);
}

void number_runs(GpuBackend& backend, const RunPlan& plan) {
  const std::int64_t threads = std::max(plan.out.numel(), plan.ends.numel());
  backend.launch(RunKernel{plan.out.dtype()}, {divide_up(threads, kGroupSize)},
                 {plan.out.data_ptr(),
                  plan.ends.data_ptr(),
                  plan.out.numel(),
                  plan.ends.numel(),
                  {backend, plan.complain}});
}

}  // namespace rushlight::gpu
