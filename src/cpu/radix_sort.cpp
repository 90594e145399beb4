// A run is split by the highest digit in which its keys differ, and only the buckets that hold a
// wanted rank are looked at again, so the same code selects. A run that fits the cache and differs
// in few digits is finished from the lowest digit up.

#include "cpu/radix_sort.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "core/small_vector.h"
#include "cpu/key_loops.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

/// Up to here, comparing all pairs beats clearing and summing counters.
template <class Key>
constexpr std::int64_t kShortRun = 512 / sizeof(Key);
constexpr std::int64_t kCachedRun = std::int64_t{1} << 18;
constexpr std::int64_t kItemsPerThread = std::int64_t{1} << 16;
constexpr int kWideDigit = 11;
constexpr int kMostPassesFromBelow = 4;

using Counters = SmallVector<std::int64_t, 256>;

/// Some bits of a key's distance from the least.
template <class Key>
struct Digit {
  Key least;
  int shift;
  int bits;

  std::int64_t values() const { return std::int64_t{1} << bits; }
  Key of(Key key) const { return ((key - least) >> shift) & static_cast<Key>(values() - 1); }
};

// Where a processor lets no load pass a store whose address is unknown, as many do in virtual
// machines, these loops are twice as fast with a batch's loads ahead of its stores.
constexpr int kBatch = 8;

template <class Key>
void count_digits(const SortItem<Key>* items, const SortItem<Key>* end, Digit<Key> digit,
                  std::int64_t* counters) {
  for (; end - items >= kBatch; items += kBatch) {
    Key digits[kBatch];
#pragma GCC unroll 8
    for (int i = 0; i < kBatch; ++i) digits[i] = digit.of(items[i].key);
#pragma GCC unroll 8
    for (const Key value : digits) ++counters[value];
  }
  for (; items != end; ++items) ++counters[digit.of(items->key)];
}

template <class Key>
void scatter(const SortItem<Key>* items, const SortItem<Key>* end, Digit<Key> digit,
             std::int64_t* places, SortItem<Key>* destination) {
  for (; end - items >= kBatch; items += kBatch) {
    std::int64_t found[kBatch];
#pragma GCC unroll 8
    for (int i = 0; i < kBatch; ++i) found[i] = digit.of(items[i].key);
#pragma GCC unroll 8
    for (std::int64_t& value : found) value = places[value]++;
#pragma GCC unroll 8
    for (int i = 0; i < kBatch; ++i) destination[found[i]] = items[i];
  }
  for (; items != end; ++items) destination[places[digit.of(items->key)]++] = *items;
}

template <class Key>
void scatter_some(const SortItem<Key>* items, const SortItem<Key>* end, Digit<Key> digit, Key low,
                  Key high, std::int64_t* places, SortItem<Key>* destination) {
  for (; items != end; ++items) {
    const Key value = digit.of(items->key);
    if (value - low <= high - low) destination[places[value]++] = *items;
  }
}

/// Items to be sorted, and as much room beside them.
template <class Key>
class Run {
 public:
  using Item = SortItem<Key>;

  /// `result` is `items` or `spare`.
  Run(Item* items, Item* spare, Item* result, std::int64_t count)
      : items_(items),
        spare_(spare),
        result_(result),
        count_(count),
        parts_(count <= kCachedRun
                   ? 1
                   : std::min<std::int64_t>(thread_count(), count / kItemsPerThread)) {}

  void sort(RankRange wanted) {
    if (count_ <= kShortRun<Key>) {
      if (count_ > 1) sort_by_comparing();
    } else if (const auto [least, greatest] = key_range(); least != greatest) {
      const auto bits = static_cast<int>(std::bit_width(greatest - least));
      const auto count_bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count_)));
      const int widest = std::min(count_bits, kWideDigit);
      const int passes = (bits + widest - 1) / widest;
      const bool wants_most = 2 * (std::min(wanted.end, count_) - wanted.begin) > count_;
      if (!wants_most || (passes > 1 && (passes > kMostPassesFromBelow || count_ > kCachedRun))) {
        const int width = std::min({count_bits - 2, kWideDigit, bits});
        split({least, bits - width, width}, wanted, wants_most);
        return;
      }
      const int width = (bits + passes - 1) / passes;
      for (int pass = 0; pass < passes; ++pass) {
        const Digit<Key> digit = {least, pass * width, width};
        Counters places = find_places(digit);
        distribute(digit, places);
      }
    }
    if (items_ == result_) return;
    for_each_part([&](std::int64_t, const Item* begin, const Item* end) {
      std::copy(begin, end, result_ + (begin - items_));
    });
  }

 private:
  template <class Body>
  void for_each_part(const Body& body) const {
    if (parts_ == 1) return body(0, items_, items_ + count_);
    parallel_for(parts_, 1, [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t part = first; part < last; ++part) {
        body(part, items_ + count_ * part / parts_, items_ + count_ * (part + 1) / parts_);
      }
    });
  }

  void sort_by_comparing() {
    Key keys[kShortRun<Key>];
    Key less[kShortRun<Key>];
    std::uint8_t ties[kShortRun<Key>] = {};
    std::memset(keys + (count_ - 1) / kKeyRun * kKeyRun, 0, kKeyRun * sizeof(Key));
    const std::int64_t count = count_;
    const Item* items = items_;
    Item* sorted = spare_;
    for (std::int64_t i = 0; i < count; ++i) keys[i] = items[i].key;
    key_loops<Key>().count_less(less, keys, count);
    for (std::int64_t i = 0; i < count; ++i) less[i] += ties[less[i]]++;
    for (std::int64_t i = 0; i < count; ++i) sorted[less[i]] = items[i];
    std::swap(items_, spare_);
  }

  std::pair<Key, Key> key_range() const {
    SmallVector<Key, 2> ends(2 * parts_, 0);
    for_each_part([&](std::int64_t part, const Item* begin, const Item* end) {
      Key least = begin->key;
      Key greatest = least;
      for (const Item* item = begin; item != end; ++item) {
        least = std::min(least, item->key);
        greatest = std::max(greatest, item->key);
      }
      ends[2 * part] = least;
      ends[2 * part + 1] = greatest;
    });
    return {std::ranges::min(ends), std::ranges::max(ends)};
  }

  /// For each part and value of the digit, where a counting sort puts the first such item.
  Counters find_places(Digit<Key> digit) const {
    const std::int64_t values = digit.values();
    const std::int64_t parts = parts_;
    Counters counters(parts * values, 0);
    for_each_part([&](std::int64_t part, const Item* begin, const Item* end) {
      count_digits(begin, end, digit, &counters[part * values]);
    });
    std::int64_t total = 0;
    for (std::int64_t value = 0; value < values; ++value) {
      for (std::int64_t i = value, end = parts * values; i < end; i += values) {
        total += std::exchange(counters[i], total);
      }
    }
    return counters;
  }

  /// Moves the items to the spare room, and the two change roles.
  void distribute(Digit<Key> digit, Counters& places) {
    for_each_part([&](std::int64_t part, const Item* begin, const Item* end) {
      scatter(begin, end, digit, &places[part * digit.values()], spare_);
    });
    std::swap(items_, spare_);
  }

  /// The same for only those items whose digits are from `low` to `high`.
  void distribute_some(Digit<Key> digit, Counters& places, Key low, Key high) {
    for_each_part([&](std::int64_t part, const Item* begin, const Item* end) {
      scatter_some(begin, end, digit, low, high, &places[part * digit.values()], spare_);
    });
    std::swap(items_, spare_);
  }

  void split(Digit<Key> digit, RankRange wanted, bool wants_most) {
    Counters places = find_places(digit);
    Counters bounds(ArrayRef<std::int64_t>(places).slice(0, digit.values()));
    bounds.push_back(count_);
    const auto bucket_of = [&](std::int64_t rank) {
      return static_cast<Key>(std::ranges::upper_bound(bounds, rank) - bounds.begin() - 1);
    };
    const std::int64_t end = std::min(wanted.end, count_);
    if (wants_most) {
      distribute(digit, places);
    } else {
      distribute_some(digit, places, bucket_of(wanted.begin), bucket_of(end - 1));
    }

    // Sorts the buckets of an accepted size whose first wanted rank is from `from` to before `to`.
    const auto sort_buckets = [&](std::int64_t from, std::int64_t to, auto accepts) {
      for (Key bucket = bucket_of(from); bounds[bucket] < to; ++bucket) {
        const std::int64_t start = bounds[bucket];
        const std::int64_t size = bounds[bucket + 1] - start;
        const std::int64_t first = std::max(start, wanted.begin);
        if (size == 0 || first < from || !accepts(size)) continue;
        Run(items_ + start, spare_ + start, result_ + start, size)
            .sort({first - start, end - start});
      }
    };
    // A bucket that would hold up the other threads is shared by all of them.
    const std::int64_t large = parts_ == 1 ? 0 : std::max(kCachedRun, count_ / parts_);
    sort_buckets(wanted.begin, end, [&](std::int64_t size) { return size > large; });
    if (parts_ == 1) return;
    parallel_for(end - wanted.begin, kItemsPerThread, [&](std::int64_t from, std::int64_t to) {
      sort_buckets(wanted.begin + from, wanted.begin + to,
                   [&](std::int64_t size) { return size <= large; });
    });
  }

  Item* items_;
  Item* spare_;
  Item* result_;
  std::int64_t count_;
  /// Each thread counts and moves the items of one part.
  std::int64_t parts_;
};

}  // namespace

template <class Key>
void radix_sort(SortItem<Key>* items, SortItem<Key>* spare, std::int64_t count, RankRange wanted) {
  Run<Key>(items, spare, items, count).sort(wanted);
}

template void radix_sort(SortItem<std::uint32_t>*, SortItem<std::uint32_t>*, std::int64_t,
                         RankRange);
template void radix_sort(SortItem<std::uint64_t>*, SortItem<std::uint64_t>*, std::int64_t,
                         RankRange);

}  // namespace rushlight::cpu
