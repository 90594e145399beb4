#pragma once

#include <cstdint>

namespace rushlight::cpu {

/// `Key` is uint32_t or uint64_t.
template <class Key>
struct SortItem {
  Key key;
  Key position;
};

/// The ranks from `begin` to before `end`. They may reach beyond those that there are.
struct RankRange {
  std::int64_t begin;
  std::int64_t end;
};

/// Puts the items of the wanted ranks in their places, by key, with equal keys in their present
/// order. The other places hold anything afterwards, as does `spare`, which is as long as `items`.
template <class Key>
void radix_sort(SortItem<Key>* items, SortItem<Key>* spare, std::int64_t count, RankRange wanted);

}  // namespace rushlight::cpu
