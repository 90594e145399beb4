#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "rushlight/export.h"

namespace rushlight {

/// A borrowed, read-only run of values: a parameter type that takes one value, a braced list or
/// any contiguous container. It must not outlive what it was made from.
template <class T>
class ArrayRef {
 public:
  using value_type = T;
  using iterator = const T*;
  using const_iterator = const T*;

  constexpr ArrayRef() = default;
  constexpr ArrayRef(const T* data, std::size_t size) : data_(data), size_(size) {}
  constexpr ArrayRef(const T& only) : ArrayRef(&only, 1) {}
  constexpr ArrayRef(std::initializer_list<T> list) : ArrayRef(list.begin(), list.size()) {}

  template <std::size_t kSize>
  constexpr ArrayRef(const T (&array)[kSize]) : ArrayRef(array, kSize) {}

  template <class Container>
    requires std::is_same_v<typename Container::value_type, T> &&
             requires(const Container& container) { container.data(); }
  constexpr ArrayRef(const Container& container) : ArrayRef(container.data(), container.size()) {}

  constexpr const T* data() const { return data_; }
  constexpr std::size_t size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr const T* begin() const { return data_; }
  constexpr const T* end() const { return data_ + size_; }
  constexpr const T& front() const { return data_[0]; }
  constexpr const T& back() const { return data_[size_ - 1]; }
  constexpr const T& operator[](std::size_t index) const { return data_[index]; }

  constexpr ArrayRef slice(std::size_t start, std::size_t count) const {
    return {data_ + start, count};
  }
  constexpr ArrayRef slice(std::size_t start) const { return slice(start, size_ - start); }

  std::vector<T> vec() const { return std::vector<T>(begin(), end()); }

  friend constexpr bool operator==(ArrayRef left, ArrayRef right) {
    if (left.size() != right.size()) return false;
    for (std::size_t i = 0; i < left.size(); ++i) {
      if (left[i] != right[i]) return false;
    }
    return true;
  }

 private:
  const T* data_ = nullptr;
  std::size_t size_ = 0;
};

using IntArrayRef = ArrayRef<std::int64_t>;

/// A list of integers, or none. Unlike a plain `std::optional`, it takes `1` and `{0, 2}`.
class OptionalIntArrayRef : public std::optional<IntArrayRef> {
 public:
  constexpr OptionalIntArrayRef() = default;
  constexpr OptionalIntArrayRef(std::nullopt_t /*none*/) {}
  constexpr OptionalIntArrayRef(const std::int64_t& only) : optional(IntArrayRef(only)) {}
  constexpr OptionalIntArrayRef(std::initializer_list<std::int64_t> list)
      : optional(IntArrayRef(list)) {}

  template <class Container>
    requires std::is_same_v<typename Container::value_type, std::int64_t>
  constexpr OptionalIntArrayRef(const Container& container) : optional(IntArrayRef(container)) {}
};

/// For instance "[2, 3]".
RUSHLIGHT_API std::string to_string(IntArrayRef values);
RUSHLIGHT_API std::ostream& operator<<(std::ostream& stream, IntArrayRef values);

}  // namespace rushlight
