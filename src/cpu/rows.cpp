// A contiguous line that fits the cache is done by itself. Other lines are laid side by side and
// read twice: once for their summaries, and once for the results.

#include "cpu/rows.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "core/dtypes.h"
#include "cpu/line_tiles.h"
#include "cpu/row_kernel.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

constexpr std::int64_t kGrain = 1 << 14;
constexpr std::int64_t kShortestAlong = 2 * kLaneUnit;
/// These two also bound the chains of additions, and with them the error.
constexpr std::int64_t kLongestAlong = 1 << 18;
constexpr std::int64_t kLongestPart = 1 << 12;

class RowDriver {
 public:
  explicit RowDriver(const RowPlan& plan)
      : plan_(plan),
        gradient_{plan.gradient, plan.input.dtype},
        compute_(compute_dtype(plan.output.dtype)),
        size_(element_size(compute_)),
        kernel_(RUSHLIGHT_CHOSEN(find_row_kernel)(plan.function, compute_)) {}

  void run() const {
    const auto [outer, length, inner] = plan_.lines;
    if (inner == 1 && length >= kShortestAlong && length <= kLongestAlong) {
      parallel_for(outer, kGrain / length,
                   [&](std::int64_t begin, std::int64_t end) { along(begin, end); });
    } else if (const LineTiles tiles(plan_.lines, kLongestPart, most_columns());
               tiles.parts() > 1) {
      across_in_parts(tiles);
    } else {
      tiles.for_each([&](const Tile& tile) {
        Summaries summaries(*this, tile);
        summarize(tiles, tile, summaries.rows);
        kernel_.settle(summaries.rows, tile.lanes());
        apply(tiles, tile, summaries.rows);
      });
    }
  }

 private:
  struct Summaries {
    Summaries(const RowDriver& driver, const Tile& tile)
        : rows{bytes, tile.padded_lanes() * driver.size_} {
      driver.kernel_.reset(rows, tile.lanes());
    }

    alignas(64) std::byte bytes[RowKernel::kWords * sizeof(double) * Tile::kMostLanes];
    LaneRows rows;
  };

  bool converts() const { return plan_.input.dtype != compute_ || plan_.output.dtype != compute_; }

  /// A stage must hold a whole chain of the widest tile, whose width depends on the threads.
  std::int64_t most_columns() const {
    return converts() ? Stage::kBytes / (RowKernel::kChainAcross * size_) : Tile::kMostLanes;
  }

  LaneRows lines_from(const Elements& tensor, std::int64_t line) const {
    const std::ptrdiff_t pitch = plan_.lines.length * element_size(tensor.dtype);
    return tensor.data == nullptr ? LaneRows{} : LaneRows{tensor.data + line * pitch, pitch};
  }

  void along(std::int64_t begin, std::int64_t end) const {
    const std::int64_t length = plan_.lines.length;
    if (!converts()) {
      return kernel_.along({length, end - begin, lines_from(plan_.input, begin),
                            lines_from(gradient_, begin), lines_from(plan_.output, begin)});
    }
    const std::int64_t most = std::clamp<std::int64_t>(Tile::kMostLanes / length, 1, end - begin);
    const std::ptrdiff_t pitch = length * size_;
    const auto buffer = std::make_unique_for_overwrite<std::byte[]>(3 * most * pitch);
    const auto staged = [&](int i) { return LaneRows{buffer.get() + i * most * pitch, pitch}; };
    const Converter widen = find_converter(plan_.input.dtype, compute_);
    const Converter narrow = find_converter(compute_, plan_.output.dtype);
    for (std::int64_t line = begin; line < end; line += most) {
      const RowBlock block{length, std::min(most, end - line), staged(0), staged(1), staged(2)};
      const std::int64_t count = block.rows * length;
      widen(block.input.data, lines_from(plan_.input, line).data, count);
      if (plan_.gradient != nullptr) {
        widen(block.gradient.data, lines_from(gradient_, line).data, count);
      }
      kernel_.along(block);
      narrow(lines_from(plan_.output, line).data, block.output.data, count);
    }
  }

  void across_in_parts(const LineTiles& tiles) const {
    const PartStates parts(tiles, RowKernel::kWords, size_);
    tiles.for_each([&](const Tile& tile) {
      Summaries summaries(*this, tile);
      summarize(tiles, tile, summaries.rows);
      parts.put(tile, summaries.rows);
    });
    for (std::int64_t outer = 0; outer < plan_.lines.outer; ++outer) {
      settle_parts(parts, outer * tiles.parts(), tiles.parts());
    }
    tiles.for_each([&](const Tile& tile) {
      Summaries summaries(*this, tile);
      parts.get(tile, summaries.rows);
      apply(tiles, tile, summaries.rows);
    });
  }

  /// Merges the summaries of some slabs in pairs, and gives each slab the result.
  void settle_parts(const PartStates& parts, std::int64_t first, std::int64_t count) const {
    const LaneRows total = parts.at(first);
    const std::int64_t lanes = parts.slab_bytes() / size_;
    for (std::int64_t left = count; left > 1; left -= left / 2) {
      kernel_.merge(total, parts.at(first + left - left / 2), left / 2 * lanes);
    }
    kernel_.settle(total, lanes);
    for (std::int64_t slab = first + 1; slab < first + count; ++slab) {
      find_strided_copy(size_)(parts.at(slab).data, total.data, {lanes, 1, 1},
                               {RowKernel::kWords, total.pitch / size_, total.pitch / size_});
    }
  }

  void summarize(const LineTiles& tiles, const Tile& tile, LaneRows summaries) const {
    sweep(tiles, tile, {}, [&](const RowBlock& block) { kernel_.summarize(summaries, block); });
  }

  void apply(const LineTiles& tiles, const Tile& tile, LaneRows summaries) const {
    sweep(tiles, tile, plan_.output,
          [&](const RowBlock& block) { kernel_.apply(summaries, block); });
  }

  void sweep(const LineTiles& tiles, const Tile& tile, const Elements& destination,
             FunctionRef<void(const RowBlock&)> visit) const {
    Stage input(tiles, tile, plan_.input, compute_);
    Stage gradient(tiles, tile, gradient_, compute_);
    Stage output(tiles, tile, destination, compute_);
    std::int64_t most = std::min(input.capacity(), output.capacity());
    if (most > RowKernel::kChainAcross && most < tile.steps) most -= most % RowKernel::kChainAcross;
    for (std::int64_t first = 0; first < tile.steps; first += most) {
      const std::int64_t rows = std::min(most, tile.steps - first);
      visit({tile.lanes(), rows, input.read(first, rows), gradient.read(first, rows),
             output.place(first)});
      output.write(first, rows);
    }
  }

  const RowPlan& plan_;
  Elements gradient_;
  ScalarType compute_;
  std::int64_t size_;
  RowKernel kernel_;
};

}  // namespace

void normalize_rows(const RowPlan& plan) { RowDriver(plan).run(); }

}  // namespace rushlight::cpu
