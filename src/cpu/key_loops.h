#pragma once

// The vector loops of sorting and searching. A key is a uint32_t or a uint64_t.

#include <cstddef>
#include <cstdint>

#include "core/fork_delay.h"
#include "cpu/instruction_set.h"
#include "rushlight/dtype.h"

namespace rushlight::cpu {

/// The loops that compare keys take whole runs of this many, so their arrays need room for that.
inline constexpr int kKeyRun = 16;

template <class Key>
struct KeyLoops {
  /// Makes the keys of math/order.h, with the bits of `flip` inverted.
  using Encode = void (*)(Key* keys, const std::byte* elements, std::int64_t count, Key flip);

  /// By dtype; null for those that have no order or do not fit a key.
  Encode encode[kDTypeCount];
  /// For each key, how many of them are less.
  void (*count_less)(Key* counts, const Key* keys, std::int64_t count);
  /// The first key from `position` on that is less than `bar`. There must be one.
  std::int64_t (*find_less)(const Key* keys, std::int64_t position, Key bar);
};

RUSHLIGHT_FOR_EACH_SET(template <class Key> const KeyLoops<Key>& make_key_loops());

template <class Key>
const KeyLoops<Key>& key_loops() {
  return *made_once([] { return &RUSHLIGHT_CHOSEN(make_key_loops<Key>)(); });
}

}  // namespace rushlight::cpu
