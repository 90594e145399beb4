#include <algorithm>
#include <array>

#include "core/tensors.h"
#include "cpu/convert.h"
#include "cpu/order_keys.h"
#include "cpu/sort.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

using Answer = SearchPlan::Answer;

constexpr std::int64_t kGrain = 1024;
/// Searches that advance together, so that their loads overlap.
constexpr int kAbreast = 8;
/// Making all keys of the sorted rows pays if there is a value for every so many.
constexpr std::int64_t kKeysPerSearch = 64;

/// How many keys of the row come before each of `kCount` keys, or with `kOrEqual` not after.
template <int kCount, bool kOrEqual, class Row, class Key>
void count_before(const Row& row, std::int64_t length, const Key* keys, std::int64_t* counts) {
  std::array<std::int64_t, kCount> passed = {};
  const auto advance = [&](std::int64_t step) {
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) {
      const Key probe = row[passed[i] + step - 1];
      passed[i] += step & -std::int64_t{kOrEqual ? probe <= keys[i] : probe < keys[i]};
    }
  };
  for (; length > 1; length -= length / 2) advance(length / 2);
  advance(1);
  std::ranges::copy(passed, counts);
}

template <class Key>
class Searcher {
 public:
  explicit Searcher(const SearchPlan& plan)
      : plan_(plan),
        sorted_(plan.sorted),
        values_(plan.values),
        store_(find_converter(kLong, plan.output.dtype)) {
    if (plan.length / kKeysPerSearch > plan.count) return;
    workspace_ = allocate_tensor({plan.rows * plan.length}, dtype_of<Key>, kCPU);
    sorted_keys_ = static_cast<Key*>(workspace_.data_ptr());
    parallel_for(workspace_.numel(), kKeysPerSearch * kGrain,
                 [&](std::int64_t begin, std::int64_t end) {
                   sorted_.read(sorted_keys_ + begin, begin, end - begin);
                 });
  }

  /// The values from `first` to before `end`, counted through all rows.
  void search(std::int64_t first, std::int64_t end) const {
    Key keys[kBlock] = {};
    std::int64_t answers[kBlock];
    while (first < end) {
      const std::int64_t row = first / plan_.count;
      const std::int64_t count = std::min({kBlock, end - first, (row + 1) * plan_.count - first});
      values_.read(keys, first, count);
      if (sorted_keys_ != nullptr) {
        answer<kAbreast>(sorted_keys_ + row * plan_.length, keys, answers, count);
      } else {
        answer<1>(sorted_.from(row * plan_.length), keys, answers, count);
      }
      store_(plan_.output.data + first * element_size(plan_.output.dtype), answers, count);
      first += count;
    }
  }

 private:
  static constexpr std::int64_t kBlock = KeyReader<Key>::kBlock;

  /// Both arrays have room for `count` rounded up to a multiple of `kCount`.
  template <int kCount, class Row>
  void answer(const Row& row, const Key* keys, std::int64_t* answers, std::int64_t count) const {
    const std::int64_t length = plan_.length;
    const auto find = plan_.answer == Answer::Left ? count_before<kCount, false, Row, Key>
                                                   : count_before<kCount, true, Row, Key>;
    for (std::int64_t i = 0; i < count; i += kCount) find(row, length, keys + i, answers + i);

    if (plan_.answer == Answer::Bin) {
      const Key lowest = row[0];
      const Key highest = row[length - 1];
      for (std::int64_t i = 0; i < count; ++i) {
        const bool inside = (lowest <= keys[i]) & (keys[i] <= highest);
        answers[i] = (inside ? std::clamp<std::int64_t>(answers[i], 1, length - 1) : length) - 1;
      }
    } else if (plan_.answer == Answer::Present || plan_.answer == Answer::Absent) {
      for (std::int64_t i = 0; i < count; ++i) {
        const bool equal = row[std::max<std::int64_t>(answers[i] - 1, 0)] == keys[i];
        answers[i] = (equal & !values_.is_nan(keys[i])) == (plan_.answer == Answer::Present);
      }
    }
  }

  const SearchPlan& plan_;
  KeyReader<Key> sorted_;
  KeyReader<Key> values_;
  Converter store_;
  Tensor workspace_;
  /// Null if the keys are made as they are probed.
  Key* sorted_keys_ = nullptr;
};

template <class Key>
void search_as(const SearchPlan& plan) {
  const Searcher<Key> searcher(plan);
  parallel_for(plan.rows * plan.count, kGrain,
               [&](std::int64_t begin, std::int64_t end) { searcher.search(begin, end); });
}

}  // namespace

void search(const SearchPlan& plan) {
  if (element_size(plan.values.dtype) <= 4) {
    search_as<std::uint32_t>(plan);
  } else {
    search_as<std::uint64_t>(plan);
  }
}

}  // namespace rushlight::cpu
