#include "gpu/kernels/tiling.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <optional>

#include "core/dtypes.h"
#include "gpu/backend.h"
#include "gpu/kernels/matrix_argument.h"

namespace rushlight::gpu {
namespace {

constexpr std::uint8_t narrow(std::int64_t count) { return static_cast<std::uint8_t>(count); }

bool fits(const Tiling& tiling, const Limits& limits) {
  constexpr int kBlockBytes = 288;
  const int block = tiling.rows.lines_per_thread * tiling.columns.lines_per_thread;
  return block * tiling.entry_bytes() <= kBlockBytes &&
         tiling.group_size() <= limits.max_group_size &&
         tiling.shared_bytes() <= limits.max_shared_bytes;
}

/// A power of two up to `most` that covers `count` lines without much waste.
int lines_for(std::int64_t count, int most) {
  if (count == 1) return 1;
  const auto lines =
      static_cast<int>(std::bit_ceil<std::uint64_t>(std::clamp<std::int64_t>(count, 4, most)));
  const auto covered = [&](int each) { return round_up(count, each); };
  return lines >= 32 && 4 * covered(lines / 2) <= 3 * covered(lines) ? lines / 2 : lines;
}

/// Blocks are as square as the tile allows, and large enough to keep a team within 256 threads.
Tiling tile_of(ScalarType dtype, int rows, int columns) {
  const int shorter = std::min(rows, columns);
  const auto side = [&](int lines) {
    int per_thread = shorter == 1 ? 1 : shorter <= 8 ? 2 : 4;
    if (lines == 128 && shorter >= 64) per_thread = 8;
    return SideTiling{.threads = narrow(lines / per_thread),
                      .lines_per_thread = narrow(per_thread)};
  };
  Tiling tiling{.dtype = dtype, .rows = side(rows), .columns = side(columns)};
  const int team = tiling.team_size();
  tiling.teams = narrow(std::max((team <= 4 ? 32 : 64) / team, 1));
  return tiling;
}

/// The largest tile that the device can hold and that leaves none of it idle.
Tiling choose_tile(const Tensor& out, const Limits& limits) {
  int rows = lines_for(out.size(kRowDim), 128);
  int columns = lines_for(out.size(kColumnDim), 128);
  for (;; (columns > rows ? columns : rows) /= 2) {
    const Tiling tiling = tile_of(out.dtype(), rows, columns);
    const bool fills = tiling.tiles(out) >= limits.compute_units || std::max(rows, columns) <= 32;
    if ((fits(tiling, limits) && fills) || std::max(rows, columns) <= 4) return tiling;
  }
}

/// Deep slices need fewer barriers and read longer runs, but take shared memory and registers.
void choose_depth(Tiling& tiling, std::int64_t inner, const Limits& limits) {
  constexpr int kFetchedBytesPerThread = 128;
  constexpr int kMaxProductsPerSlice = 2048;
  while (tiling.depth < std::min<std::int64_t>(inner, 32)) {
    Tiling deeper = tiling;
    deeper.depth *= 2;
    const int slice_bytes = deeper.depth * tiling.entry_bytes();
    const int block = tiling.rows.lines_per_thread * tiling.columns.lines_per_thread;
    if (!fits(deeper, limits) ||
        (tiling.rows.lines() + tiling.columns.lines()) * slice_bytes >
            kFetchedBytesPerThread * tiling.team_size() ||
        block * slice_bytes > kMaxProductsPerSlice) {
      return;
    }
    tiling = deeper;
  }
}

/// Equal tiles of at most that many threads that cover `count` lines.
SideTiling fitted_side(std::int64_t count, int per_thread, int most_threads) {
  const std::int64_t threads = divide_up(count, per_thread);
  return {.threads = narrow(divide_up(threads, divide_up(threads, most_threads))),
          .lines_per_thread = narrow(per_thread)};
}

/// Tiles of any shape, from blocks of this one. Shared memory is what limits the groups that run
/// side by side, so slices are shallow and single unless registers are the tighter limit.
Tiling fitted_tile(const MatrixProduct& product, int rows, int columns) {
  constexpr int kGroup = 128;
  const Tensor& out = product.out;
  Tiling tiling{
      .dtype = out.dtype(),
      .rows = fitted_side(out.size(kRowDim), rows, out.is_complex() && rows == 8 ? 8 : 16),
      .columns = fitted_side(out.size(kColumnDim), columns, 16),
      .buffers = narrow(rows * columns == 64 ? 2 : 1)};
  tiling.teams = narrow(std::max(kGroup / tiling.team_size(), 1));

  const std::int64_t inner = product.a.size(kColumnDim);
  const int deepest = rows == 2 && tiling.entry_bytes() > 4 ? 4 : 8;
  const int unit = inner % tiling.vector_length() == 0 ? tiling.vector_length() : 1;
  tiling.depth = narrow(divide_up(inner, divide_up(inner, deepest) * unit) * unit);
  return tiling;
}

/// Small matrices are bound by memory, whose latency only many threads hide. So the entries in a
/// thread's block may grow only with the matrices.
std::int64_t largest_block(const Tensor& out) {
  const std::int64_t size = std::min(out.size(kRowDim), out.size(kColumnDim));
  if (out.is_complex()) return std::max(std::min<std::int64_t>(size, 9), size * 4 / 7);
  return std::max(std::min<std::int64_t>(size, 16), size * 2 / 3);
}

/// The fitted tile that takes the fewest instructions.
std::optional<Tiling> choose_fitted_tile(const MatrixProduct& product, const Limits& limits) {
  constexpr std::array<std::array<int, 2>, 9> kBlocks = {
      {{2, 2}, {3, 3}, {3, 4}, {4, 4}, {6, 4}, {8, 4}, {6, 6}, {8, 6}, {8, 8}}};
  const Tensor& out = product.out;
  std::optional<Tiling> best;
  std::int64_t least_cost = 0;
  for (const auto [rows, columns] : kBlocks) {
    if (rows * columns > largest_block(out)) break;
    const Tiling tiling = fitted_tile(product, rows, columns);
    const int instructions = (out.is_complex() ? 4 : 1) * rows * columns + 2 * (rows + columns);
    const std::int64_t cost = tiling.tiles(out) / tiling.teams * tiling.group_size() * instructions;
    if (fits(tiling, limits) && (!best || cost < least_cost)) {
      best = tiling;
      least_cost = cost;
    }
  }
  return best;
}

}  // namespace

int Tiling::entry_bytes() const { return static_cast<int>(element_size(compute_dtype(dtype))); }
int Tiling::vector_length() const { return kVectorBytes / entry_bytes(); }

int Tiling::bundle(const SideTiling& side) const {
  return std::gcd(side.lines_per_thread, vector_length());
}

// An odd number of vectors spreads a slice's depths, and a group's teams, over the banks.
int Tiling::pitch(const SideTiling& side) const {
  if (side.lines() <= 2) return side.lines();
  const auto vectors = static_cast<int>(divide_up(side.lines(), vector_length()));
  return (side.lines() >= 16 ? vectors | 1 : vectors) * vector_length();
}

int Tiling::team_entries(const SideTiling& side) const {
  return buffers * depth * pitch(side) + (teams > 1 ? std::min(pitch(side), vector_length()) : 0);
}

int Tiling::shared_bytes() const {
  return teams * (team_entries(rows) + team_entries(columns)) * entry_bytes();
}

std::int64_t Tiling::tiles(const Tensor& out) const {
  return out.size(kBatchDim) * divide_up(out.size(kRowDim), rows.lines()) *
         divide_up(out.size(kColumnDim), columns.lines());
}

bool is_large_batch(const Tensor& out) {
  const std::int64_t rows = out.size(kRowDim);
  const std::int64_t columns = out.size(kColumnDim);
  return out.size(kBatchDim) >= 256 && out.numel() >= 1 << 18 && std::min(rows, columns) >= 5 &&
         std::max(rows, columns) <= 192;
}

Tiling choose_tiling(const MatrixProduct& product, const Limits& limits) {
  if (is_large_batch(product.out)) {
    // The largest fitted tile is the standard one, which is faster with its deeper slices.
    const std::optional<Tiling> fitted = choose_fitted_tile(product, limits);
    if (fitted && fitted->rows.lines() * fitted->columns.lines() < 128 * 128) return *fitted;
  }
  Tiling tiling = choose_tile(product.out, limits);
  if (tiling.dtype == kComplexFloat && tiling.rows.lines() * tiling.columns.lines() > 64 * 64) {
    // Blocks of 32 entries take so many registers that groups of 128 threads fill a unit better.
    return {.dtype = kComplexFloat,
            .rows = {.threads = 8, .lines_per_thread = 8},
            .columns = {.threads = 16, .lines_per_thread = 4},
            .depth = 8,
            .buffers = 1};
  }
  choose_depth(tiling, product.a.size(kColumnDim), limits);
  return tiling;
}

// Vectors are used for all three tensors or for none, which keeps the kernels few.
void choose_accesses(Tiling& tiling, const Tensor& out, const Tensor& a,
                     const Tensor& b_transposed) {
  const auto choose = [&](SideTiling& side, const Tensor& input) {
    side.along_lines = side.lines() == 1 || input.stride(kColumnDim) <= input.stride(kRowDim);
    side.run =
        narrow(std::gcd(tiling.vector_length(), side.along_lines ? tiling.depth : side.lines()));
    return has_runs(input, side.along_lines ? kColumnDim : kRowDim, side.run);
  };
  const bool a_has_runs = choose(tiling.rows, a);
  const bool b_has_runs = choose(tiling.columns, b_transposed);
  tiling.output_run = narrow(tiling.bundle(tiling.columns));
  if (!a_has_runs || !b_has_runs || !has_runs(out, kColumnDim, tiling.output_run)) {
    tiling.rows.run = tiling.columns.run = tiling.output_run = 1;
  }
}

bool has_runs(const Tensor& matrices, int dim, int run) {
  if (run == 1) return true;
  for (int other = 0; other < 3; ++other) {
    if (other != dim && matrices.size(other) > 1 && matrices.stride(other) % run != 0) return false;
  }
  return matrices.stride(dim) == 1 && matrices.size(dim) % run == 0 && is_aligned(matrices, run);
}

}  // namespace rushlight::gpu
