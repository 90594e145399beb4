#include "gpu/kernels/sort_kernels.h"

#include <vector>

namespace rushlight::gpu {
namespace {

// An item is an element's words, followed by one for its position or origin if that is needed.

template <class T>
Condition is_given(const Argument<T*>& pointer) {
  return pointer().address() != 0;
}

/// The slots in which neighbouring threads have neighbouring items.
std::vector<U32> striped_slots(TileShape shape) {
  std::vector<U32> slots(shape.items);
  for (int i = 0; i < shape.items; ++i) slots[i] = thread_index() + i * shape.threads;
  return slots;
}

/// Consecutive elements of a source, at least one.
class Stretch {
 public:
  Stretch(const SortSource& source, TileShape shape, U32 start, U32 size)
      : source_(source), shape_(shape), start_(start), size_(size) {}

  /// The tile of this group, in a grid of tiles and rows.
  static Stretch of_group(const SortSource& source, TileShape shape) {
    const U32 position = group_index(0) * shape.size();
    return {source, shape, group_index(1) * source.length() + position,
            smaller(source.length() - position, shape.size())};
  }

  Condition has(U32 slot) const { return slot < size_; }
  U32 size() const { return size_; }

  /// A slot beyond the end gets the last element.
  std::vector<Words> load(const std::vector<U32>& slots) const {
    const ElementPointer elements(source_.elements(), {shape_.dtype});
    std::vector<Words> items(slots.size());
    for (std::size_t i = 0; i < slots.size(); ++i) items[i] = (elements + place(slots[i])).load();
    return items;
  }

  /// The origins of the elements in these slots, given their positions in their rows.
  std::vector<U32> origins(const std::vector<U32>& slots, const std::vector<U32>& positions) const {
    std::vector<Variable<U32>> found(positions.begin(), positions.end());
    when(is_given(source_.origins), [&] {
      for (std::size_t i = 0; i < slots.size(); ++i) {
        found[i] = source_.origins().load(place(slots[i]));
      }
    });
    return {found.begin(), found.end()};
  }

  /// Slots beyond the end have the highest digit in every pass, so they stay where they are.
  U32 or_last(U32 slot, U32 digit) const { return select(has(slot), digit, shape_.threads - 1); }

 private:
  U32 place(U32 slot) const { return start_ + smaller(slot, size_ - 1); }

  const SortSource& source_;
  TileShape shape_;
  U32 start_;
  U32 size_;
};

/// Writes items to a target, with one test for each address that may be null.
class Writer {
 public:
  Writer(const SortTarget& target, ScalarType dtype) : target_(target), dtype_(dtype) {}

  void add(Condition exists, U32 row, U32 rank, Words item) {
    const U32 column = rank - target_.first();
    entries_.push_back(
        {exists & (column < target_.count()), row * target_.count() + column, std::move(item)});
  }

  void write() const {
    const ElementPointer elements(target_.elements().address(), {dtype_});
    for_each(is_given(target_.elements), [&](U32 place, const Words& item) {
      (elements + place).store({item.begin(), item.begin() + words_in(dtype_)});
    });
    if (std::ssize(entries_[0].item) == words_in(dtype_)) return;
    for_each(is_given(target_.origins),
             [&](U32 place, const Words& item) { target_.origins().store(place, item.back()); });
    for_each(is_given(target_.indices), [&](U32 place, const Words& item) {
      target_.indices().store(place, join_words(item.back(), 0));
    });
  }

 private:
  struct Entry {
    Condition wanted;
    U32 place;
    Words item;
  };

  void for_each(Condition given, FunctionRef<void(U32, const Words&)> store) const {
    when(given, [&] {
      for (const Entry& entry : entries_) {
        when(entry.wanted, [&] { store(entry.place, entry.item); });
      }
    });
  }

  const SortTarget& target_;
  ScalarType dtype_;
  std::vector<Entry> entries_;
};

/// Items that a loop can change.
class ItemVariables {
 public:
  explicit ItemVariables(const std::vector<Words>& items) {
    for (const Words& item : items) items_.emplace_back(item.begin(), item.end());
  }

  std::vector<Words> get() const {
    std::vector<Words> items;
    for (const auto& item : items_) items.emplace_back(item.begin(), item.end());
    return items;
  }
  void set(const std::vector<Words>& items) {
    for (std::size_t i = 0; i < items.size(); ++i) std::ranges::copy(items[i], items_[i].begin());
  }

 private:
  std::vector<std::vector<Variable<U32>>> items_;
};

Condition has_bit(U32 bits, int number) { return (bits & (1U << number)) != 0; }

/// Adds the digits whose bits are set in `counted` to a counter for each value, and gives each
/// thread the count of the value that equals its index.
U32 count_digits(const std::vector<U32>& digits, U32 counted, int threads) {
  const Shared<U32> counts(threads);
  counts.store(thread_index(), 0);
  barrier();
  for (int i = 0; i < std::ssize(digits); ++i) {
    when(has_bit(counted, i), [&] { counts.add_atomically(digits[i], 1); });
  }
  barrier();
  return counts.load(thread_index());
}

/// A bit for each of the slots that the tile has.
U32 occupied(const Stretch& tile, const std::vector<U32>& slots) {
  U32 bits = 0;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    bits = bits | select(tile.has(slots[i]), U32(1U << i), 0);
  }
  return bits;
}

/// Narrows down, from the highest digit, which of a tile's items are among its first few. Each
/// thread has a bit for each of its items in the masks.
class Selection {
 public:
  Selection(TileShape shape, U32 candidates, U32 count)
      : shape_(shape), undecided_(candidates), missing_(count) {}

  /// Returns whether all that are still undecided are needed.
  Condition decide_by(const std::vector<U32>& digits) {
    const U32 count = count_digits(digits, undecided_, shape_.threads);
    const U32 before = sum_over_group(count, shape_.threads).before;
    const Shared<U32> verdict(4);
    when((before < missing_) & (missing_ <= before + count),
         [&] { verdict.store_run(0, Words{thread_index(), missing_ - before, count, 0}); });
    barrier();
    const Words words = verdict.load_run(0, 4);
    const U32 last_digit = words[0];
    missing_ = words[1];

    U32 below = 0;
    U32 equal = 0;
    for (std::size_t i = 0; i < digits.size(); ++i) {
      below = below | select(digits[i] < last_digit, U32(1U << i), 0);
      equal = equal | select(digits[i] == last_digit, U32(1U << i), 0);
    }
    chosen_ = chosen_ | (undecided_ & below);
    undecided_ = undecided_ & equal;
    return missing_ == words[2];
  }

  /// Calls `visit` with each item's number, whether it is kept, and how many kept ones precede it.
  /// Among the undecided, which are equal, the first are kept.
  void finish(FunctionRef<void(int, Condition, U32)> visit) const {
    const U32 both = count_ones(chosen_) << 16 | count_ones(undecided_);
    const U32 before = sum_over_group(both, shape_.threads).before;
    U32 chosen = before >> 16;
    U32 ties = before & 0xFFFF;
    for (int i = 0; i < shape_.items; ++i) {
      const Condition kept = has_bit(chosen_, i) | (has_bit(undecided_, i) & (ties < missing_));
      visit(i, kept, chosen + smaller(ties, missing_));
      chosen = chosen + ((chosen_ >> i) & 1);
      ties = ties + ((undecided_ >> i) & 1);
    }
  }

 private:
  TileShape shape_;
  Variable<U32> chosen_;
  Variable<U32> undecided_;
  Variable<U32> missing_;
};

std::vector<U32> digits_of(const std::vector<Words>& items, TileShape shape, U32 pass, U32 flip) {
  std::vector<U32> digits(items.size());
  for (std::size_t i = 0; i < items.size(); ++i) digits[i] = shape.digit(items[i], pass, flip);
  return digits;
}

/// Gives each item of the tile of `Stretch::of_group` its origin.
void append_origins(std::vector<Words>& items, const Stretch& tile, TileShape shape,
                    const std::vector<U32>& slots) {
  std::vector<U32> positions = slots;
  for (U32& position : positions) position = position + group_index(0) * shape.size();
  const std::vector<U32> origins = tile.origins(slots, positions);
  for (std::size_t i = 0; i < items.size(); ++i) items[i].push_back(origins[i]);
}

/// For the digit that equals this thread's index: the rank in the row of the tile's first item
/// that has it.
U32 first_rank_of_digit(const CountDigits::Arguments& counted, int threads) {
  const Pointer<const std::uint32_t> sums =
      counted.counts() + (group_index(1) * counted.tiles() * threads + thread_index());
  const U32 in_earlier_tiles = sums.load((larger(group_index(0), 1) - 1) * threads);
  const U32 in_row = sums.load((counted.tiles() - 1) * threads);
  return sum_over_group(in_row, threads).before + select(group_index(0) > 0, in_earlier_tiles, 0);
}

}  // namespace

void SortTiles::trace(const Arguments& arguments) const {
  const U32 first_row = group_index() * arguments.rows_per_tile();
  const U32 rows = smaller(arguments.rows() - first_row, arguments.rows_per_tile());
  const Stretch tile(arguments.source, shape, first_row * arguments.length(),
                     rows * arguments.length());
  const RadixTile radix(shape);
  const std::vector<U32> slots = radix.slots();
  std::vector<Words> loaded = tile.load(slots);
  for (int i = 0; i < shape.items; ++i) loaded[i].push_back(slots[i]);

  ItemVariables current(loaded);
  loop(arguments.key_passes() + select(rows > 1, U32(1), 0), [&](U32 pass) {
    const std::vector<Words> items = current.get();
    const U32 key_pass = smaller(pass, arguments.key_passes() - 1);
    std::vector<U32> digits = digits_of(items, shape, key_pass, arguments.source.flip());
    for (int i = 0; i < shape.items; ++i) {
      const U32 row = arguments.length.divide(items[i].back()).quotient;
      digits[i] = tile.or_last(slots[i], select(pass == key_pass, digits[i], row));
    }
    current.set(radix.exchange(items, radix.rank(digits).places, slots));
  });

  std::vector<Words> items = current.get();
  std::vector<U32> first_slots(shape.items);
  std::vector<U32> positions(shape.items);
  for (int i = 0; i < shape.items; ++i) {
    first_slots[i] = items[i].back();
    positions[i] = arguments.length.divide(first_slots[i]).remainder;
  }
  const std::vector<U32> origins = tile.origins(first_slots, positions);
  Writer writer(arguments.target, shape.dtype);
  for (int i = 0; i < shape.items; ++i) {
    const auto [row, rank] = arguments.length.divide(slots[i]);
    items[i].back() = origins[i];
    writer.add(tile.has(slots[i]), first_row + row, rank, items[i]);
  }
  writer.write();
}

void SelectInTiles::trace(const Arguments& arguments) const {
  const Stretch tile = Stretch::of_group(arguments.source, shape);
  std::vector<U32> slots(shape.items);
  for (int i = 0; i < shape.items; ++i) slots[i] = thread_index() * shape.items + i;
  std::vector<Words> items = tile.load(slots);

  Selection selection(shape, occupied(tile, slots), smaller(arguments.kept(), tile.size()));
  Variable<U32> passes_left(arguments.key_passes());
  loop_while([&] { return passes_left > 0; },
             [&] {
               const U32 pass = passes_left - 1;
               const Condition done =
                   selection.decide_by(digits_of(items, shape, pass, arguments.source.flip()));
               passes_left = select(done, U32(0), pass);
             });

  append_origins(items, tile, shape, slots);
  Writer writer(arguments.target, shape.dtype);
  selection.finish([&](int i, Condition kept, U32 before) {
    writer.add(kept, group_index(1), group_index(0) * arguments.kept() + before, items[i]);
  });
  writer.write();
}

void CountDigits::trace(const Arguments& arguments) const {
  const Stretch tile = Stretch::of_group(arguments.source, shape);
  const std::vector<U32> slots = striped_slots(shape);
  const std::vector<U32> digits =
      digits_of(tile.load(slots), shape, arguments.pass(), arguments.source.flip());
  const U32 number = group_index(1) * arguments.tiles() + group_index(0);
  arguments.counts().store(number * shape.threads + thread_index(),
                           count_digits(digits, occupied(tile, slots), shape.threads));
}

void ScatterByDigit::trace(const Arguments& arguments) const {
  const CountDigits::Arguments& counted = arguments.counted;
  const Stretch tile = Stretch::of_group(counted.source, shape);
  const RadixTile radix(shape);
  const std::vector<U32> slots = radix.slots();
  std::vector<Words> items = tile.load(slots);
  if (moves_origins != 0) append_origins(items, tile, shape, slots);
  const U32 first_rank = first_rank_of_digit(counted, shape.threads);

  std::vector<U32> digits = digits_of(items, shape, counted.pass(), counted.source.flip());
  for (int i = 0; i < shape.items; ++i) digits[i] = tile.or_last(slots[i], digits[i]);
  const RadixTile::Ranking ranking = radix.rank(digits);
  const Shared<U32> place_to_rank(shape.threads);
  place_to_rank.store(thread_index(), first_rank - ranking.digit_start);

  // Once the tile is in order, neighbouring threads write neighbouring addresses.
  const std::vector<U32> places = striped_slots(shape);
  items = radix.exchange(items, ranking.places, places);
  digits = digits_of(items, shape, counted.pass(), counted.source.flip());
  Writer writer(arguments.target, shape.dtype);
  for (int i = 0; i < shape.items; ++i) {
    const U32 rank = places[i] + place_to_rank.load(digits[i]);
    writer.add(tile.has(places[i]), group_index(1), rank, items[i]);
  }
  writer.write();
}

}  // namespace rushlight::gpu
