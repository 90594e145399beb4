#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include "core/plans/elements.h"
#include "cpu/key_loops.h"

namespace rushlight::cpu {

/// Reads contiguous elements as the keys of math/order.h. `Key` is uint64_t, or uint32_t if that
/// holds an element.
template <class Key>
class KeyReader {
 public:
  /// A good number of keys to read at once.
  static constexpr std::int64_t kBlock = 256;

  explicit KeyReader(const Elements& elements, bool descending = false)
      : encode_(key_loops<Key>().encode[static_cast<int>(elements.dtype)]),
        data_(elements.data),
        dtype_(elements.dtype),
        flip_(descending ? ~Key{0} : 0) {}

  void read(Key* keys, std::int64_t first, std::int64_t count) const {
    encode_(keys, data_ + first * element_size(dtype_), count, flip_);
  }
  Key operator[](std::int64_t position) const {
    Key key;
    read(&key, position, 1);
    return key;
  }
  /// The reader whose first element is that at `position`.
  KeyReader from(std::int64_t position) const {
    KeyReader rest = *this;
    rest.data_ += position * element_size(dtype_);
    return rest;
  }

  bool is_nan(Key key) const {
    return is_floating_point(dtype_) && (key ^ flip_) == std::numeric_limits<Key>::max();
  }

 private:
  typename KeyLoops<Key>::Encode encode_;
  const std::byte* data_;
  ScalarType dtype_;
  Key flip_;
};

}  // namespace rushlight::cpu
