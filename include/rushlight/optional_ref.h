#pragma once

#include <concepts>
#include <optional>

namespace rushlight {

/// A borrowed value, or none: a parameter type that takes a `T`, a `std::optional<T>`,
/// `std::nullopt` or `{}`. An undefined tensor counts as none.
template <class T>
class OptionalRef {
 public:
  constexpr OptionalRef() = default;
  constexpr OptionalRef(std::nullopt_t /*none*/) {}
  constexpr OptionalRef(const T& value) : value_(&value) {
    if constexpr (requires { value.defined(); }) {
      if (!value.defined()) value_ = nullptr;
    }
  }
  // A template, so that `T` may be incomplete where the parameter is left out.
  template <std::same_as<T> Same>
  constexpr OptionalRef(const std::optional<Same>& value)
      : OptionalRef(value ? OptionalRef(*value) : OptionalRef()) {}

  constexpr bool has_value() const { return value_ != nullptr; }
  constexpr explicit operator bool() const { return has_value(); }
  constexpr const T& operator*() const { return *value_; }
  constexpr const T* operator->() const { return value_; }

 private:
  const T* value_ = nullptr;
};

}  // namespace rushlight
