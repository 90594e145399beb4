#include "rushlight/device.h"

#include <charconv>
#include <limits>
#include <ostream>

#include "core/escaping.h"
#include "core/fail.h"

namespace rushlight {
namespace {

constexpr std::string_view kTypeNames[kDeviceTypeCount] = {"cpu", "cuda", "vulkan", "meta"};

[[noreturn]] void refuse(std::string_view text) {
  fail<DeviceError>(
      "the device string is {}; expected cpu, cuda, vulkan or meta, alone or with an index as in "
      "\"cuda:0\"",
      quote(text));
}

Device parse(std::string_view text) {
  const std::size_t colon = text.find(':');
  for (int i = 0; i < kDeviceTypeCount; ++i) {
    if (text.substr(0, colon) != kTypeNames[i]) continue;
    const auto type = static_cast<DeviceType>(i);
    if (colon == std::string_view::npos) return type;

    const std::string_view digits = text.substr(colon + 1);
    std::uint32_t index = 0;
    const auto [stop, error] = std::from_chars(digits.begin(), digits.end(), index);
    if (error != std::errc() || stop != digits.end() || (digits.size() > 1 && digits[0] == '0'))
      break;
    return {type, index};
  }
  refuse(text);
}

}  // namespace

Device::Device(DeviceType type, std::int64_t index)
    : type_(type), index_(static_cast<std::int16_t>(index)) {
  if (index < -1 || index != index_) {
    fail<DeviceError>("the device index is {}; expected 0 to {}", index,
                      std::numeric_limits<std::int16_t>::max());
  }
}

Device::Device(std::string_view text) : Device(parse(text)) {}

std::string Device::str() const {
  return has_index() ? text("{}:{}", type_, index_) : text("{}", type_);
}

std::string_view to_string(DeviceType type) { return kTypeNames[static_cast<int>(type)]; }

std::ostream& operator<<(std::ostream& stream, Device device) { return stream << device.str(); }

}  // namespace rushlight
