// One launch writes many pieces. Their descriptions are its arguments, and each group finds its own
// among them by a binary search that is unrolled into branches.

#include "gpu/kernels/assemble.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#include "gpu/kernels/indexing.h"

namespace rushlight::gpu {
namespace {

using Axis = AssemblyPlan::Axis;
using Piece = AssemblyPlan::Piece;

/// Launches of more pieces than this share one kernel, which is for at most two axes.
constexpr std::size_t kFewPieces = 8;

struct AssemblyKernel {
  std::uint16_t threads;
  /// The size of a unit: one element, or a run of them that is moved in one access.
  std::uint8_t unit_bytes;
  std::uint8_t rank;
  std::uint8_t slots;
  bool sloped;

  /// One piece, counted in units.
  struct Slot {
    Argument<std::uint32_t> first_group;
    Argument<std::uint32_t> last_unit;
    Argument<std::int32_t> limit;
    Argument<std::uint64_t> output;
    Argument<std::uint64_t> source;
    Extents extents;
    Strides<std::uint32_t> output_strides;
    Strides<std::int32_t> source_strides;
    Strides<std::int32_t> slopes;
  };

  struct Arguments {
    /// Pieces of one size take turns at the groups, so that those which interleave in memory meet
    /// in the cache. Otherwise there is one turn.
    Divisor turns;
    Argument<std::uint32_t> groups_per_turn;
    std::array<Argument<std::uint32_t>, 4> filler;
    std::array<Slot, AssemblyPlan::kMaxPieces> slots;
  };

  int group_size() const { return threads; }
  int units_per_thread() const { return unit_bytes == kVectorBytes ? 2 : 4; }

  void trace(const Arguments& arguments) const {
    const auto [round, turn] = arguments.turns.divide(group_index());
    const U32 group = turn * arguments.groups_per_turn() + round;
    Work work(units_per_thread());
    find_work({arguments.slots.data(), slots}, group, work);

    std::vector<Words> loaded;
    for (const Move& move : work.moves) {
      const U64 address = work.source.get() + Offset(move.source.get()).times(unit_bytes);
      loaded.push_back(load_words(address, unit_bytes, 1));
    }
    Words filler;
    for (std::size_t i = 0; i < loaded[0].size(); ++i) filler.push_back(arguments.filler[i]());
    for (std::size_t i = 0; i < loaded.size(); ++i) {
      const Move& move = work.moves[i];
      when(move.wanted, [&] {
        store_words(work.output.get() + Offset(move.output.get()).times(unit_bytes), unit_bytes,
                    select_words(move.copied, loaded[i], filler));
      });
    }
  }

 private:
  /// The offsets of one unit.
  struct Move {
    Variable<U32> output;
    Variable<I32> source;
    Variable<Condition> wanted;
    Variable<Condition> copied;
  };

  struct Work {
    explicit Work(int units) : moves(units) {}

    Variable<U64> output;
    Variable<U64> source;
    std::vector<Move> moves;
  };

  void find_work(std::span<const Slot> candidates, U32 group, Work& work) const {
    if (candidates.size() == 1) return take_work(candidates[0], group, work);
    const std::size_t half = candidates.size() / 2;
    when(
        group < candidates[half].first_group(),
        [&] { find_work(candidates.first(half), group, work); },
        [&] { find_work(candidates.subspan(half), group, work); });
  }

  void take_work(const Slot& slot, U32 group, Work& work) const {
    work.output = slot.output();
    work.source = slot.source();
    U32 unit = (group - slot.first_group()) * (threads * units_per_thread()) + thread_index();
    for (Move& move : work.moves) {
      const Coordinates place = slot.extents.coordinates(smaller(unit, slot.last_unit()), rank);
      const Condition copied = (sloped ? slot.slopes.offset(place) : I32(0)) <= slot.limit();
      const I32 source = slot.source_strides.offset(place);
      move.output = slot.output_strides.offset(place);
      // What is filled is not fetched from memory.
      move.source = sloped ? select(copied, source, 0) : source;
      move.wanted = unit <= slot.last_unit();
      move.copied = copied;
      unit = unit + threads;
    }
  }
};

bool is_sloped(const Piece& piece) {
  return std::ranges::any_of(piece.axes, [](const Axis& axis) { return axis.slope != 0; });
}

/// The widest access that divides every address, stride and row of a piece.
std::int64_t widest_unit(const Piece& piece, std::int64_t element_size) {
  const Axis& row = piece.axes[0];
  if (is_sloped(piece) || row.output_stride != 1 || (row.source_stride != 1 && piece.limit >= 0)) {
    return element_size;
  }
  std::int64_t steps = row.size;
  for (const Axis& axis : ArrayRef<Axis>(piece.axes).slice(1)) {
    steps |= axis.output_stride | axis.source_stride;
  }
  const std::uintptr_t bits = kVectorBytes | steps * element_size |
                              reinterpret_cast<std::uintptr_t>(piece.output) |
                              reinterpret_cast<std::uintptr_t>(piece.source);
  return std::int64_t{1} << std::countr_zero(bits);
}

AssemblyKernel choose_kernel(const AssemblyPlan& plan, const Limits& limits) {
  const bool are_many = plan.pieces.size() > kFewPieces;
  std::int64_t unit = kVectorBytes;
  std::size_t rank = are_many ? 2 : 1;
  bool sloped = false;
  for (const Piece& piece : plan.pieces) {
    unit = std::min(unit, widest_unit(piece, plan.element_size));
    rank = std::max(rank, piece.axes.size());
    sloped |= is_sloped(piece);
  }
  const std::size_t slots = are_many ? AssemblyPlan::kMaxPieces : std::bit_ceil(plan.pieces.size());
  return {.threads = static_cast<std::uint16_t>(wide_group_size(limits)),
          .unit_bytes = static_cast<std::uint8_t>(unit),
          .rank = kernel_rank(rank),
          .slots = static_cast<std::uint8_t>(slots),
          .sloped = sloped};
}

/// A unit is `1 << shift` elements.
void bind(AssemblyKernel::Slot& slot, const Piece& piece, std::size_t rank, int shift) {
  slot.last_unit = static_cast<std::uint32_t>((piece.numel >> shift) - 1);
  slot.limit = static_cast<std::int32_t>(std::clamp(piece.limit, -kIndexLimit, kIndexLimit - 1));
  slot.output = reinterpret_cast<std::uintptr_t>(piece.output);
  slot.source = reinterpret_cast<std::uintptr_t>(piece.source);
  for (std::size_t i = 0; i < rank; ++i) {
    const Axis axis = i < piece.axes.size() ? piece.axes[i] : Axis{1, 0, 0, 0};
    const int size_shift = i == 0 ? shift : 0;
    const int stride_shift = shift - size_shift;
    if (i + 1 < rank) slot.extents.sizes[i] = static_cast<std::uint32_t>(axis.size >> size_shift);
    slot.output_strides.steps[i] = static_cast<std::uint32_t>(axis.output_stride >> stride_shift);
    slot.source_strides.steps[i] = static_cast<std::int32_t>(axis.source_stride >> stride_shift);
    slot.slopes.steps[i] = static_cast<std::int32_t>(axis.slope);
  }
}

void launch(GpuBackend& backend, const AssemblyPlan& plan) {
  const AssemblyKernel kernel = choose_kernel(plan, backend.limits());
  const int shift = std::countr_zero<std::uint64_t>(kernel.unit_bytes / plan.element_size);
  AssemblyKernel::Arguments arguments;
  std::int64_t groups = 0;
  bool are_equal = true;
  for (std::size_t i = 0; i < plan.pieces.size(); ++i) {
    const Piece& piece = plan.pieces[i];
    arguments.slots[i].first_group = static_cast<std::uint32_t>(groups);
    bind(arguments.slots[i], piece, kernel.rank, shift);
    groups += divide_up(piece.numel >> shift, kernel.threads * kernel.units_per_thread());
    are_equal &= piece.numel == plan.pieces[0].numel;
  }
  for (std::size_t i = plan.pieces.size(); i < kernel.slots; ++i) {
    arguments.slots[i].first_group = std::numeric_limits<std::uint32_t>::max();
  }
  const std::int64_t turns = are_equal ? std::ssize(plan.pieces) : 1;
  arguments.turns = static_cast<std::uint32_t>(turns);
  arguments.groups_per_turn = static_cast<std::uint32_t>(groups / turns);
  std::array<std::uint32_t, 4> filler = {};
  std::memcpy(filler.data(), plan.filler.data(), kernel.unit_bytes);
  std::ranges::copy(filler, arguments.filler.begin());
  backend.launch(kernel, {groups}, arguments);
}

/// How far from its first element a step along all of an axis leads, on either side.
std::int64_t reach(const Axis& axis) {
  return (axis.size - 1) * std::max(axis.output_stride, std::abs(axis.source_stride));
}

bool is_indexable(const Piece& piece) {
  std::int64_t farthest = 0;
  for (const Axis& axis : piece.axes) farthest += reach(axis);
  return farthest < kIndexLimit;
}

bool fits_one_launch(ArrayRef<Piece> pieces) {
  return std::ranges::all_of(pieces, [&](const Piece& piece) {
    return is_indexable(piece) && (pieces.size() <= kFewPieces || piece.axes.size() <= 2);
  });
}

}  // namespace

void assemble(GpuBackend& backend, const AssemblyPlan& plan) {
  if (fits_one_launch(plan.pieces)) [[likely]] {
    launch(backend, plan);
    return;
  }
  const auto assemble_some = [&](ArrayRef<Piece> pieces) {
    assemble(backend, {pieces, plan.element_size, plan.filler});
  };
  if (const std::size_t half = plan.pieces.size() / 2; half > 0) {
    assemble_some(plan.pieces.slice(0, half));
    assemble_some(plan.pieces.slice(half));
    return;
  }
  const Piece& piece = plan.pieces[0];
  const Axis* longest = std::ranges::max_element(piece.axes, {}, reach);
  const std::size_t along = longest - piece.axes.begin();
  const std::int64_t middle = first_half(longest->size);
  assemble_some(section(piece, along, 0, middle, plan.element_size));
  assemble_some(section(piece, along, middle, longest->size, plan.element_size));
}

}  // namespace rushlight::gpu
