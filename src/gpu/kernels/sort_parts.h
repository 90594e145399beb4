#pragma once

// How the kernels of sort_kernels.h read and write. An item is an element's words, followed by one
// for its position or origin if that is needed.

#include <utility>
#include <vector>

#include "gpu/kernels/sort_kernels.h"

namespace rushlight::gpu {

/// The slots in which neighbouring threads have neighbouring items.
inline std::vector<U32> striped_slots(TileShape shape) {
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

  /// Appends them, for a stretch within one row that begins at `position` there.
  std::vector<Words> with_origins(std::vector<Words> items, const std::vector<U32>& slots,
                                  U32 position) const {
    std::vector<U32> positions = slots;
    for (U32& each : positions) each = each + position;
    const std::vector<U32> found = origins(slots, positions);
    for (std::size_t i = 0; i < items.size(); ++i) items[i].push_back(found[i]);
    return items;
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

/// The rank that a plan's `Median` or `MedianOfNumbers` stands for, in a row with so many numbers.
inline U32 median_rank(U32 numbers, U32 length, bool skips_nan) {
  const U32 middle = (select(numbers == 0, length, numbers) - 1) / 2;
  return skips_nan ? middle : select(numbers < length, numbers, middle);
}

}  // namespace rushlight::gpu
