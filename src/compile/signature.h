#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>

#include "rushlight/scalar.h"
#include "rushlight/tensor_options.h"

namespace rushlight::tracing {

inline std::array<std::uint64_t, 2> bits_of(const Scalar& number) {
  std::array<std::uint64_t, 2> bits = {};
  number.store(bits.data(), number.type());
  return bits;
}

/// Values laid end to end, so that two lists of them can be compared and hashed. Numbers are equal
/// only if their bits are.
class Signature {
 public:
  const std::string& bytes() const { return bytes_; }

  template <class... Values>
  void add(const Values&... values) {
    (append(values), ...);
  }

 private:
  template <class T>
    requires std::is_scalar_v<T>
  void append(T value) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a pointer stands for what it points to
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof(value));
  }
  template <class List>
    requires requires(const List& list) { list.begin(); }
  void append(const List& list) {
    append(list.size());
    for (const auto& value : list) append(value);
  }
  template <class T>
  void append(const std::optional<T>& value) {
    append(value.has_value());
    if (value) append(*value);
  }
  void append(const Scalar& number) { add(number.type(), bits_of(number)); }
  void append(Device device) { add(device.type(), device.index()); }
  void append(const TensorOptions& options) {
    add(options.dtype_opt(), options.device_opt(), options.layout_opt());
  }

  std::string bytes_;
};

}  // namespace rushlight::tracing
