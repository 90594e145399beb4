#include "cpu/correlation_blocks.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "core/divisions.h"

namespace rushlight::cpu {
namespace {

using enum Correlation::Box;

/// Together these stay in the second-level cache.
constexpr std::int64_t kSumBytes = 256 << 10;
constexpr std::int64_t kPatchBytes = 160 << 10;

LaneKind kind_along(int dim) {
  if (dim == kGroups) return LaneKind::Groups;
  return dim < kFilters ? LaneKind::Positions : LaneKind::Filters;
}

/// The terms in a block, whose weights are read again for every tile.
std::int64_t depth_for(LaneKind kind) { return kind == LaneKind::Filters ? 288 : 1024; }

double volume(const Indices& sizes, Correlation::Box box) {
  return static_cast<double>(Correlation::volume(sizes, box));
}

/// For one group.
double patch_volume(const Correlation& correlation, const Indices& sizes) {
  const Patch patch(correlation.source, {{}, sizes});
  return volume(patch.region().sizes, kPositions) * volume(patch.region().sizes, kTerms);
}

/// Roughly the cycles for a vector's product. Only a tile with several vectors of filters loads
/// little enough to keep the multipliers busy.
double product_cycles(LaneKind kind, std::int64_t length, int lanes) {
  if (kind != LaneKind::Filters) return 1.1;
  return length > lanes ? 0.5 : 0.75;
}

/// The dimension with the fewest cycles for each output, by a rough model.
int choose_lanes(const Correlation& correlation, const CorrelationKernel& kernel) {
  constexpr double kPanelCycles = 2500;
  const Indices& sizes = correlation.sizes;
  const double positions = volume(sizes, kPositions);
  const double terms = volume(sizes, kTerms);
  const double reads = patch_volume(correlation, sizes) / positions / volume(sizes, kFilters);
  const auto cycles = [&](int dim) {
    const LaneKind kind = kind_along(dim);
    const double used = 1.0 * sizes[dim] / divide_up(sizes[dim], kernel.lanes);
    const double abreast = kind == LaneKind::Positions ? 1 : used;
    // A copy that transposes takes about a cycle for each element.
    const bool turns_source = kind != LaneKind::Filters && correlation.source.strides[dim] != 1;
    return terms * product_cycles(kind, sizes[dim], kernel.lanes) / used +
           (correlation.out.strides[dim] != 1 ? 1 : 0) + (turns_source ? reads : 0) +
           kPanelCycles * (1 + terms / depth_for(kind)) / positions / abreast;
  };
  int best = kGroups;
  for (int dim = 0; dim < kTerms; ++dim) {
    if (sizes[dim] > 1 && cycles(dim) < cycles(best)) best = dim;
  }
  return best;
}

/// Whole windows come first, so that a patch serves as many terms as it can.
void cut_terms(Indices& steps, std::int64_t depth) {
  constexpr std::int64_t kMostChannels = 96;
  for (int axis = 0; axis <= Correlation::kOuter; ++axis) {
    if (axis == Correlation::kOuter) depth = std::min(depth, kMostChannels);
    std::int64_t& step = steps[kTerms + axis];
    step = divide_up(step, divide_up(step, depth));
    depth /= step;
  }
}

/// Halves blocks until they fit the cache and threads share them evenly.
class Halver {
 public:
  Halver(const Correlation& correlation, const Blocking& blocking, int lanes)
      : correlation_(correlation), blocking_(blocking), lanes_(lanes) {}

  Indices shrink(Indices steps, std::int64_t threads) const {
    for (;;) {
      const bool patch_fits = fits(kPatchBytes, Patch(correlation_.source, {{}, steps}).region());
      if (patch_fits && fits(kSumBytes, Region{{}, steps}.without(kTerms)) &&
          is_even(steps, threads)) {
        return steps;
      }
      const Indices shorter = halved(steps, kPositions);
      const Indices narrower = halved(steps, kFilters);
      if (shorter == steps && narrower == steps) return steps;
      const bool shortens = shorter != steps && (narrower == steps || !patch_fits ||
                                                 cycles(shorter) <= cycles(narrower));
      steps = shortens ? shorter : narrower;
    }
  }

 private:
  bool fits(std::int64_t most_bytes, Region region) const {
    std::int64_t& along_lanes = region.sizes[blocking_.lane_dim];
    if (along_lanes > 1) along_lanes = round_up(along_lanes, lanes_);
    double bytes = element_size(correlation_dtype(correlation_.source.dtype));
    for (const std::int64_t size : region.sizes) bytes *= size;
    return bytes <= most_bytes;
  }

  bool is_even(const Indices& steps, std::int64_t threads) const {
    const Region outputs = Region{{}, correlation_.sizes}.without(kTerms);
    const std::int64_t tasks = Blocks(outputs, steps).count() * correlation_.parts;
    return 8 * tasks >= 7 * round_up(tasks, threads);
  }

  Indices halved(Indices steps, Correlation::Box box) const {
    for (int dim = box + Correlation::kOuter; dim >= box; --dim) {
      const std::int64_t unit = dim == blocking_.lane_dim ? lanes_ : 1;
      if (steps[dim] <= unit) continue;
      steps[dim] = round_up(divide_up(steps[dim], 2), unit);
      break;
    }
    return steps;
  }

  /// For each product: its own, and its share of copying the weights and the patch.
  double cycles(const Indices& steps) const {
    const double products = volume(steps, kFilters) * volume(steps, kTerms);
    const double copied = products + patch_volume(correlation_, steps);
    return product_cycles(blocking_.kind, steps[blocking_.lane_dim], lanes_) / lanes_ +
           copied / products / volume(steps, kPositions);
  }

  const Correlation& correlation_;
  const Blocking& blocking_;
  int lanes_;
};

}  // namespace

Blocks::Blocks(const Region& whole, const Indices& steps) : whole_(whole), steps_(steps) {
  for (int dim = 0; dim < Correlation::kDims; ++dim) {
    counts_[dim] = whole.sizes[dim] <= steps[dim] ? 1 : divide_up(whole.sizes[dim], steps[dim]);
    count_ *= counts_[dim];
  }
}

Region Blocks::operator[](std::int64_t number) const {
  Region block = whole_;
  for (int dim = 0; dim < Correlation::kDims; ++dim) {
    if (counts_[dim] == 1) continue;
    const std::int64_t skipped = number % counts_[dim] * steps_[dim];
    block.begin[dim] += skipped;
    block.sizes[dim] = std::min(steps_[dim], whole_.sizes[dim] - skipped);
    number /= counts_[dim];
  }
  return block;
}

Patch::Patch(const Correlation::Operand& source, const Region& block)
    : region_(block.without(kFilters)) {
  for (int axis = 0; axis < Correlation::kAxes; ++axis) {
    const Correlation::Window& window = source.windows[axis];
    std::int64_t& positions = region_.sizes[kPositions + axis];
    std::int64_t& terms = region_.sizes[kTerms + axis];
    overlaps_[axis].period = terms;
    if (terms == 1) continue;
    const std::int64_t common = std::gcd(window.step, window.spacing);
    const std::int64_t period = window.step / common;
    const std::int64_t hop = window.spacing / common;
    // Otherwise the windows share nothing.
    if (period >= terms || std::abs(hop) >= positions) continue;
    const std::int64_t more = (terms - 1) / period * std::abs(hop);
    overlaps_[axis] = {period, hop, hop < 0 ? more : 0};
    region_.begin[kPositions + axis] -= overlaps_[axis].lead;
    positions += more;
    terms = period;
  }
}

std::int64_t Patch::term_offset(const BufferLayout& layout, int dim, std::int64_t j) const {
  const int axis = dim - kTerms;
  if (axis == Correlation::kOuter) return j * layout.strides[dim];
  const Overlap& overlap = overlaps_[axis];
  return j % overlap.period * layout.strides[dim] +
         j / overlap.period * overlap.hop * layout.strides[kPositions + axis];
}

std::int64_t Patch::origin(const BufferLayout& layout) const {
  std::int64_t offset = 0;
  for (int axis = 0; axis < Correlation::kAxes; ++axis) {
    offset += overlaps_[axis].lead * layout.strides[kPositions + axis];
  }
  return offset;
}

Blocking::Blocking(const Correlation& correlation, const CorrelationKernel& kernel,
                   std::int64_t threads)
    : lane_dim(choose_lanes(correlation, kernel)),
      kind(kind_along(lane_dim)),
      steps(correlation.sizes),
      panel(correlation.sizes) {
  // Where groups lie side by side, a block takes whole cache lines of them.
  const bool are_adjacent = correlation.source.strides[kGroups] < kernel.lanes;
  const int vectors = kind == LaneKind::Groups && are_adjacent ? kernel.group_vectors : 1;
  steps[kGroups] =
      std::min<std::int64_t>(steps[kGroups], kind == LaneKind::Groups ? vectors * kernel.lanes : 1);
  cut_terms(steps, depth_for(kind) / vectors);
  steps = Halver(correlation, *this, kernel.lanes).shrink(steps, threads);
  std::fill_n(&panel[kFilters], Correlation::kOuter + 1, 1);
  if (kind == LaneKind::Filters)
    panel[lane_dim] = std::int64_t{kernel.lanes} * kernel.filter_vectors;
}

}  // namespace rushlight::cpu
