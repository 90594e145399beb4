#include "gpu/kernels/window_kernels.h"

#include <array>
#include <vector>

#include "core/dtypes.h"
#include "gpu/kernels/word_variables.h"

namespace rushlight::gpu {
namespace {

constexpr int kWordBits = 32;
constexpr int kMaskWords = kGroupSize / kWordBits;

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
  static U32 first_in(U32 mask, U32 word) { return leading_zeros(mask) + word * kWordBits; }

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

class WindowTracer {
 public:
  WindowTracer(const WindowKernel& kernel, const WindowKernel::Arguments& arguments)
      : kernel_(kernel),
        combiner_(kernel.totals.combiner),
        arguments_(arguments),
        space_(kernel.totals.layout, arguments.totals.indexed),
        words_(words_in(combiner_.compute)),
        window_(words_ << kernel.key_bits),
        staged_{SharedWords(words_ * kGroupSize), SharedWords(words_ * kGroupSize)},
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
    loop(begin, end, steps_per_tile() * WindowKernel::kTilesPerLoad,
         [&](U32 first) { take_tiles(first, end); });
    barrier();
    when(has_line_, [&] { flush(); });
  }

 private:
  using Peers = std::array<U32, kMaskWords>;

  U32 steps_per_tile() const { return kGroupSize >> line_bits_; }

  void take_tiles(U32 first, U32 end) const {
    const auto step = [&](int tile) {
      return first + steps_per_tile() * tile + (thread_index() >> line_bits_);
    };
    std::vector<Pick> picks;
    std::vector<Words> values;
    for (int tile = 0; tile < WindowKernel::kTilesPerLoad; ++tile) {
      const Coordinates place = space_.place(smaller(step(tile), end - 1), line_);
      picks.push_back(space_.pick(place));
      values.push_back(
          combiner_.widen(kernel_.totals.layout.values, space_.load_values(place, 1)[0]));
    }
    for (int tile = 0; tile < WindowKernel::kTilesPerLoad; ++tile) {
      const U32 slot = low_word(picks[tile].offset) - first_slot_;
      const Condition counts =
          has_line_ & (step(tile) < end) & picks[tile].is_valid & (slot < slots_);
      take(counts, slot << line_bits_ | lane_, values[tile], staged_[tile % 2]);
    }
    for (const Pick& pick : picks) space_.report(pick);
  }

  /// The first of the peers in each word combines those, and then the first of all combines the
  /// words.
  void take(Condition counts, U32 key, const Words& value, const SharedWords& staged) const {
    if (combiner_.combine == Combine::Sum && combiner_.compute == kInt) {
      when(counts, [&] { window_.add_atomically(key, value[0]); });
      return;
    }
    when(counts, [&] {
      finder_.mark(key);
      staged.store(thread_index() * words_, value);
    });
    barrier();
    Peers peers;
    for (int word = 0; word < kMaskWords; ++word) {
      peers[word] = select(counts, finder_.peers(select(counts, key, 0), word), 0);
    }
    WordVariables total(value);
    combine_own_word(peers, total, staged);
    barrier();
    when(counts, [&] {
      finder_.unmark(key);
      combine_words(peers, key, total, staged);
    });
    team_barrier(kWordBits);
  }

  void combine_own_word(const Peers& peers, WordVariables& total, const SharedWords& staged) const {
    U32 own = 0;
    for (int word = 0; word < kMaskWords; ++word) {
      own = select(PeerFinder::own_word() == word, peers[word], own);
    }
    const U32 others = own & ~PeerFinder::bit_of(thread_index());
    when((others != 0) & (others < PeerFinder::bit_of(thread_index())), [&] {
      Variable<U32> rest(others);
      loop_while([&] { return rest.get() != 0; },
                 [&] {
                   const U32 peer = PeerFinder::first_in(rest, PeerFinder::own_word());
                   total.set(combiner_(total.get(), staged.load(peer * words_, words_)));
                   rest = rest ^ PeerFinder::bit_of(peer);
                 });
      staged.store(thread_index() * words_, total.get());
    });
  }

  void combine_words(const Peers& peers, U32 key, WordVariables& total,
                     const SharedWords& staged) const {
    U32 first = 0;
    for (int word = kMaskWords - 1; word >= 0; --word) {
      first = select(peers[word] != 0, PeerFinder::first_in(peers[word], word), first);
    }
    when(first == thread_index(), [&] {
      for (int word = 1; word < kMaskWords; ++word) {
        when((peers[word] != 0) & (PeerFinder::own_word() < word), [&] {
          const U32 peer = PeerFinder::first_in(peers[word], word);
          total.set(combiner_(total.get(), staged.load(peer * words_, words_)));
        });
      }
      window_.store(key * words_, combiner_(window_.load(key * words_, words_), total.get()));
    });
  }

  void flush() const {
    const WindowTotals& totals = kernel_.totals;
    const int batch = kernel_.has_parts ? 1 : 8;
    loop(thread_index() >> line_bits_, slots_, steps_per_tile() * batch, [&](U32 first) {
      if (!kernel_.has_parts) return update_table(first, batch);
      totals.partial(arguments_.totals, group_index(1), first_slot_ + first, line_)
          .store(total_of(first));
    });
  }

  /// An untouched slot reads the line's first element, which keeps branches from between the loads.
  void update_table(U32 first, int batch) const {
    const WindowTotals& totals = kernel_.totals;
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
  /// Each thread's value. Tiles take turns, so that one may be written while the last is still
  /// read.
  std::array<SharedWords, 2> staged_;
  PeerFinder finder_;
  U32 line_bits_;
  U32 lane_;
  U32 line_;
  Condition has_line_;
  U32 first_slot_;
  U32 slots_;
};

}  // namespace

ElementPointer WindowTotals::partial(const Arguments& arguments, U32 part, U32 slot,
                                     U32 line) const {
  const U32 lines = arguments.indexed.second_count();
  return ElementPointer(arguments.partials(), {combiner.compute}) +
         (cast<std::uint64_t>(part) * cast<std::uint64_t>(arguments.slots() * lines) +
          cast<std::uint64_t>(slot * lines + line));
}

ElementPointer WindowTotals::element(const Arguments& arguments, U32 slot, U32 line) const {
  const IndexedSpace space(layout, arguments.indexed);
  return space.table() + (space.table_offset(space.place(0, line)) +
                          cast<std::uint64_t>(slot) * arguments.slot_stride());
}

Condition WindowTotals::is_touched(const Words& total) const {
  const Words untouched = combiner.identity();
  Condition differs = false;
  for (std::size_t i = 0; i < total.size(); ++i) differs = differs | (total[i] != untouched[i]);
  return differs;
}

Words WindowTotals::updated(const Words& element, const Words& total) const {
  const Combiner last = {combiner.combine, compute_dtype(layout.table)};
  return last.narrow(layout.table,
                     last(last.widen(layout.table, element), last.widen(combiner.compute, total)));
}

void WindowKernel::trace(const Arguments& arguments) const {
  WindowTracer(*this, arguments).trace();
}

void PartsKernel::trace(const Arguments& arguments) const {
  constexpr int kLoads = 4;
  const Combiner& combiner = totals.combiner;
  // Two identities must give the same bits again, which a device's sum of zeros may not.
  const auto joined = [&](const Words& total, const Words& other, Condition counts) {
    return select_words(counts & totals.is_touched(other), combiner(total, other), total);
  };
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

}  // namespace rushlight::gpu
