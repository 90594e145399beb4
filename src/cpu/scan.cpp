// Lines that are cut into parts take two passes: the first finds each part's total, and the second
// starts each part from the totals before it.

#include "cpu/scan.h"

#include <algorithm>

#include "core/dtypes.h"
#include "cpu/line_tiles.h"
#include "cpu/scan_kernel.h"

namespace rushlight::cpu {
namespace {

class TileScanner {
 public:
  TileScanner(const ScanPlan& plan, const ScanKernel& kernel, const LineTiles& tiles,
              const Tile& tile)
      : plan_(plan), kernel_(kernel), tiles_(tiles), tile_(tile) {
    kernel.reset(states(), tile.lanes());
    if (plan.integers != nullptr) find_positions();
  }

  LaneRows states() { return {states_, tile_.padded_lanes() * ScanKernel::kWordBytes}; }

  /// Takes the states over all of the tile's steps.
  void advance(bool writes) {
    const bool converts = plan_.input.dtype != kernel_.dtype || plan_.output.dtype != kernel_.dtype;
    if (plan_.lines.inner > 1 || converts || kernel_.advance_along == nullptr) {
      return advance_staged(writes);
    }
    const auto start = [&](std::byte* data, ScalarType dtype) {
      return data == nullptr ? nullptr : data + tile_.offset * element_size(dtype);
    };
    kernel_.advance_along(states(), {tile_.slabs, tile_.steps, tile_.slab_pitch, plan_.reverse,
                                     start(plan_.input.data, kernel_.dtype),
                                     start(writes ? plan_.output.data : nullptr, kernel_.dtype),
                                     start(plan_.integers, kLong), positions_});
  }

 private:
  void advance_staged(bool writes) {
    const ScalarType dtype = kernel_.dtype;
    Stage input(tiles_, tile_, plan_.input, dtype);
    Stage factors(tiles_, tile_, {plan_.factors, plan_.input.dtype}, dtype);
    Stage output(tiles_, tile_, writes ? plan_.output : Elements{}, dtype);
    Stage integers(tiles_, tile_, {writes ? plan_.integers : nullptr, kLong}, kLong);
    const std::int64_t most = std::min({input.capacity(), output.capacity(), integers.capacity()});
    for (std::int64_t done = 0; done < tile_.steps; done += most) {
      const std::int64_t rows = std::min(most, tile_.steps - done);
      const std::int64_t first = plan_.reverse ? tile_.steps - done - rows : done;
      kernel_.advance(states(), {tile_.lanes(), rows, plan_.reverse, input.read(first, rows),
                                 factors.read(first, rows), output.place(first),
                                 integers.place(first), positions_, first});
      output.write(first, rows);
      integers.write(first, rows);
    }
  }

  void find_positions() {
    std::fill_n(positions_, tile_.padded_lanes(), tiles_.first_step(tile_.slab));
    if (tiles_.parts() == 1 || tile_.slabs == 1) return;
    for (std::int64_t lane = 0; lane < tile_.lanes(); ++lane) {
      positions_[lane] += lane % tile_.column_pitch * tile_.steps;
    }
  }

  const ScanPlan& plan_;
  const ScanKernel& kernel_;
  const LineTiles& tiles_;
  const Tile& tile_;
  alignas(64) std::byte states_[ScanKernel::kMostWords * ScanKernel::kWordBytes * Tile::kMostLanes];
  alignas(64) std::int64_t positions_[Tile::kMostLanes];
};

void scan_in_parts(const ScanPlan& plan, const ScanKernel& kernel, const LineTiles& tiles) {
  const PartStates carries(tiles, kernel.words, ScanKernel::kWordBytes);
  tiles.for_each([&](const Tile& tile) {
    TileScanner scanner(plan, kernel, tiles, tile);
    scanner.advance(false);
    carries.put(tile, scanner.states());
  });
  const std::int64_t parts = tiles.parts();
  for (std::int64_t outer = 0; outer < plan.lines.outer; ++outer) {
    kernel.carry(carries.at(outer * parts + (plan.reverse ? parts - 1 : 0)), plan.lines.inner,
                 parts, plan.reverse ? -carries.slab_bytes() : carries.slab_bytes());
  }
  tiles.for_each([&](const Tile& tile) {
    TileScanner scanner(plan, kernel, tiles, tile);
    carries.get(tile, scanner.states());
    scanner.advance(true);
  });
}

}  // namespace

void scan(const ScanPlan& plan) {
  const ScanKernel kernel =
      RUSHLIGHT_CHOSEN(find_scan_kernel)(plan.scan, compute_dtype(plan.output.dtype));
  const LineTiles tiles(plan.lines, plan.lines.length);
  if (tiles.parts() > 1) return scan_in_parts(plan, kernel, tiles);
  tiles.for_each([&](const Tile& tile) { TileScanner(plan, kernel, tiles, tile).advance(true); });
}

}  // namespace rushlight::cpu
