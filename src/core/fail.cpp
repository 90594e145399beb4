#include "core/fail.h"

#include <fmt/format.h>

#include "core/escaping.h"
#include "core/modes.h"
#include "rushlight/binding.h"

#if defined(__clang__) && FMT_VERSION < 100000
// Since version 18, Clang mangles this name otherwise than the GCC that built the system's fmt.
template void fmt::detail::vformat_to<char>(buffer<char>&, string_view, format_args, locale_ref);
#endif

namespace rushlight {

std::string format_text(fmt::string_view format, fmt::format_args arguments) {
  return fmt::vformat(format, arguments);
}

std::string format_error(fmt::string_view format, fmt::format_args arguments) {
  return detail::ErrorContext::label(fmt::vformat(format, arguments));
}

std::string detail::ErrorContext::label(const std::string& message) {
  const char* name = thread_modes.running_operator;
  return printable(name == nullptr ? message : name + (": " + message), "\n\t");
}

detail::ErrorContext::ErrorContext(const char* name) noexcept
    : outermost_(thread_modes.running_operator == nullptr) {
  if (outermost_) thread_modes.running_operator = name;
}

detail::ErrorContext::~ErrorContext() {
  if (outermost_) thread_modes.running_operator = nullptr;
}

}  // namespace rushlight
