#pragma once

// How the scan and row kernels share lines among threads.
//
// A crew of threads works on one part of one line. A group holds a strip of neighbouring lines,
// with consecutive threads on consecutive lines, and as many such strips as it has room for. The
// sizes are arguments, so one kernel serves every shape.
//
// Threads move runs of consecutive steps. In a contiguous line the runs are counted from the
// aligned address at or before its start, so that each is one access whatever the line's length.

#include <cstdint>
#include <span>
#include <vector>

#include "core/function_ref.h"
#include "core/plans/lines.h"
#include "gpu/backend.h"
#include "gpu/kernels/elements.h"
#include "gpu/kernels/word_variables.h"

namespace rushlight::gpu {

/// How a run moves. It is part of a key, and changes no result.
enum class RunAccess : std::uint8_t {
  /// Element by element, in lines that lie side by side.
  Strided,
  /// Element by element, in contiguous lines.
  Scattered,
  /// At once, and lines consist of whole runs.
  Whole,
  /// At once, except where a line starts or ends within it.
  Ragged,
};

struct CrewArguments {
  Argument<std::uint64_t> length;
  Argument<std::uint64_t> inner;
  /// Pairs of an outer index and a part.
  Argument<std::uint32_t> slabs;
  Argument<std::uint32_t> part_length;
  Argument<std::uint32_t> width_bits;
  Argument<std::uint32_t> crew_bits;
  /// The bits of a line's offset that say how far into a run it starts.
  Argument<std::uint32_t> lead_mask;
  Divisor strips;
  Divisor parts;
};

/// The host's side.
class CrewLayout {
 public:
  /// About this many threads keep a large GPU's memory busy.
  static constexpr std::int64_t kEnoughThreads = 1 << 18;

  /// Starts with crews of one thread and whole lines. `run` is a power of two.
  CrewLayout(const Lines& lines, std::int64_t run, bool aligns_runs);

  /// Lines side by side in a group.
  std::int64_t width() const { return width_; }
  std::int64_t strips() const { return divide_up(lines_.inner, width_); }
  std::int64_t crew() const { return crew_; }
  std::int64_t parts() const { return parts_; }
  /// The most that a line touches.
  std::int64_t runs() const { return runs_; }
  /// Those that have work, before lines are cut.
  std::int64_t threads() const { return lines_.outer * lines_.inner * crew_; }

  /// Doubles the strips up to this width, while they still fit the lines well. Where a strip's edge
  /// lies within a cache line, two groups move that line, so wide strips move fewer bytes.
  void widen(std::int64_t most);
  /// Takes the next power of two, if a group of `group_size` has room for it.
  void set_crew(std::int64_t wanted, std::int64_t group_size);
  /// For whole lines: widens the strips if a group has room for more than there are outer indices.
  void fill_groups(std::int64_t group_size);
  /// Cuts lines into at most this many parts, of whole multiples of `unit` runs.
  void cut(std::int64_t parts, std::int64_t unit);

  /// Operands may be null.
  RunAccess access(ArrayRef<Elements> operands) const;

  /// Calls `launch` for as many stretches of outer indices as 32-bit counts need. It is told the
  /// first of each.
  void for_each_launch(
      std::int64_t group_size,
      FunctionRef<void(std::int64_t, const Groups&, const CrewArguments&)> launch) const;

 private:
  Lines lines_;
  std::int64_t run_;
  bool aligns_runs_;
  std::int64_t runs_;
  std::int64_t width_;
  std::int64_t crew_ = 1;
  std::int64_t parts_ = 1;
  std::int64_t part_runs_;
};

/// The address of an operand's elements for an outer index, or null if it has none.
inline std::byte* at_outer(const Elements& operand, const Lines& lines, std::int64_t outer) {
  if (operand.data == nullptr) return nullptr;
  return operand.data + outer * lines.length * lines.inner * element_size(operand.dtype);
}

/// A thread's side. Steps are counted from the start of the part's first run.
class Crew {
 public:
  Crew(const CrewArguments& arguments, int group_size, int run, RunAccess access);

  U32 size() const { return 1 << arguments_.crew_bits(); }
  U32 member() const { return member_; }
  /// The index within the group of the member this many places further on.
  U32 thread_at(U32 distance) const {
    return thread_index() + (distance << arguments_.width_bits());
  }
  U32 part() const { return part_; }
  /// Whether there is a line for this crew.
  Condition is_busy() const { return is_busy_; }
  /// The place of one of this line's parts in an array of [outer, parts, inner].
  U64 slot(U32 part) const;
  /// That of the line in an array of [outer, inner].
  U64 line() const;

  U64 position(U32 step) const { return first_position_ + cast<std::uint64_t>(step); }
  /// Whether the line has element `i` of the run that starts at `first`.
  Condition holds(U32 first, int i) const;

  /// Elements that the line does not have come with any bits.
  std::vector<Words> load(const ElementPointer& tensor, U32 first) const;
  void store(const ElementPointer& tensor, U32 first, std::span<const Words> elements) const;
  /// The same for the runs of several turns, in each of which all members take one.
  std::vector<Words> load_turns(const ElementPointer& tensor, U32 first, int turns) const;
  void store_turns(const ElementPointer& tensor, U32 first, std::span<const Words> elements) const;

  /// The offset of a step's element, or of the tensor's first where there is none.
  U64 offset(U32 first, int i) const;

  /// Gives every member the totals of all members' numbers. The whole group must take part.
  template <class V>
  std::vector<V> reduce(std::span<const V> own, V (*combine)(V, V)) const;

 private:
  U64 unchecked_offset(U32 step) const;
  Condition has_step(U32 step) const { return step - lead_ < count_; }
  std::vector<Words> load_spaced(const ElementPointer& tensor, U32 first, U32 spacing,
                                 int count) const;
  void store_spaced(const ElementPointer& tensor, U32 first, U32 spacing,
                    std::span<const Words> elements) const;

  const CrewArguments& arguments_;
  int group_size_;
  int run_;
  RunAccess access_;
  U64 inner_;
  U32 member_;
  U32 outer_;
  U32 part_;
  U64 column_;
  Condition is_busy_;
  U64 first_position_;
  U64 first_offset_;
  /// The line has `count_` of the part's steps, from `lead_` on.
  U32 lead_;
  U32 count_;
};

/// Shared memory in which each thread of a group can leave some words for the others.
class Exchange {
 public:
  Exchange(int group_size, int words)
      : group_size_(group_size), words_(words), memory_(group_size * words) {}

  void put(const Words& words) const;
  Words get(U32 thread) const;

 private:
  int group_size_;
  int words_;
  SharedWords memory_;
};

/// Each round, the lower half of those that remain take in the upper half, whose places are then
/// not written again, so one barrier a round is enough.
template <class V>
std::vector<V> Crew::reduce(std::span<const V> own, V (*combine)(V, V)) const {
  const Exchange exchange(group_size_, static_cast<int>(own.size()) * kWordsIn<V>);
  WordVariables totals(to_words(own));
  exchange.put(totals.get());
  barrier();
  loop(arguments_.crew_bits(), [&](U32 round) {
    const U32 half = size() >> (round + 1);
    when(member() < half, [&] {
      std::vector<V> values = all_from_words<V>(totals.get());
      const std::vector<V> others = all_from_words<V>(exchange.get(thread_at(half)));
      std::ranges::transform(values, others, values.begin(), combine);
      totals.set(to_words<V>(values));
      exchange.put(totals.get());
    });
    barrier();
  });
  return all_from_words<V>(exchange.get(thread_at(-member())));
}

/// Entry `index` of an array whose entries have this many words.
Words load_entry(Pointer<const std::uint32_t> array, U64 index, int words);
void store_entry(Pointer<std::uint32_t> array, U64 index, const Words& words);

}  // namespace rushlight::gpu
