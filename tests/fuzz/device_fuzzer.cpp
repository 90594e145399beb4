#include <optional>
#include <string>

#include "fuzzing.h"
#include "rushlight/device.h"

/// The grammar, said another way.
bool is_well_formed(std::string_view text) {
  for (const std::string type : {"cpu", "cuda", "vulkan", "meta"}) {
    if (text == type) return true;
    if (!text.starts_with(type + ':') || text.size() > 12) continue;
    const std::string digits(text.substr(type.size() + 1));
    const long index = std::strtol(digits.c_str(), nullptr, 10);
    if (index >= 0 && index <= 32767 && digits == std::to_string(index)) return true;
  }
  return false;
}

void fuzz(std::string_view input) {
  std::optional<rl::Device> device;
  succeeds<rl::DeviceError>([&] { device.emplace(input); });
  require(device.has_value() == is_well_formed(input), "just the well-formed names to pass");
  if (device) require(device->str() == input, "the same name back");
}
