#include "cpu/blocked_product.h"

#include <unistd.h>

#include <algorithm>
#include <limits>

#include "core/fork_delay.h"
#include "core/matrices.h"
#include "cpu/lane_batch.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

/// What a block of `b` may take: half of a core's second-level cache.
std::int64_t block_bytes() {
  return made_once([]() -> std::int64_t {
    constexpr long kLeast = 256 << 10;
    constexpr long kMost = 2 << 20;
#ifdef _SC_LEVEL2_CACHE_SIZE
    return std::clamp(sysconf(_SC_LEVEL2_CACHE_SIZE), kLeast, kMost) / 2;
#else
    return kLeast;
#endif
  });
}

/// That of the widest instruction set whose vectors the output's rows can fill.
BlockKernel kernel_for(const Tensor& out) {
  BlockKernel kernel = RUSHLIGHT_CHOSEN(block_kernel)(out.dtype());
#ifdef __x86_64__
  if (instruction_set() == InstructionSet::Avx512 && out.size(kColumnDim) < kernel.vector_columns) {
    kernel = avx2::block_kernel(out.dtype());
  }
#endif
  return kernel;
}

/// A length cut into nearly equal parts at multiples of a unit. None is shorter than that, unless
/// the whole is.
struct Cut {
  std::int64_t length;
  std::int64_t unit;
  std::int64_t parts;

  std::int64_t units() const { return std::max<std::int64_t>(length / unit, 1); }
  std::int64_t start(std::int64_t part) const {
    return part == parts ? length : part * units() / parts * unit;
  }
  std::int64_t longest() const { return std::min(length, (units() / parts + 2) * unit); }
};

struct Grid {
  Cut rows;
  Cut columns;

  std::int64_t blocks() const { return rows.parts * columns.parts; }
};

/// Blocks are as wide as the cache allows, and then cut further until the threads share them
/// evenly. Each copies its own columns of `b`, so threads never wait for each other.
Grid choose_grid(const MatrixProduct& product, const BlockKernel& kernel, std::int64_t depth,
                 std::int64_t threads) {
  const Tensor& out = product.out;
  Grid grid{{out.size(kRowDim), kernel.tile_rows, 1},
            {out.size(kColumnDim), kernel.tile_columns, 1}};
  const std::int64_t bytes = depth * grid.columns.length * out.element_size();
  grid.columns.parts = std::min((bytes - 1) / block_bytes() + 1, grid.columns.units());
  const auto is_even = [&] {
    const std::int64_t tasks = out.size(kBatchDim) * grid.blocks();
    const std::int64_t rounds = (tasks - 1) / threads + 1;
    return 16 * tasks >= 15 * rounds * threads;
  };
  while (!is_even()) {
    const bool is_tall =
        grid.rows.length / grid.rows.parts >= grid.columns.length / grid.columns.parts;
    Cut& first = is_tall ? grid.rows : grid.columns;
    Cut& second = is_tall ? grid.columns : grid.rows;
    Cut& cut = first.parts < first.units() ? first : second;
    if (cut.parts == cut.units()) break;
    ++cut.parts;
  }
  return grid;
}

SmallProducts block_of(SmallProducts whole, const Grid& grid, std::int64_t block,
                       std::int64_t element_bytes) {
  const auto narrow = [&](Matrices& matrices, int Matrices::* size, std::int64_t stride,
                          const Cut& cut, std::int64_t part) {
    if (matrices.data == nullptr) return;
    matrices.data += cut.start(part) * stride * element_bytes;
    matrices.*size = static_cast<int>(cut.start(part + 1) - cut.start(part));
  };
  for (Matrices* each : {&whole.out, &whole.bias, &whole.a}) {
    narrow(*each, &Matrices::rows, each->row_stride, grid.rows, block / grid.columns.parts);
  }
  for (Matrices* each : {&whole.out, &whole.bias, &whole.b}) {
    narrow(*each, &Matrices::columns, each->column_stride, grid.columns,
           block % grid.columns.parts);
  }
  return whole;
}

}  // namespace

bool fits_blocks(const MatrixProduct& product) {
  const Tensor& out = product.out;
  const std::int64_t longest =
      std::max({out.size(kRowDim), out.size(kColumnDim), product.a.size(kColumnDim)});
  return out.size(kColumnDim) >= kernel_for(out).vector_columns &&
         longest <= std::numeric_limits<int>::max() / 2;
}

void multiply_in_blocks(const MatrixProduct& product) {
  const Tensor& out = product.out;
  const BlockKernel kernel = kernel_for(out);
  const bool copies_bias = product.bias.defined() && product.bias.data_ptr() != out.data_ptr() &&
                           (product.bias.stride(kColumnDim) != 1 || product.bias.is_conj());
  if (copies_bias) copy_elements(out, product.bias);
  SmallProducts whole = small_products_of(product);
  if (copies_bias) whole.bias = whole.out;

  // The bytes that are multiplied in some ten microseconds.
  constexpr double kGrain = 2e6;
  constexpr double kMemberOverhead = 1e4;
  const std::int64_t batch = out.size(kBatchDim);
  const double cost = kMemberOverhead + 1.0 * whole.a.rows * whole.a.columns * whole.b.columns *
                                            (out.is_complex() ? 2 : 1) * out.element_size();
  const auto threads =
      static_cast<std::int64_t>(std::clamp<double>(cost * batch / kGrain, 1, thread_count()));
  const std::int64_t depth = std::min(whole.a.columns, kBlockDepth);
  const Grid grid = choose_grid(product, kernel, depth, threads);
  const std::int64_t scratch_lines = kCopiedRows + grid.columns.longest() + kernel.vector_columns;

  const auto grain = static_cast<std::int64_t>(kGrain * grid.blocks() / cost) + 1;
  parallel_for(batch * grid.blocks(), grain, [&](std::int64_t begin, std::int64_t end) {
    const Tensor scratch = allocate_tensor({scratch_lines, depth}, out.dtype(), kCPU);
    if (grid.blocks() == 1) return kernel.run(whole, begin, end, scratch.data_ptr());
    for (std::int64_t task = begin; task < end; ++task) {
      const std::int64_t member = task / grid.blocks();
      kernel.run(block_of(whole, grid, task % grid.blocks(), out.element_size()), member,
                 member + 1, scratch.data_ptr());
    }
  });
}

}  // namespace rushlight::cpu
