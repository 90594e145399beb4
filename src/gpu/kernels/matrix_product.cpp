#include "gpu/kernels/matrix_product.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "core/dtypes.h"
#include "core/plans/reduce.h"
#include "core/widened_product.h"
#include "gpu/kernels/row_products.h"
#include "gpu/kernels/tiled_product.h"

namespace rushlight::gpu {
namespace {

struct ProductSizes {
  explicit ProductSizes(const MatrixProduct& product)
      : batch(product.out.size(kBatchDim)),
        rows(product.out.size(kRowDim)),
        columns(product.out.size(kColumnDim)),
        inner(product.a.size(kColumnDim)),
        element_bytes(static_cast<int>(product.out.element_size())) {}

  int vector_length() const { return kVectorBytes / element_bytes; }
  std::int64_t tiles(const Tiling& tiling) const {
    return batch * ceil_div(rows, tiling.rows.lines) * ceil_div(columns, tiling.columns.lines);
  }

  std::int64_t batch;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t inner;
  int element_bytes;
};

/// A power of two up to `most` that covers `count` lines without much waste.
int lines_for(std::int64_t count, int most) {
  if (count == 1) return 1;
  const auto lines =
      static_cast<int>(std::bit_ceil<std::uint64_t>(std::clamp<std::int64_t>(count, 4, most)));
  const auto covered = [&](int each) { return ceil_div(count, each) * each; };
  return lines >= 32 && 4 * covered(lines / 2) <= 3 * covered(lines) ? lines / 2 : lines;
}

/// Blocks are as square as the tile allows, and large enough to keep a team within 256 threads.
Tiling tile_of(int rows, int columns) {
  const int narrow = std::min(rows, columns);
  const auto side = [&](int lines) {
    int per_thread = narrow == 1 ? 1 : narrow <= 8 ? 2 : 4;
    if (lines == 128 && narrow >= 64) per_thread = 8;
    return SideTiling{static_cast<std::uint8_t>(lines), static_cast<std::uint8_t>(per_thread),
                      false, 1};
  };
  return {.rows = side(rows), .columns = side(columns), .depth = 4, .output_run = 1};
}

/// The largest tile that the device can hold and that leaves none of it idle.
Tiling choose_tile(const ProductSizes& sizes, const Limits& limits) {
  constexpr int kBlockBytes = 256;
  int rows = lines_for(sizes.rows, 128);
  int columns = lines_for(sizes.columns, 128);
  for (;; (columns > rows ? columns : rows) /= 2) {
    const Tiling tiling = tile_of(rows, columns);
    const int block = tiling.rows.lines_per_thread * tiling.columns.lines_per_thread;
    const bool fits = block * sizes.element_bytes <= kBlockBytes &&
                      tiling.group_size() <= limits.max_group_size &&
                      tiling.shared_elements(sizes.vector_length()) * sizes.element_bytes <=
                          limits.max_shared_bytes;
    const bool fills = sizes.tiles(tiling) >= limits.compute_units || std::max(rows, columns) <= 32;
    if ((fits && fills) || std::max(rows, columns) <= 4) return tiling;
  }
}

/// Deep slices need fewer barriers and read longer runs, but take shared memory and registers.
void choose_depth(Tiling& tiling, const ProductSizes& sizes, const Limits& limits) {
  constexpr int kFetchedBytesPerThread = 128;
  constexpr int kMaxProductsPerSlice = 2048;
  while (tiling.depth < std::min<std::int64_t>(sizes.inner, 32)) {
    Tiling deeper = tiling;
    deeper.depth *= 2;
    const int slice_bytes = deeper.depth * sizes.element_bytes;
    const int block = tiling.rows.lines_per_thread * tiling.columns.lines_per_thread;
    if (deeper.shared_elements(sizes.vector_length()) * sizes.element_bytes >
            limits.max_shared_bytes ||
        (tiling.rows.lines + tiling.columns.lines) * slice_bytes >
            kFetchedBytesPerThread * tiling.team_size() ||
        block * slice_bytes > kMaxProductsPerSlice) {
      return;
    }
    tiling = deeper;
  }
}

/// Whether the tensor consists of aligned runs of `run` elements along `dim`.
bool has_runs(const Tensor& matrices, int dim, int run) {
  if (run == 1) return true;
  for (int other = 0; other < 3; ++other) {
    if (other != dim && matrices.size(other) > 1 && matrices.stride(other) % run != 0) return false;
  }
  return matrices.stride(dim) == 1 && matrices.size(dim) % run == 0 && is_aligned(matrices, run);
}

/// Vectors are used for all three tensors or for none, which keeps the kernels few.
void choose_accesses(Tiling& tiling, const Tensor& out, const Tensor& a,
                     const Tensor& b_transposed) {
  const auto vector_length = static_cast<std::uint8_t>(kVectorBytes / out.element_size());
  const auto choose = [&](SideTiling& side, const Tensor& input) {
    side.along_lines = side.lines == 1 || input.stride(kColumnDim) <= input.stride(kRowDim);
    side.run = std::min(vector_length, side.along_lines ? tiling.depth : side.lines);
    return has_runs(input, side.along_lines ? kColumnDim : kRowDim, side.run);
  };
  const bool a_has_runs = choose(tiling.rows, a);
  const bool b_has_runs = choose(tiling.columns, b_transposed);
  tiling.output_run = std::min(vector_length, tiling.columns.lines_per_thread);
  if (!a_has_runs || !b_has_runs || !has_runs(out, kColumnDim, tiling.output_run)) {
    tiling.rows.run = tiling.columns.run = tiling.output_run = 1;
  }
}

/// Into how many parts to cut the inner dimension so that a small output keeps the device busy.
std::int64_t count_parts(const ProductSizes& sizes, const Tiling& tiling, const Limits& limits) {
  constexpr std::int64_t kThreadsPerUnit = 512;
  constexpr std::int64_t kShortestPart = 256;
  const std::int64_t threads = sizes.tiles(tiling) * tiling.team_size();
  return std::max<std::int64_t>(
      std::min(kThreadsPerUnit * limits.compute_units / threads, sizes.inner / kShortestPart), 1);
}

/// A dimension that keeps the product from being one launch.
std::optional<ProductDim> oversized_dim(const ProductSizes& sizes, const Tiling& tiling,
                                        std::int64_t slices_per_part) {
  const bool too_many_tiles = sizes.tiles(tiling) >= kIndexLimit;
  if (too_many_tiles && sizes.batch > 1) return ProductDim::Batch;
  if (too_many_tiles || std::max(sizes.rows, sizes.columns) >= kIndexLimit) {
    return sizes.rows > sizes.columns ? ProductDim::Rows : ProductDim::Columns;
  }
  if (sizes.inner >= kIndexLimit || slices_per_part > kMaxIterationsPerThread)
    return ProductDim::Inner;
  return std::nullopt;
}

void add_parts(GpuBackend& backend, const Tensor& out, const Tensor& parts) {
  const std::int64_t batch = out.size(kBatchDim);
  const std::int64_t elements = out.numel() / batch;
  const std::int64_t count = parts.size(kBatchDim) / batch;
  ReducePlan plan;
  plan.outputs = {elements_of(out)};
  plan.input = elements_of(parts);
  plan.compute = kind_of(parts.dtype()) == NumberKind::Integer ? kLong : parts.dtype();
  if (elements > 1) plan.kept.push_back({elements, 1, 1});
  if (batch > 1) plan.kept.push_back({batch, count * elements, elements});
  plan.reduced.push_back({count, elements, 0});
  backend.reduce(Reduction::Sum, plan);
}

/// A thread's steps are the only chain in a row's sum, so these bound the error.
constexpr std::int64_t kMostRowSteps = 32;
constexpr std::int64_t kFewestRowSteps = 4;
constexpr std::int64_t kEnoughTeams = 8192;
/// Shorter rows leave most of a team idle, which matters unless they are few.
constexpr std::int64_t kShortestRow = 128;
constexpr std::int64_t kFewRows = 1024;

void multiply_rows(GpuBackend& backend, const MatrixProduct& product) {
  const bool by_vector = product.out.size(kColumnDim) == 1;
  const Tensor matrix = by_vector ? product.a : transposed(product.b);
  const Tensor vector = by_vector ? transposed(product.b) : product.a;
  const bool biased = product.bias.defined();
  const Tensor bias = !biased ? matrix : by_vector ? product.bias : transposed(product.bias);

  int run = std::min(kVectorBytes / static_cast<int>(matrix.element_size()), 8);
  if (!has_runs(matrix, kColumnDim, run) || !has_runs(vector, kColumnDim, run)) run = 1;
  const std::int64_t runs = matrix.size(kColumnDim) / run;
  const int runs_per_step = runs < 2 * kRowTeam ? 1 : run == 1 ? 8 : 4;
  const std::int64_t steps = ceil_div(runs, std::int64_t{kRowTeam} * runs_per_step);
  const std::int64_t rows = product.out.numel();
  const std::int64_t steps_per_part =
      std::clamp(ceil_div(steps, ceil_div(kEnoughTeams, rows)), kFewestRowSteps, kMostRowSteps);
  const std::int64_t parts = ceil_div(steps, steps_per_part);

  const ScalarType compute = compute_dtype(matrix.dtype());
  const Tensor out = parts == 1
                         ? product.out
                         : allocate_tensor({matrix.size(kBatchDim) * parts, matrix.size(kRowDim)},
                                           compute, matrix.device());
  visit_product_dtype(compute, [&]<class T>(std::type_identity<T>) {
    const RowProducts<T> kernel{.matrix = encoding_of(elements_of(matrix)),
                                .vector = encoding_of(elements_of(vector)),
                                .bias = encoding_of(elements_of(bias)),
                                .output = out.dtype(),
                                .biased = biased,
                                .run = static_cast<std::uint8_t>(run),
                                .runs_per_step = static_cast<std::uint8_t>(runs_per_step)};
    backend.launch(kernel, {ceil_div(rows * parts, kGroupSize / kRowTeam)},
                   {.out = out.data_ptr(),
                    .matrix = matrix,
                    .vector = vector,
                    .bias = bias,
                    .alpha = factor_as<T>(product.alpha),
                    .beta = factor_as<T>(product.beta),
                    .runs = runs,
                    .steps_per_part = steps_per_part,
                    .teams = rows * parts,
                    .rows = matrix.size(kRowDim),
                    .parts = parts});
  });
  if (parts > 1) add_parts(backend, product.out, out);
}

void multiply_in_tiles(GpuBackend& backend, const MatrixProduct& product) {
  const ProductSizes sizes(product);
  Tiling tiling = choose_tile(sizes, backend.limits());
  choose_depth(tiling, sizes, backend.limits());
  const std::int64_t slices = ceil_div(sizes.inner, tiling.depth);
  const std::int64_t slices_per_part = ceil_div(
      slices, product.out.is_contiguous() ? count_parts(sizes, tiling, backend.limits()) : 1);
  if (const std::optional<ProductDim> dim = oversized_dim(sizes, tiling, slices_per_part)) {
    for (const MatrixProduct& half : halves(product, *dim)) matrix_product(backend, half);
    return;
  }

  const std::int64_t parts = ceil_div(slices, slices_per_part);
  const Tensor out = parts == 1 ? product.out
                                : allocate_tensor({sizes.batch * parts, sizes.rows, sizes.columns},
                                                  product.out.dtype(), product.out.device());
  const Tensor b_transposed = transposed(product.b);
  choose_accesses(tiling, out, product.a, b_transposed);
  const std::int64_t tiles = sizes.tiles(tiling) * parts;
  const bool biased = product.bias.defined();
  visit_product_dtype(out.dtype(), [&]<class T>(std::type_identity<T>) {
    backend.launch(TiledProduct<T>{tiling, biased}, {ceil_div(tiles, tiling.teams())},
                   {.out = out,
                    .a = product.a,
                    .b_transposed = b_transposed,
                    .bias = biased ? product.bias : MatricesArgument<const T>(),
                    .alpha = factor_as<T>(product.alpha),
                    .beta = factor_as<T>(product.beta),
                    .rows = sizes.rows,
                    .columns = sizes.columns,
                    .inner = sizes.inner,
                    .slices_per_part = slices_per_part,
                    .tiles = tiles,
                    .tiles_across = ceil_div(sizes.columns, tiling.columns.lines),
                    .tiles_down = ceil_div(sizes.rows, tiling.rows.lines),
                    .parts = parts});
  });
  if (parts > 1) add_parts(backend, product.out, out);
}

}  // namespace

bool suits_row_products(const MatrixProduct& product) {
  const ProductSizes sizes(product);
  const bool has_rows = sizes.columns == 1 ? sizes.rows == 1 || product.a.stride(kColumnDim) == 1
                                           : sizes.rows == 1 && product.b.stride(kRowDim) == 1;
  // There are fewer teams than this, however rows are cut.
  const double teams =
      static_cast<double>(product.out.numel()) * ceil_div(sizes.inner, kShortestRow);
  const bool fills_teams = sizes.inner >= kShortestRow || product.out.numel() <= kFewRows;
  return has_rows && fills_teams && sizes.inner < kIndexLimit && teams < kIndexLimit &&
         product.out.is_contiguous();
}

void matrix_product(GpuBackend& backend, const MatrixProduct& product) {
  if (suits_row_products(product)) {
    multiply_rows(backend, product);
  } else if (compute_dtype(product.out.dtype()) == product.out.dtype()) {
    multiply_in_tiles(backend, product);
  } else {
    multiply_widened(product, [&](const MatrixProduct& wide) { multiply_in_tiles(backend, wide); });
  }
}

}  // namespace rushlight::gpu
