#include "gpu/kernels/fused_division.h"

#include <algorithm>
#include <utility>

#include "gpu/kernels/map_tile.h"
#include "gpu/kernels/powers_of_two.h"

namespace rushlight::gpu {
namespace {

using Access = FusedOperand::Access;
using Form = FusedLayout::Form;
using Kind = FusedGraph::Kind;
using Operand = FusedSpace::Operand;
using Role = FusedSpace::Role;

/// In the units of `FusedCost::size`: the code that unrolling aims to stay within, since the time
/// to compile grows with it. NVRTC is the slower compiler.
constexpr std::int64_t unrolled_size(Dialect dialect) {
  return dialect == Dialect::Cuda ? 2500 : 4500;
}
/// The most that is worth fusing.
constexpr std::int64_t kLargestSize = 7000;
/// What a point can compute while it waits for memory, and what a GPU can in the time of a launch.
constexpr std::int64_t kHiddenSize = 32;
constexpr std::int64_t kLaunchSize = 1 << 27;
/// The loaded words that a thread may hold.
constexpr std::int64_t kMostWords = 64;
/// The points of a map, and the bytes of a row, with which a thread keeps memory busy.
constexpr std::int64_t kMapPoints = 4;
constexpr std::int64_t kRowBytes = 64;
constexpr std::int64_t kMostHeldPoints = 32;
constexpr std::int64_t kMostThreads = 1024;
/// Each may have shared memory of its own.
constexpr std::size_t kMostReductions = 8;
/// Up to this many points, a launch costs more than any order of accesses.
constexpr std::int64_t kFewPoints = 1 << 16;
/// A thread's steps are the only part of the tree that is a chain, so these bound the error. Fewer
/// steps are taken if that brings the groups nearer to a count that fills a large GPU.
constexpr std::int64_t kMostSteps = 16;
constexpr std::int64_t kFewestSteps = 4;
constexpr std::int64_t kEnoughGroups = 2048;
/// Threads side by side that use all of the cache lines they read, and all of the sectors.
constexpr std::int64_t kNeighbours = 32;
constexpr std::int64_t kFewestNeighbours = 8;

static_assert(kLargestSize / 2 * kMostSteps <= kMaxIterationsPerThread);

/// Whether a result of a reduction goes back to the points.
bool needs_whole_rows(const FusedGraph& graph) {
  const auto is_late = [&](FusedGraph::NodeId node) { return graph.nodes[node].stage > 0; };
  return std::ranges::any_of(graph.reductions, is_late, &FusedGraph::Reduce::input) ||
         std::ranges::any_of(graph.stores, [&](const FusedGraph::Store& store) {
           return !store.is_per_row && is_late(store.node);
         });
}

/// Whether the device has about all rows in hand at once. Then what counts is how often a thread
/// waits for memory, and for a held row that is once.
bool is_one_wave(const FusedSpace& space, const Limits& limits) {
  constexpr std::int64_t kPointsPerUnit = 1 << 15;
  return !space.is_dense_along_kept && space.rows() >= limits.compute_units &&
         space.rows() * space.row_length() <= kPointsPerUnit * limits.compute_units;
}

class Divider {
 public:
  Divider(FusedSpace space, const FusedCost& cost, const Limits& limits)
      : division_{std::move(space)},
        space_(division_.space),
        layout_(division_.layout),
        cost_(cost),
        limits_(limits) {
    layout_.kept_rank = static_cast<std::uint8_t>(space_.kept_rank);
    layout_.reduced_rank = static_cast<std::uint8_t>(space_.sizes.size() - space_.kept_rank);
    layout_.runs_along_kept = space_.is_dense_along_kept;
    for (const Operand& operand : space_.operands) {
      if (!space_.is_full(operand)) continue;
      widest_ = std::max(widest_, element_size(operand.encoding.dtype));
      if (operand.role == Role::Load) words_ += words_in(operand.encoding.dtype);
    }
    if (widest_ == 0) widest_ = sizeof(float);
  }

  FusedDivision maps(const FusedGraph& graph) && {
    const std::size_t second = second_dimension();
    second == 0 ? in_runs() : in_tiles(second);
    require(!repeats_too_much(graph));
    require(cost_.costly_functions <= 1 && cost_.size <= kLargestSize && words_ <= kMostWords);
    return std::move(*this).finish();
  }

  FusedDivision rows(const FusedGraph& graph, bool holds) && {
    holds ? in_held_rows() : in_streamed_rows();
    require(!repeats_too_much(graph));
    require(cost_.costly_functions == 0 && graph.reductions.size() <= kMostReductions);
    require(std::int64_t{cost_.size} * layout_.slots * layout_.run <= kLargestSize);
    return std::move(*this).finish();
  }

  FusedDivision parts() && {
    layout_.form = Form::StreamedRows;
    layout_.reads_states = true;
    layout_.slots = cost_.has_dear_reducer ? 2 : 8;
    layout_.threads = wide_group_size(limits_);
    // Few sizes of team, so that few kernels serve all counts of parts.
    const std::int64_t parts = space_.row_length();
    layout_.team = parts <= 16 ? 1 : parts <= 256 ? 16 : layout_.threads;
    division_.runs_per_part = parts;
    return std::move(*this).finish();
  }

 private:
  void require(bool condition) { division_.pays &= condition; }

  /// Whether functions of broadcast operands, which every run computes anew, take longer than a
  /// launch of their own would.
  bool repeats_too_much(const FusedGraph& graph) const {
    const std::int64_t points = space_.rows() * space_.row_length();
    std::vector<DimSet> varies(graph.nodes.size());
    std::int64_t size_in_run = 0;
    for (std::size_t id = 0; id < varies.size(); ++id) {
      const FusedGraph::Node& node = graph.nodes[id];
      const bool has_operand = node.kind == Kind::Load || node.kind == Kind::Position;
      for (int i = 0; i < node.input_count; ++i) varies[id] |= varies[node.inputs[i]];
      std::int64_t repeats = 1;
      for (std::size_t dim = 0; dim < std::min(space_.sizes.size(), DimSet().size()); ++dim) {
        if (has_operand) varies[id][dim] = space_.operands[node.source].strides[dim] != 0;
        if (node.kind == Kind::Reduce) varies[id][dim] = dim < space_.kept_rank;
        if (!varies[id][dim]) repeats *= space_.sizes[dim];
      }
      const int copies = varies[id][space_.dense_dimension()] ? layout_.run : 1;
      if (repeats >= 4) size_in_run += std::int64_t{cost_.function_sizes[id]} * copies;
    }
    const std::int64_t size = size_in_run / layout_.run;
    return size > kHiddenSize && points > kLaunchSize / size;
  }

  /// The most points, up to `wanted`, that a thread can have without too much code or data.
  std::int64_t affordable(std::int64_t wanted) const {
    if (cost_.costly_functions > 0) return 1;
    const std::int64_t most_size = unrolled_size(limits_.dialect);
    while (wanted > 1 && (wanted * cost_.size > most_size || wanted * words_ > kMostWords)) {
      wanted /= 2;
    }
    return wanted;
  }

  /// Takes the longest run, up to `most`, at which all full operands move as vectors.
  void choose_run(std::int64_t most, bool may_be_ragged) {
    const std::int64_t size = space_.sizes[space_.dense_dimension()];
    const bool is_line = space_.rows() * space_.row_length() == size;
    for (layout_.run = std::min(most, kVectorBytes / widest_); layout_.run > 1; layout_.run /= 2) {
      // One kernel serves a line of any length.
      layout_.is_ragged = size % layout_.run != 0 || (is_line && may_be_ragged);
      const auto is_slow = [&](const Operand& operand) {
        return space_.is_full(operand) && access_of(operand) == Access::Scattered;
      };
      if (layout_.is_ragged && !may_be_ragged) continue;
      if (std::ranges::none_of(space_.operands, is_slow)) return;
    }
    layout_.is_ragged = false;
  }

  void in_runs() {
    layout_.form = Form::Runs;
    choose_run(affordable(kVectorBytes), true);
    layout_.slots = divide_up(affordable(kMapPoints), layout_.run);
    division_.groups.x = divide_up(divide_up(space_.rows(), layout_.run),
                                   std::int64_t{layout_.threads} * layout_.slots);
  }

  bool is_denser_along(const Operand& operand, std::size_t dim) const {
    const std::int64_t stride = operand.strides[dim];
    return operand.is_memory() && stride != 0 && stride < operand.strides[space_.dense_dimension()];
  }

  /// The dimension to tile together with the first, or zero if no load gains by that.
  std::size_t second_dimension() const {
    if (space_.sizes[0] < MapTile::kShortestDimension) return 0;
    for (const Operand& operand : space_.operands) {
      std::size_t best = 0;
      for (std::size_t dim = 1; operand.role == Role::Load && dim < space_.sizes.size(); ++dim) {
        if (is_denser_along(operand, dim) && space_.sizes[dim] >= MapTile::kShortestDimension &&
            operand.strides[dim] < operand.strides[best]) {
          best = dim;
        }
      }
      if (best != 0) return best;
    }
    return 0;
  }

  void in_tiles(std::size_t second) {
    std::swap(space_.sizes[1], space_.sizes[second]);
    for (Operand& operand : space_.operands) std::swap(operand.strides[1], operand.strides[second]);
    layout_.form = Form::Tiles;
    layout_.threads = wide_group_size(limits_);
    layout_.slots = affordable(kMapPoints);
    for (std::size_t dim = 0; dim < space_.sizes.size(); ++dim) {
      division_.groups.x *= division_.units(dim);
    }
  }

  /// The states of all threads must fit in half of the shared memory.
  std::int64_t most_threads() const {
    const std::int64_t room = limits_.max_shared_bytes / (8 * cost_.most_state_words);
    return std::int64_t{1} << floor_log2(
               std::min<std::int64_t>({kMostThreads, limits_.max_group_size, room}));
  }

  /// Teams side by side, so that neighbouring threads have neighbouring elements.
  std::int64_t neighbours() const {
    if (!layout_.runs_along_kept) return 1;
    return std::min(kNeighbours, power_of_two_above(division_.units(0)));
  }

  std::int64_t runs_in_row() const { return divide_up(space_.row_length(), layout_.reduced_run()); }

  /// For this many bytes of the widest operand.
  std::int64_t slots_for(std::int64_t bytes) const {
    return divide_up(affordable(std::min(bytes / widest_, kMostHeldPoints)), layout_.run);
  }

  std::int64_t team_to_hold(std::int64_t runs) const {
    const auto team_for = [&](std::int64_t bytes) {
      return power_of_two_above(divide_up(runs, slots_for(bytes)));
    };
    const std::int64_t team = team_for(kRowBytes);
    // A lone thread's vectors would each fill half a sector.
    if (team == 1) return runs > 1 && layout_.reduced_run() * widest_ == kVectorBytes ? 2 : 1;
    // Each thread pays for the tree, and few large groups overlap little of their waiting.
    return team > 2 * kGroupSize || cost_.has_dear_reducer ? team_for(2 * kRowBytes) : team;
  }

  void in_held_rows() {
    layout_.form = Form::HeldRows;
    // Each row of a run has a tree of its own, so runs across rows fill only a word.
    choose_run(affordable(layout_.runs_along_kept ? divide_up(4, widest_) : kVectorBytes), false);
    const std::int64_t runs = runs_in_row();
    std::int64_t team = team_to_hold(runs);
    std::int64_t spacing = neighbours();
    while (spacing > kFewestNeighbours && team * spacing > most_threads()) spacing /= 2;
    team = std::min(team, most_threads() / spacing);
    layout_.team = team;
    layout_.spacing = spacing;
    layout_.threads = std::max<std::int64_t>(team * spacing, kGroupSize);

    // Few counts of slots, so that few kernels serve all lengths.
    const std::int64_t needed = divide_up(runs, team);
    const std::int64_t step = std::min<std::int64_t>(divide_up(power_of_two_above(needed), 4), 4);
    const std::int64_t slots = round_up(needed, step);
    require(slots * layout_.run <= kMostHeldPoints && slots * layout_.run * words_ <= kMostWords);
    layout_.slots = slots;
    layout_.full_slots = slots - step;
  }

  void in_streamed_rows() {
    layout_.form = Form::StreamedRows;
    const std::int64_t most_rows = cost_.has_dear_reducer ? 2 : 4;
    choose_run(affordable(layout_.runs_along_kept ? most_rows : kVectorBytes),
               space_.rows() == 1 && layout_.reduced_rank == 1 && !layout_.runs_along_kept);
    const std::int64_t runs = runs_in_row();
    layout_.slots = std::min(slots_for(kRowBytes), power_of_two_above(runs));
    layout_.threads = wide_group_size(limits_);
    layout_.spacing = neighbours();
    // These steps of each member pay for the tree that follows.
    const std::int64_t member_steps = cost_.has_dear_reducer ? 8 : 2;
    const std::int64_t members = divide_up(runs, member_steps * layout_.slots);
    layout_.team =
        std::min<std::int64_t>(power_of_two_above(members), layout_.threads / layout_.spacing);

    const std::int64_t runs_per_step = std::int64_t{layout_.team} * layout_.slots;
    const std::int64_t all_steps = groups_of_rows() * divide_up(runs, runs_per_step);
    division_.runs_per_part =
        runs_per_step *
        std::clamp(all_steps / kEnoughGroups, std::max(kFewestSteps, member_steps), kMostSteps);
    division_.groups.y = divide_up(runs, division_.runs_per_part);
    layout_.writes_states = division_.groups.y > 1;
  }

  std::int64_t groups_of_rows() const {
    return divide_up(space_.rows() / layout_.kept_run(), layout_.threads / layout_.team);
  }

  bool is_dense(const Operand& operand) const {
    std::int64_t expected = 1;
    for (std::size_t dim = 0; dim < space_.sizes.size(); expected *= space_.sizes[dim++]) {
      if (operand.strides[dim] != expected) return false;
    }
    return true;
  }

  Access access_of(const Operand& operand) const {
    const auto is_zero = [](std::int64_t stride) { return stride == 0; };
    const std::size_t along = space_.dense_dimension();
    const bool crosses_ends = layout_.form == Form::Runs && layout_.is_ragged;
    if (crosses_ends ? std::ranges::all_of(operand.strides, is_zero)
                     : operand.strides[along] == 0) {
      return Access::Repeated;
    }
    if (!operand.is_memory() || layout_.run * element_size(operand.encoding.dtype) > kVectorBytes) {
      return Access::Scattered;
    }
    if (layout_.form == Form::Runs && is_dense(operand)) return Access::Dense;
    for (std::size_t dim = 0; dim < space_.sizes.size(); ++dim) {
      const std::int64_t stride = operand.strides[dim];
      if (dim == along ? stride != 1 : stride % layout_.run != 0) return Access::Scattered;
    }
    return crosses_ends ? Access::Scattered : Access::Run;
  }

  /// Whether neighbouring threads would each use a sliver of a cache line, where a pass of its own
  /// could do better.
  bool goes_against_grain(const Operand& operand) const {
    if (!space_.is_full(operand)) return false;
    for (std::size_t dim = 0; dim < space_.sizes.size(); ++dim) {
      if (is_denser_along(operand, dim)) return true;
    }
    return false;
  }

  FusedDivision finish() && {
    if (layout_.reduced_rank > 0) division_.groups.x = groups_of_rows();
    const bool is_small = space_.rows() * space_.row_length() <= kFewPoints;
    int room = layout_.form == Form::Tiles ? limits_.max_shared_bytes / 4 : 0;
    for (const Operand& operand : space_.operands) {
      FusedOperand form = {0, operand.encoding, access_of(operand)};
      for (std::size_t dim = 0; dim < std::min(space_.sizes.size(), kMaxKernelRank); ++dim) {
        if (operand.strides[dim] != 0) form.strided |= 1U << dim;
      }
      const int words = MapTile::words(operand.encoding.dtype);
      if (words <= room && operand.role == Role::Load && is_denser_along(operand, 1)) {
        form.access = Access::Transposed;
        room -= words;
      } else if (goes_against_grain(operand)) {
        // A map of its own could not turn a load that has no tile either.
        require(is_small || (layout_.form == Form::Runs && operand.role == Role::Load));
      }
      division_.operands.push_back(form);
    }
    return std::move(division_);
  }

  FusedDivision division_;
  FusedSpace& space_;
  FusedLayout& layout_;
  const FusedCost& cost_;
  const Limits& limits_;
  /// Among the full operands: the bytes in the widest element, and the words that a point loads.
  std::int64_t widest_ = 0;
  std::int64_t words_ = 0;
};

}  // namespace

std::int64_t FusedDivision::units(std::size_t dim) const {
  if (layout.form == Form::Tiles) return divide_up(space.sizes[dim], dim < 2 ? MapTile::kEdge : 1);
  const bool counts_runs = dim == space.dense_dimension() && !layout.is_ragged;
  return space.sizes[dim] / (counts_runs ? layout.run : 1);
}

FusedDivision divide(const FusedGraph& graph, const FusedCost& cost, FusedSpace space,
                     const Limits& limits) {
  if (graph.reductions.empty()) return Divider(std::move(space), cost, limits).maps(graph);
  const bool must_hold = needs_whole_rows(graph);
  if (!must_hold && is_one_wave(space, limits)) {
    FusedDivision held = Divider(space, cost, limits).rows(graph, true);
    if (held.pays) return held;
  }
  return Divider(std::move(space), cost, limits).rows(graph, must_hold);
}

FusedDivision divide_parts(const FusedDivision& first, const FusedCost& cost,
                           const Limits& limits) {
  return Divider(first.space.with_row_length(first.groups.y), cost, limits).parts();
}

}  // namespace rushlight::gpu
