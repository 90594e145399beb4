#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <new>
#include <type_traits>

#include "rushlight/array_ref.h"

namespace rushlight {

/// A vector of plain values that touches the heap only beyond `kInline` of them.
template <class T, std::size_t kInline>
class SmallVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;

  // Not defaulted, so that value-initialisation does not clear the inline buffer.
  SmallVector() {}  // NOLINT(modernize-use-equals-default)
  SmallVector(std::size_t count, const T& value) { resize(count, value); }
  SmallVector(ArrayRef<T> values) { append(values); }
  SmallVector(std::initializer_list<T> values) { append(values); }
  SmallVector(const SmallVector& other) { append(other); }
  ~SmallVector() { free_heap(); }

  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) assign(other);
    return *this;
  }

  T* data() { return data_; }
  const T* data() const { return data_; }
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  T& operator[](std::size_t index) { return data_[index]; }
  const T& operator[](std::size_t index) const { return data_[index]; }
  T& back() { return data_[size_ - 1]; }
  const T& back() const { return data_[size_ - 1]; }

  void clear() { size_ = 0; }
  void pop_back() { --size_; }
  void push_back(T value) {
    reserve(size_ + 1);
    new (static_cast<void*>(data_ + size_++)) T(value);
  }
  /// `values` must not lie in this vector.
  void append(ArrayRef<T> values) {
    reserve(size_ + values.size());
    T* next = end();
    for (const T& value : values) new (next++) T(value);
    size_ += values.size();
  }
  void assign(ArrayRef<T> values) {
    clear();
    append(values);
  }
  void resize(std::size_t count, T value = T()) {
    reserve(count);
    for (std::size_t i = size_; i < count; ++i) new (data_ + i) T(value);
    size_ = count;
  }
  /// Makes room for `count` values, which the caller then constructs. The old ones are dropped.
  T* overwrite(std::size_t count) {
    clear();
    reserve(count);
    size_ = count;
    return data_;
  }
  void insert(std::size_t index, T value) {
    push_back(value);
    for (std::size_t i = size_ - 1; i > index; --i) data_[i] = data_[i - 1];
    data_[index] = value;
  }
  void erase(std::size_t index) {
    for (std::size_t i = index + 1; i < size_; ++i) data_[i - 1] = data_[i];
    --size_;
  }

 private:
  T* inline_data() { return reinterpret_cast<T*>(buffer_); }

  void reserve(std::size_t count) {
    if (count > capacity_) [[unlikely]] {
      grow(count);
    }
  }

  [[gnu::noinline]] void grow(std::size_t count) {
    if (count > SIZE_MAX / (2 * sizeof(T))) throw std::bad_array_new_length();
    const std::size_t capacity = 2 * count;
    T* larger = static_cast<T*>(::operator new(capacity * sizeof(T)));
    std::memcpy(static_cast<void*>(larger), static_cast<const void*>(data_), size_ * sizeof(T));
    free_heap();
    data_ = larger;
    capacity_ = capacity;
  }

  void free_heap() {
    if (capacity_ > kInline) ::operator delete(static_cast<void*>(data_));
  }

  T* data_ = inline_data();
  std::size_t size_ = 0;
  std::size_t capacity_ = kInline;
  alignas(T) std::byte buffer_[kInline * sizeof(T)];
};

/// Tensors of up to this rank keep their sizes and strides off the heap.
inline constexpr std::size_t kInlineRank = 6;

/// Sizes, strides or dimension numbers.
using DimVector = SmallVector<std::int64_t, kInlineRank>;

}  // namespace rushlight
