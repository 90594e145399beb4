// The median and the mode of rows that are sorted already.

#include "core/tensors.h"
#include "gpu/kernels/indexing.h"
#include "gpu/kernels/sort.h"
#include "gpu/kernels/sort_parts.h"

namespace rushlight::gpu {
namespace {

/// Arguments: the rows, and where the element that is picked from each goes.
struct SortedRows {
  Argument<const std::byte*> elements;
  Argument<const std::uint32_t*> origins;
  Argument<std::uint32_t> rows;
  Argument<std::uint32_t> length;
  Argument<std::byte*> values;
  Argument<std::uint64_t*> indices;

  ElementPointer start_of(U32 row, ScalarType dtype) const {
    return ElementPointer(elements(), {dtype}) + row * length();
  }

  void pick(U32 row, U32 rank, ScalarType dtype) const {
    when(is_given(values), [&] {
      (ElementPointer(values(), {dtype}) + row).store((start_of(row, dtype) + rank).load());
    });
    when(is_given(indices),
         [&] { indices().store(row, join_words(origins().load(row * length() + rank), 0)); });
  }
};

struct PickMedian {
  ScalarType dtype;
  bool skips_nan;

  using Arguments = SortedRows;

  static int group_size() { return kGroupSize; }

  void trace(const Arguments& sorted) const {
    const U32 row = global_index();
    return_if(row >= sorted.rows());
    const U32 length = sorted.length();
    const U32 numbers = count_before(sorted.start_of(row, dtype), dtype, length,
                                     [](const OrderKey& key) { return !key.is_nan(); });
    sorted.pick(row, median_rank(numbers, length, skips_nan), dtype);
  }
};

/// One round of a tournament among a row's ranks. The winner is the lowest of those with the most
/// equal elements right before them, which is where the first longest run ends.
struct PickMode {
  /// Of each thread.
  static constexpr std::int64_t kEntrants = 32;

  ScalarType dtype;

  struct Arguments {
    SortedRows sorted;
    /// [rows, entrant_count]; null in the first round, which all ranks enter.
    Argument<const std::uint32_t*> entrants;
    Argument<std::uint32_t> entrant_count;
    /// [rows, winner_count], unless there is only one.
    Argument<std::uint32_t*> winners;
    Divisor winner_count;
  };

  static int group_size() { return kGroupSize; }

  void trace(const Arguments& arguments) const {
    const Divisor::Result place = arguments.winner_count.divide(global_index());
    const U32 row = place.quotient;
    return_if(row >= arguments.sorted.rows());
    const ElementPointer elements = arguments.sorted.start_of(row, dtype);

    // The first rank has no equal before it, and so beats all others that have none.
    Variable<U32> winner;
    Variable<U32> most_equals;
    loop(place.remainder, arguments.entrant_count(), arguments.winner_count(), [&](U32 number) {
      Variable<U32> rank(number);
      when(is_given(arguments.entrants),
           [&] { rank = arguments.entrants().load(row * arguments.entrant_count() + number); });
      const OrderKey key = OrderKey::load(elements + rank.get(), dtype);
      const U32 to_win = most_equals + select(rank < winner, U32(0), 1);
      const OrderKey earlier = OrderKey::load(elements + (rank - smaller(to_win, rank)), dtype);
      const OrderKey next =
          OrderKey::load(elements + smaller(rank + 1, arguments.sorted.length() - 1), dtype);
      const Condition ends_run = (rank + 1 == arguments.sorted.length()) | (key < next);
      when(ends_run & (to_win <= rank) & (earlier == key) & !key.is_nan(), [&] {
        winner = rank;
        most_equals = rank - count_before(elements, dtype, rank + 1,
                                          [&](const OrderKey& other) { return other < key; });
      });
    });
    when(
        arguments.winner_count() == 1, [&] { arguments.sorted.pick(row, winner, dtype); },
        [&] { arguments.winners().store(global_index(), winner); });
  }
};

void pick_modes(GpuBackend& backend, const SortPlan& plan, const SortedRows& sorted) {
  Tensor entrants;
  std::int64_t entrant_count = plan.length;
  do {
    const std::int64_t count = divide_up(entrant_count, PickMode::kEntrants);
    const Tensor winners = allocate_tensor({plan.rows, count}, kUInt32, backend.device());
    backend.launch(PickMode{plan.input.dtype}, {divide_up(winners.numel(), kGroupSize)},
                   {sorted, entrants.defined() ? entrants.data_ptr() : nullptr,
                    static_cast<std::uint32_t>(entrant_count), winners.data_ptr(),
                    static_cast<std::uint32_t>(count)});
    entrants = winners;
    entrant_count = count;
  } while (entrant_count > 1);
}

}  // namespace

void pick_from_sorted(GpuBackend& backend, const SortPlan& plan, const std::byte* origins) {
  const SortedRows sorted = {plan.input.data,
                             origins,
                             static_cast<std::uint32_t>(plan.rows),
                             static_cast<std::uint32_t>(plan.length),
                             plan.values,
                             plan.indices};
  if (plan.wanted == SortPlan::Wanted::Mode) {
    pick_modes(backend, plan, sorted);
  } else {
    backend.launch(PickMedian{plan.input.dtype, plan.wanted == SortPlan::Wanted::MedianOfNumbers},
                   {divide_up(plan.rows, kGroupSize)}, sorted);
  }
}

}  // namespace rushlight::gpu
