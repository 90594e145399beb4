#include "cpu/sort.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "core/tensors.h"
#include "cpu/order_keys.h"
#include "cpu/radix_sort.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

using Wanted = SortPlan::Wanted;

constexpr std::int64_t kGrain = 4096;
/// For the passes over one row that only move its elements.
constexpr std::int64_t kCopyGrain = 65536;

/// A short row is spared even the call.
template <class Body>
void in_stretches(std::int64_t count, const Body& body) {
  if (count <= kCopyGrain) return body(0, count);
  parallel_for(count, kCopyGrain, body);
}

/// Sorts rows one after another, in a workspace of its own.
template <class Key>
class RowSorter {
 public:
  explicit RowSorter(const SortPlan& plan)
      : plan_(plan),
        keys_(plan.input, plan.descending),
        capacity_(capacity_for(plan)),
        workspace_(allocate_tensor({4 * capacity_}, dtype_of<Key>, kCPU)),
        items_(static_cast<Item*>(workspace_.data_ptr())) {}

  void sort(std::int64_t row) {
    const Keys keys = keys_.from(row * plan_.length);
    const std::int64_t count = capacity_ < plan_.length ? load_leaders(keys) : load_all(keys);
    std::int64_t first = plan_.first;
    if (plan_.wanted == Wanted::Mode) {
      order(count, {0, count});
      first = mode_rank();
    } else {
      if (plan_.wanted != Wanted::Ranks) first = median_rank();
      order(count, {first, first + plan_.count});
    }
    in_stretches(plan_.count, [&](std::int64_t begin, std::int64_t end) {
      store(row, items_ + first + begin, row * plan_.count + begin, end - begin);
    });
  }

 private:
  using Item = SortItem<Key>;
  using Keys = KeyReader<Key>;

  /// Less than a row if only its first few ranks are wanted.
  static std::int64_t capacity_for(const SortPlan& plan) {
    const std::int64_t room = 2 * (plan.first + plan.count) + kKeyRun;
    return plan.wanted == Wanted::Ranks && room <= plan.length / 4 ? room : plan.length;
  }

  void order(std::int64_t count, RankRange wanted) {
    radix_sort(items_, items_ + capacity_, count, wanted);
  }

  std::int64_t load_all(const Keys& keys) {
    in_stretches(plan_.length,
                 [&](std::int64_t begin, std::int64_t end) { load(keys, begin, end); });
    return plan_.length;
  }

  void load(const Keys& keys, std::int64_t begin, std::int64_t end) {
    Key block[Keys::kBlock];
    for (std::int64_t first = begin; first < end; first += Keys::kBlock) {
      const std::int64_t size = std::min(Keys::kBlock, end - first);
      keys.read(block, first, size);
      for (std::int64_t i = 0; i < size; ++i) {
        items_[first + i] = {block[i], static_cast<Key>(first + i)};
      }
    }
  }

  /// Loads a few items among which are all up to the last wanted rank, and returns their count.
  /// Whenever the workspace fills it keeps the best, and later elements must beat the worst of
  /// them.
  std::int64_t load_leaders(const Keys& keys) {
    const std::int64_t needed = plan_.first + plan_.count;
    std::int64_t count = 0;
    Key bar = 0;
    const auto keep_best = [&] {
      order(capacity_, {0, needed});
      count = needed;
      bar = items_[needed - 1].key;
    };
    load(keys, 0, capacity_);
    keep_best();

    const auto find_less = key_loops<Key>().find_less;
    Key block[Keys::kBlock + kKeyRun];
    // Nothing beats a bar of zero, and zeros after a block end the search for any other.
    for (std::int64_t first = capacity_; first < plan_.length && bar > 0; first += Keys::kBlock) {
      const std::int64_t size = std::min(Keys::kBlock, plan_.length - first);
      keys.read(block, first, size);
      std::fill_n(block + size, kKeyRun, 0);
      for (std::int64_t i = 0; bar > 0 && (i = find_less(block, i, bar)) < size; ++i) {
        items_[count++] = {block[i], static_cast<Key>(first + i)};
        if (count == capacity_) keep_best();
      }
    }
    return count;
  }

  std::int64_t median_rank() const {
    const std::int64_t numbers = std::count_if(
        items_, items_ + plan_.length, [&](const Item& item) { return !keys_.is_nan(item.key); });
    if (plan_.wanted == Wanted::Median && numbers < plan_.length) return numbers;
    return ((numbers == 0 ? plan_.length : numbers) - 1) / 2;
  }

  std::int64_t mode_rank() const {
    std::int64_t rank = 0;
    std::int64_t longest = 1;
    for (std::int64_t i = 1; i < plan_.length && !keys_.is_nan(items_[i].key); ++i) {
      if (items_[i].key != items_[i - longest].key) continue;
      rank = i;
      ++longest;
    }
    return rank;
  }

  /// Writes `count` results, from the output's element `place` on.
  void store(std::int64_t row, const Item* items, std::int64_t place, std::int64_t count) const {
    if (plan_.indices != nullptr) {
      std::transform(items, items + count, reinterpret_cast<std::int64_t*>(plan_.indices) + place,
                     [](const Item& item) { return static_cast<std::int64_t>(item.position); });
    }
    if (plan_.values == nullptr) return;
    const std::int64_t size = element_size(plan_.input.dtype);
    const auto gather = size <= 2 ? (size == 1 ? gather_values<1> : gather_values<2>)
                                  : (size == 4 ? gather_values<4> : gather_values<8>);
    gather(plan_.values + place * size, plan_.input.data + row * plan_.length * size, items, count);
  }

  /// A key has lost the sign of a zero and the bits of a NaN, so values come from the input.
  template <int kSize>
  static void gather_values(std::byte* values, const std::byte* row, const Item* items,
                            std::int64_t count) {
    for (std::int64_t i = 0; i < count; ++i) {
      std::memcpy(values + i * kSize, row + std::size_t{items[i].position} * kSize, kSize);
    }
  }

  const SortPlan& plan_;
  Keys keys_;
  std::int64_t capacity_;
  /// The items, and as many spare ones.
  Tensor workspace_;
  Item* items_;
};

template <class Key>
void sort_rows(const SortPlan& plan) {
  // The threads share each of a few long rows.
  const bool by_rows = plan.length < 8 * kCopyGrain || plan.rows >= thread_count();
  parallel_for(plan.rows, by_rows ? kGrain / plan.length : plan.rows,
               [&](std::int64_t begin, std::int64_t end) {
                 RowSorter<Key> sorter(plan);
                 for (std::int64_t row = begin; row < end; ++row) sorter.sort(row);
               });
}

}  // namespace

void sort(const SortPlan& plan) {
  if (element_size(plan.input.dtype) <= 4 &&
      plan.length <= std::numeric_limits<std::uint32_t>::max()) {
    sort_rows<std::uint32_t>(plan);
  } else {
    sort_rows<std::uint64_t>(plan);
  }
}

}  // namespace rushlight::cpu
