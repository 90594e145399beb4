// A line is all steps that may collide, and a slot is an element that they can reach. A group keeps
// totals for a window of slots in shared memory, and goes through a line in tiles of a step for
// each thread. Threads of a tile that have the same slot find each other, and the first of them
// combines their values in order.
//
// Short or interleaved lines share a group, a line with too many slots is read once for each
// window, and a long one is cut into parts whose totals a second kernel combines.

#include <algorithm>
#include <bit>

#include "core/dtypes.h"
#include "core/tensors.h"
#include "gpu/kernels/indexed.h"
#include "gpu/kernels/indexed_arguments.h"

namespace rushlight::gpu {
namespace {

using Loops = IndexedLoops;

constexpr int kWordBits = 32;
constexpr int kMaskWords = kGroupSize / kWordBits;
constexpr int kTilesPerLoad = 4;

/// Finds the threads of a group that have the same key. Each marks itself in one mask for either
/// half of its key's bits; its peers are in both. The first thread has the highest bit of a word.
class PeerFinder {
 public:
  explicit PeerFinder(int key_bits)
      : half_bits_((key_bits + 1) / 2), masks_(2 * kMaskWords << half_bits_) {
    for (int i = 0; i < 2 * kMaskWords << half_bits_; i += kGroupSize) {
      masks_.store(thread_index() + i, 0);
    }
  }

  static U32 own_word() { return thread_index() / kWordBits; }
  static U32 bit_of(U32 thread) { return U32(1U << (kWordBits - 1)) >> thread % kWordBits; }

  void mark(U32 key) const {
    for (const U32 place : places(key, own_word()))
      masks_.add_atomically(place, bit_of(thread_index()));
  }
  U32 peers(U32 key, int word) const {
    const auto [low, high] = places(key, word);
    return masks_.load(low) & masks_.load(high);
  }
  /// Only the threads of one word write it, so a barrier of those may follow.
  void unmark(U32 key) const {
    for (const U32 place : places(key, own_word())) masks_.store(place, 0);
  }

 private:
  std::array<U32, 2> places(U32 key, U32 word) const {
    const U32 first = word << (half_bits_ + 1);
    return {first + (key & ((1 << half_bits_) - 1)),
            first + (1 << half_bits_) + (key >> half_bits_)};
  }

  int half_bits_;
  Shared<U32> masks_;
};

/// What both kernels are keyed by and given. The first set of loops is along a line.
struct Totals {
  IndexedLayout layout;
  /// Of the totals. Those of a count are int32, whatever the table's dtype.
  Combiner combiner;

  struct Arguments {
    IndexedArguments indexed;
    Argument<std::uint32_t> slots;
    Argument<std::uint64_t> slot_stride;
    /// [parts, slots, lines], if there is more than one part.
    Argument<std::byte*> partials;
  };

  ElementPointer partial(const Arguments& arguments, U32 part, U32 slot, U32 line) const {
    const U32 lines = arguments.indexed.second_count();
    return ElementPointer(arguments.partials(), {combiner.compute}) +
           (cast<std::uint64_t>(part) * cast<std::uint64_t>(arguments.slots() * lines) +
            cast<std::uint64_t>(slot * lines + line));
  }

  ElementPointer element(const Arguments& arguments, U32 slot, U32 line) const {
    const IndexedSpace space(layout, arguments.indexed);
    return space.table() + (space.table_offset(space.place(0, line)) +
                            cast<std::uint64_t>(slot) * arguments.slot_stride());
  }

  /// Other slots may be another line's elements, or no tensor's.
  Condition is_touched(const Words& total) const {
    const Words untouched = combiner.identity();
    Condition differs = false;
    for (std::size_t i = 0; i < total.size(); ++i) differs = differs | (total[i] != untouched[i]);
    return differs;
  }

  Words updated(const Words& element, const Words& total) const {
    const Combiner last = {combiner.combine, compute_dtype(layout.table)};
    return last.narrow(
        layout.table, last(last.widen(layout.table, element), last.widen(combiner.compute, total)));
  }
};

/// Groups along x have different lines, along y different parts, and along z different windows.
struct WindowKernel {
  Totals totals;
  /// A key is a slot within the window, and then a line within the group.
  std::uint8_t key_bits;
  bool has_parts;

  struct Arguments {
    Totals::Arguments totals;
    Argument<std::uint32_t> line_bits;
    Argument<std::uint32_t> steps_per_part;
  };

  static int group_size() { return kGroupSize; }
  void trace(const Arguments& arguments) const;
};

class WindowTracer {
 public:
  WindowTracer(const WindowKernel& kernel, const WindowKernel::Arguments& arguments)
      : kernel_(kernel),
        combiner_(kernel.totals.combiner),
        arguments_(arguments),
        space_(kernel.totals.layout, arguments.totals.indexed),
        words_(words_in(combiner_.compute)),
        window_(words_ << kernel.key_bits),
        staged_(words_ * kGroupSize),
        finder_(kernel.key_bits),
        line_bits_(arguments.line_bits()),
        lane_(thread_index() & ((1 << line_bits_) - 1)),
        line_((group_index(0) << line_bits_) + lane_),
        has_line_(line_ < arguments.totals.indexed.second_count()),
        first_slot_(group_index(2) << (kernel.key_bits - line_bits_)),
        slots_(
            smaller(arguments.totals.slots() - first_slot_, 1 << (kernel.key_bits - line_bits_))) {}

  void trace() {
    line_ = smaller(line_, arguments_.totals.indexed.second_count() - 1);
    loop(thread_index(), slots_ << line_bits_, kGroupSize,
         [&](U32 key) { window_.store(key * words_, combiner_.identity()); });
    barrier();
    const U32 begin = group_index(1) * arguments_.steps_per_part();
    const U32 end =
        smaller(begin + arguments_.steps_per_part(), arguments_.totals.indexed.first_count());
    loop(begin, end, steps_per_tile() * kTilesPerLoad, [&](U32 first) { take_tiles(first, end); });
    barrier();
    when(has_line_, [&] { flush(); });
  }

 private:
  U32 steps_per_tile() const { return kGroupSize >> line_bits_; }

  void take_tiles(U32 first, U32 end) const {
    const auto step = [&](int tile) {
      return first + steps_per_tile() * tile + (thread_index() >> line_bits_);
    };
    std::vector<Pick> picks;
    std::vector<Words> values;
    for (int tile = 0; tile < kTilesPerLoad; ++tile) {
      const Coordinates place = space_.place(smaller(step(tile), end - 1), line_);
      picks.push_back(space_.pick(place));
      values.push_back(
          combiner_.widen(kernel_.totals.layout.values, space_.load_values(place, 1)[0]));
    }
    for (int tile = 0; tile < kTilesPerLoad; ++tile) {
      const U32 slot = low_word(picks[tile].offset) - first_slot_;
      const Condition counts =
          has_line_ & (step(tile) < end) & picks[tile].is_valid & (slot < slots_);
      take(counts, slot << line_bits_ | lane_, values[tile]);
    }
    for (const Pick& pick : picks) space_.report(pick);
  }

  void take(Condition counts, U32 key, const Words& value) const {
    if (combiner_.combine == Combine::Sum && combiner_.compute == kInt) {
      when(counts, [&] { window_.add_atomically(key, value[0]); });
      return;
    }
    when(counts, [&] {
      finder_.mark(key);
      staged_.store(thread_index() * words_, value);
    });
    barrier();
    when(counts, [&] { combine_peers(key, value); });
    barrier();
    when(counts, [&] { finder_.unmark(key); });
    team_barrier(kWordBits);
  }

  void combine_peers(U32 key, const Words& value) const {
    std::array<U32, kMaskWords> peers;
    U32 first = 0;
    for (int word = kMaskWords - 1; word >= 0; --word) {
      peers[word] = finder_.peers(key, word);
      first = select(peers[word] != 0, leading_zeros(peers[word]) + word * kWordBits, first);
    }
    when(first == thread_index(), [&] {
      WordVariables total(value);
      for (int word = 0; word < kMaskWords; ++word) {
        const U32 own = select(PeerFinder::own_word() == word, PeerFinder::bit_of(first), 0);
        Variable<U32> rest(peers[word] ^ own);
        loop_while([&] { return rest.get() != 0; },
                   [&] {
                     const U32 peer = leading_zeros(rest) + word * kWordBits;
                     total.set(combiner_(total.get(), staged_.load(peer * words_, words_)));
                     rest = rest ^ PeerFinder::bit_of(peer);
                   });
      }
      window_.store(key * words_, combiner_(window_.load(key * words_, words_), total.get()));
    });
  }

  void flush() const {
    const Totals& totals = kernel_.totals;
    const int batch = kernel_.has_parts ? 1 : 8;
    loop(thread_index() >> line_bits_, slots_, steps_per_tile() * batch, [&](U32 first) {
      if (!kernel_.has_parts) return update_table(first, batch);
      totals.partial(arguments_.totals, group_index(1), first_slot_ + first, line_)
          .store(total_of(first));
    });
  }

  /// An untouched slot reads the line's first element, which keeps branches from between the loads.
  void update_table(U32 first, int batch) const {
    const Totals& totals = kernel_.totals;
    std::vector<Condition> touched;
    std::vector<ElementPointer> places;
    std::vector<Words> results;
    for (int i = 0; i < batch; ++i) {
      const U32 slot = first + steps_per_tile() * i;
      const Words total = total_of(smaller(slot, slots_ - 1));
      touched.push_back((slot < slots_) & totals.is_touched(total));
      places.push_back(
          totals.element(arguments_.totals, select(touched[i], first_slot_ + slot, 0), line_));
      results.push_back(totals.updated(places[i].load(), total));
    }
    for (int i = 0; i < batch; ++i) when(touched[i], [&] { places[i].store(results[i]); });
  }

  Words total_of(U32 slot) const {
    return window_.load((slot << line_bits_ | lane_) * words_, words_);
  }

  const WindowKernel& kernel_;
  const Combiner& combiner_;
  const WindowKernel::Arguments& arguments_;
  IndexedSpace space_;
  int words_;
  SharedWords window_;
  SharedWords staged_;
  PeerFinder finder_;
  U32 line_bits_;
  U32 lane_;
  U32 line_;
  Condition has_line_;
  U32 first_slot_;
  U32 slots_;
};

void WindowKernel::trace(const Arguments& arguments) const {
  WindowTracer(*this, arguments).trace();
}

/// A team combines the parts of each slot of each line.
struct PartsKernel {
  static constexpr int kLoads = 4;

  Totals totals;
  std::uint8_t team;

  struct Arguments {
    Totals::Arguments totals;
    Divisor lines;
    Argument<std::uint32_t> parts;
  };

  static int group_size() { return kGroupSize; }

  void trace(const Arguments& arguments) const {
    const Combiner& combiner = totals.combiner;
    const U32 count = arguments.totals.slots() * arguments.lines();
    const U32 number = group_index() * (kGroupSize / team) + thread_index() / team;
    const U32 member = thread_index() % team;
    const Divisor::Result split = arguments.lines.divide(smaller(number, count - 1));
    const U32 slot = split.quotient;
    const U32 line = split.remainder;

    WordVariables own(combiner.identity());
    loop(member, arguments.parts(), team * kLoads, [&](U32 first) {
      for (int i = 0; i < kLoads; ++i) {
        const U32 part = smaller(first + i * team, arguments.parts() - 1);
        const Words partial = totals.partial(arguments.totals, part, slot, line).load();
        own.set(joined(own.get(), partial, part == first + i * team));
      }
    });
    Words total = own.get();
    for (int mask = 1; mask < team; mask *= 2) {
      Words other = total;
      for (U32& word : other) word = shuffle_xor(word, mask, team);
      total = joined(total, other, true);
    }
    when((number < count) & (member == 0) & totals.is_touched(total), [&] {
      const ElementPointer place = totals.element(arguments.totals, slot, line);
      place.store(totals.updated(place.load(), total));
    });
  }

  /// Two identities must give the same bits again, which a device's sum of zeros may not.
  Words joined(const Words& total, const Words& other, Condition counts) const {
    return select_words(counts & totals.is_touched(other), totals.combiner(total, other), total);
  }
};

int floor_log2(std::int64_t count) { return std::bit_width(static_cast<std::uint64_t>(count)) - 1; }
int ceil_log2(std::int64_t count) { return std::bit_width(static_cast<std::uint64_t>(count - 1)); }

/// How the work is divided. Only sizes and the device's limits decide it.
class Division {
 public:
  Division(const Limits& limits, const Loops& loops, Combine combine)
      : loops_(loops),
        sets_(loops, [&](std::size_t loop) { return loops.collides(loop); }),
        combiner_{combine, is_count(loops, combine) ? kInt : compute_dtype(loops.table.dtype)},
        slot_stride_(common_table_unit(loops, {})),
        slots_((loops.index_reach() - 1) / slot_stride_ + 1),
        busy_(limits.compute_units * kStepsPerUnit) {
    const int most_bits =
        floor_log2(std::min(limits.max_shared_bytes - kOtherSharedBytes, kMostWindowBytes) /
                   element_size(combiner_.compute));
    const int for_neighbours = loops.collides(0) ? 0 : floor_log2(kWordBits);
    const int for_full_tiles =
        floor_log2(kGroupSize * kTilesPerLoad) - ceil_log2(sets_.first_count);
    line_bits_ =
        std::max(0, std::min({std::max(for_neighbours, for_full_tiles), floor_log2(kGroupSize),
                              ceil_log2(sets_.second_count), most_bits - ceil_log2(slots_)}));
    key_bits_ = std::min(std::max(ceil_log2(slots_) + line_bits_, kFewestKeyBits), most_bits);
    groups_.x = ceil_div(sets_.second_count, std::int64_t{1} << line_bits_);
    groups_.z = ceil_div(slots_, std::int64_t{1} << (key_bits_ - line_bits_));

    const std::int64_t per_group =
        std::clamp(loops.numel() / (limits.compute_units * kGroupsPerUnit),
                   std::max(kFewestSteps, std::int64_t{1} << key_bits_), kMostSteps);
    groups_.y = ceil_div(sets_.first_count, per_group >> line_bits_);
  }

  /// Whether this is likely to beat atomics or a sort.
  bool pays() const {
    const std::int64_t steps = loops_.numel();
    const std::int64_t lines = sets_.second_count;
    if (slots_ >= kIndexLimit / lines) return false;
    if (is_sum_of_words(loops_, combiner_.combine)) {
      return groups_.z == 1 && steps / kCrowded > slots_ * lines;
    }
    const bool has_rows = loops_.is_run(0) && loops_.sizes[0] >= kNarrowestRow;
    if (has_rows && steps > busy_ / 4 && 1 << line_bits_ < kNarrowestRow) return false;
    return groups_.z * steps <= std::max(kMostWindows * steps, busy_) &&
           slots_ * lines <= std::max(kMostSlotsPerStep * steps, busy_);
  }

  void launch(GpuBackend& backend) const {
    const Totals totals = {{loops_, sets_}, combiner_};
    Tensor partials;
    if (groups_.y > 1) {
      partials = allocate_tensor({groups_.y, slots_, sets_.second_count}, combiner_.compute,
                                 backend.device());
    }
    WindowKernel::Arguments arguments;
    bind(backend, arguments.totals, partials);
    arguments.line_bits = line_bits_;
    arguments.steps_per_part = static_cast<std::uint32_t>(ceil_div(sets_.first_count, groups_.y));
    backend.launch(WindowKernel{totals, static_cast<std::uint8_t>(key_bits_), partials.defined()},
                   groups_, arguments);
    if (partials.defined()) combine_parts(backend, totals, partials);
  }

 private:
  /// For the masks and the staged values.
  static constexpr int kOtherSharedBytes = 6144;
  static constexpr int kMostWindowBytes = 32768;
  static constexpr int kFewestKeyBits = 10;
  /// What a group takes. Each step may cost one thread a loop iteration.
  static constexpr std::int64_t kFewestSteps = 2048;
  static constexpr std::int64_t kMostSteps = 32768;
  static constexpr std::int64_t kGroupsPerUnit = 8;
  /// A multiprocessor does this many steps in the time that the launches of a sort take.
  static constexpr std::int64_t kStepsPerUnit = 32768;
  /// A sort costs each step about as much as these.
  static constexpr std::int64_t kMostWindows = 8;
  static constexpr std::int64_t kMostSlotsPerStep = 64;
  /// Rows this wide share a sorted index, and fill the memory transactions that they cause.
  static constexpr std::int64_t kNarrowestRow = 8;
  /// With this many steps for each slot, atomics in global memory would queue.
  static constexpr std::int64_t kCrowded = 16;

  static bool is_count(const Loops& loops, Combine combine) {
    return is_sum_of_words(loops, combine) && loops.is_constant &&
           Scalar::load(loops.constant.data(), loops.values.dtype) == 1;
  }

  void bind(const GpuBackend& backend, Totals::Arguments& arguments, const Tensor& partials) const {
    arguments.indexed.bind(backend, loops_, sets_, slot_stride_);
    arguments.slots = static_cast<std::uint32_t>(slots_);
    arguments.slot_stride = slot_stride_;
    if (partials.defined()) arguments.partials = partials.data_ptr();
  }

  void combine_parts(GpuBackend& backend, const Totals& totals, const Tensor& partials) const {
    constexpr std::uint8_t kTeam = 16;
    const std::uint8_t team = groups_.y > kTeam ? kTeam : 1;
    PartsKernel::Arguments arguments;
    bind(backend, arguments.totals, partials);
    arguments.lines = static_cast<std::uint32_t>(sets_.second_count);
    arguments.parts = static_cast<std::uint32_t>(groups_.y);
    backend.launch(PartsKernel{totals, team},
                   {ceil_div(slots_ * sets_.second_count, kGroupSize / team)}, arguments);
  }

  const Loops& loops_;
  LoopSets sets_;
  Combiner combiner_;
  std::int64_t slot_stride_;
  std::int64_t slots_;
  std::int64_t busy_;
  int line_bits_ = 0;
  int key_bits_ = 0;
  Groups groups_;
};

}  // namespace

bool combine_in_windows(GpuBackend& backend, const Loops& loops, Combine combine) {
  const Division division(backend.limits(), loops, combine);
  if (!division.pays()) return false;
  division.launch(backend);
  return true;
}

}  // namespace rushlight::gpu
