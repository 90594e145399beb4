#pragma once

// Global and shared memory.
//
// Both take single elements and runs. A run's length is a power of two, and it moves in accesses of
// up to `kVectorBytes`: its address must be a multiple of that or of its size, whichever is
// smaller.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include "gpu/builder/value.h"
#include "gpu/builder/words.h"

namespace rushlight::gpu {

inline constexpr int kVectorBytes = 16;

/// A count of elements, from any integer.
class Offset {
 public:
  template <std::integral T>
  Offset(T count) : count_(static_cast<std::uint64_t>(count)) {}
  template <std::integral T>
  Offset(Value<T> count) : count_(cast<std::uint64_t>(count)) {}

  U64 times(std::size_t element_bytes) const { return count_ * element_bytes; }

 private:
  U64 count_;
};

/// A run of `count` elements of any size. One of under four bytes has a word to itself.
Words load_words(U64 address, int element_bytes, int count);
void store_words(U64 address, int element_bytes, std::span<const U32> words);
/// Adds to a word that any thread may be adding to, and gives what it held before.
U32 fetch_add(U64 address, U32 amount);

/// An address in global memory. See `Traced` for the types that `T` may be.
template <class T>
class Pointer {
 public:
  using V = Traced<T>;

  explicit Pointer(U64 address) : address_(address) {}
  operator Pointer<const T>() const { return Pointer<const T>(address_); }
  U64 address() const { return address_; }

  /// A constant that is added last, as in `(p + i).load(4)`, costs no instruction.
  Pointer operator+(Offset offset) const { return Pointer(address_ + offset.times(sizeof(T))); }

  V load(Offset offset = 0) const { return load_run(offset, 1)[0]; }
  std::vector<V> load_run(Offset offset, int count) const {
    return all_from_words<V>(load_words((*this + offset).address_, sizeof(T), count));
  }

  void store(Offset offset, const V& value) const { store_run(offset, {&value, 1}); }
  void store_run(Offset offset, std::span<const V> values) const {
    static_assert(!std::is_const_v<T>);
    store_words((*this + offset).address_, sizeof(T), to_words(values));
  }

 private:
  U64 address_;
};

/// Shared memory without a type. `load` and `store` move runs of words.
class SharedWords {
 public:
  explicit SharedWords(int size);

  Words load(U32 index, int count) const;
  void store(U32 index, std::span<const U32> words) const;
  void add_atomically(U32 index, U32 amount) const;

  /// How the builder's operations name the array and a place in it.
  std::size_t number() const { return number_; }
  static ir::Operands position(U32 index);

 private:
  std::size_t number_;
};

/// An array that the threads of a group share, holding anything at first. `V` is a `Value` or a
/// `Complex`. Making one reserves its memory for the whole kernel; copies refer to the same array.
template <class V>
class Shared {
 public:
  explicit Shared(int size) : words_(size * kWordsIn<V>) {}

  V load(U32 index) const { return load_run(index, 1)[0]; }
  std::vector<V> load_run(U32 index, int count) const {
    return all_from_words<V>(words_.load(index * kWordsIn<V>, count * kWordsIn<V>));
  }

  void store(U32 index, const V& value) const { store_run(index, {&value, 1}); }
  void store_run(U32 index, std::span<const V> values) const {
    words_.store(index * kWordsIn<V>, to_words(values));
  }

  /// Any threads may add to one element between the same two barriers.
  void add_atomically(U32 index, U32 amount) const {
    static_assert(std::is_same_v<V, U32>);
    words_.add_atomically(index, amount);
  }

 private:
  SharedWords words_;
};

/// One element of a table that becomes part of the kernel.
Words lookup_words(std::span<const std::byte> table, int element_bytes, U32 index);

template <class T>
template <class Index>
Value<T> Value<T>::lookup(const T* table, std::size_t size, const Index& index) {
  const auto bytes = std::as_bytes(std::span(table, size));
  return from_words<Value>(lookup_words(bytes, sizeof(T), cast<std::uint32_t>(index)));
}

}  // namespace rushlight::gpu
