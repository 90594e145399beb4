// Single elements of a dense product: a team takes the two rows of each.

#include "gpu/kernels/fault_reporter.h"
#include "gpu/kernels/indexing.h"
#include "gpu/kernels/sparse_product.h"
#include "gpu/kernels/sparse_sums.h"

namespace rushlight::gpu {
namespace {

/// The runs of each row whose loads a thread has in flight.
constexpr int kDepth = 4;
/// Longer rows take further launches, which also keeps the error of a thread's sum small.
constexpr std::int64_t kRunsPerLaunch = std::int64_t{4096} * kWidestSparseTeam;

struct SampledKernel {
  ScalarType dtype;
  std::uint8_t run;

  struct Side {
    Argument<const std::byte*> matrix;
    Argument<const std::uint64_t*> picks;
    Argument<std::uint64_t> rows;
  };

  struct Arguments {
    Argument<std::byte*> out;
    Side a;
    Side b;
    Argument<std::uint64_t> runs_per_row;
    /// The part of each row for this launch. The sums of the parts before it are in `out`.
    Argument<std::uint64_t> first_run;
    Argument<std::uint32_t> runs;
    Argument<std::uint32_t> entries;
    Argument<std::uint32_t> team_bits;
    FaultReporter faults;
  };

  static int group_size() { return kGroupSize; }

  void trace(const Arguments& arguments) const {
    const U32 team = U32(1) << arguments.team_bits();
    const U32 member = thread_index() & (team - 1);
    const U32 number = group_index() * (U32(kGroupSize) >> arguments.team_bits()) +
                       (thread_index() >> arguments.team_bits());
    const U64 entry = cast<std::uint64_t>(smaller(number, arguments.entries() - 1));
    const U64 a_row = arguments.a.picks().load(entry);
    const U64 b_row = arguments.b.picks().load(entry);
    const auto load = [&](const Side& side, U64 row, U32 position) {
      const U64 first =
          smaller(row, side.rows() - 1) * arguments.runs_per_row() + arguments.first_run();
      return load_run(side.matrix().address(),
                      first + cast<std::uint64_t>(smaller(position, arguments.runs() - 1)), dtype,
                      run);
    };

    RunOfSums sums(dtype, run);
    loop(member, arguments.runs(), team * kDepth, [&](U32 first) {
      for (int i = 0; i < kDepth; ++i) {
        const U32 position = first + team * i;
        sums.add_products(position < arguments.runs(), load(arguments.a, a_row, position),
                          load(arguments.b, b_row, position));
      }
    });
    RunOfSums total(dtype, 1);
    total.add(sums.total());
    total.join(0, arguments.team_bits(), kWidestSparseTeam);

    return_if((member != 0) | (number >= arguments.entries()));
    const U64 out = arguments.out().address();
    when(arguments.first_run() != 0, [&] { total.add(load_run(out, entry, dtype, 1)); });
    store_run(out, entry, dtype, total.get());
    arguments.faults.report_if((a_row >= arguments.a.rows()) | (b_row >= arguments.b.rows()));
  }
};

}  // namespace

void sampled_product(GpuBackend& backend, const SampledProduct& product) {
  const SampledKernel kernel = {product.out.dtype(), run_for(product.a, product.b)};
  const std::int64_t runs = product.a.size(1) / kernel.run;
  const std::uint32_t team_bits = team_bits_for(divide_up(runs, kDepth));
  for (std::int64_t done = 0; done < product.out.numel(); done += kIndexLimit) {
    const std::int64_t entries = std::min(product.out.numel() - done, kIndexLimit);
    const auto side = [done](const Tensor& matrix, const Tensor& picks) -> SampledKernel::Side {
      return {matrix.data_ptr(), picks.data_ptr<std::int64_t>() + done,
              static_cast<std::uint64_t>(matrix.size(0))};
    };
    for (std::int64_t first = 0; first < runs; first += kRunsPerLaunch) {
      backend.launch(
          kernel, {divide_up(entries, kGroupSize >> team_bits)},
          {static_cast<std::byte*>(product.out.data_ptr()) + done * product.out.element_size(),
           side(product.a, product.a_rows),
           side(product.b, product.b_rows),
           static_cast<std::uint64_t>(runs),
           static_cast<std::uint64_t>(first),
           static_cast<std::uint32_t>(std::min(runs - first, kRunsPerLaunch)),
           static_cast<std::uint32_t>(entries),
           team_bits,
           {backend, complain_of_sparse_index}});
    }
  }
}

}  // namespace rushlight::gpu
