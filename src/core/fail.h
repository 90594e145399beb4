#pragma once

// Throwing errors. A message says what was given and what is wanted; the name of the running
// operator is put in front of it here.

// fmt's full header costs a second per file, and only its declarations are needed.
#if __has_include(<fmt/base.h>)
#include <fmt/base.h>
#else
#include <fmt/core.h>
#endif

#include <string>
#include <type_traits>

#include "rushlight/array_ref.h"
#include "rushlight/device.h"
#include "rushlight/dtype.h"
#include "rushlight/error.h"
#include "rushlight/scalar.h"
#include "rushlight/tensor_options.h"

namespace rushlight {

std::string format_text(fmt::string_view format, fmt::format_args arguments);
std::string format_error(fmt::string_view format, fmt::format_args arguments);

/// `fmt::format` without its header.
template <class... Args>
std::string text(fmt::format_string<const Args&...> format, const Args&... arguments) {
  return format_text(format, fmt::make_format_args(arguments...));
}

/// Throws an `Exception` with the message "<operator>: <text>".
template <class Exception = Error, class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(fmt::format_string<const Args&...> format,
                                                 const Args&... arguments) {
  throw Exception(format_error(format, fmt::make_format_args(arguments...)));
}

/// Formats a value through its `to_string`.
template <class T>
struct ToStringFormatter {
  constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  auto format(const T& value, fmt::format_context& context) const {
    return fmt::format_to(context.out(), "{}", to_string(value));
  }
};

template <class T, std::size_t kInline>
class SmallVector;

}  // namespace rushlight

template <>
struct fmt::formatter<rushlight::ScalarType> : rushlight::ToStringFormatter<rushlight::ScalarType> {
};
template <>
struct fmt::formatter<rushlight::DeviceType> : rushlight::ToStringFormatter<rushlight::DeviceType> {
};
template <>
struct fmt::formatter<rushlight::Device> : rushlight::ToStringFormatter<rushlight::Device> {};
template <>
struct fmt::formatter<rushlight::Layout> : rushlight::ToStringFormatter<rushlight::Layout> {};
template <>
struct fmt::formatter<rushlight::Scalar> : rushlight::ToStringFormatter<rushlight::Scalar> {};
template <>
struct fmt::formatter<rushlight::IntArrayRef>
    : rushlight::ToStringFormatter<rushlight::IntArrayRef> {};
template <std::size_t kInline>
struct fmt::formatter<rushlight::SmallVector<std::int64_t, kInline>>
    : rushlight::ToStringFormatter<rushlight::IntArrayRef> {};
