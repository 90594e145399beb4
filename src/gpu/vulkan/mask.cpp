#include "gpu/vulkan/mask.h"

#include <algorithm>
#include <charconv>
#include <string>

#include "core/fail.h"

namespace rushlight::gpu::vulkan {
namespace {

struct Feature {
  std::string_view name;
  bool Mask::* member;
};

constexpr Feature kFeatures[] = {
    {"int64", &Mask::int64},
    {"narrow_storage", &Mask::narrow_storage},
    {"float64", &Mask::float64},
    {"subgroup_shuffle", &Mask::subgroup_shuffle},
    {"host_import", &Mask::host_import},
};

struct Ceiling {
  std::string_view name;
  std::uint64_t Mask::* member;
  /// What every device has, by the table "Required Limits" of Vulkan's specification.
  std::uint64_t required;
  /// What the library cannot do without.
  std::uint64_t lowest;
};

constexpr Ceiling kCeilings[] = {
    {"max_group_size", &Mask::max_group_size, 128, 128},
    {"max_shared_bytes", &Mask::max_shared_bytes, 16384, 16384},
    {"max_argument_bytes", &Mask::max_argument_bytes, 128, 128},
    {"max_groups", &Mask::max_groups, 65535, 1},
    {"max_allocations", &Mask::max_allocations, 4096, 32},
    {"max_buffer_bytes", &Mask::max_buffer_bytes, 1 << 30, 1 << 25},
};

[[noreturn]] void refuse(std::string_view item) {
  std::string known;
  for (const Feature& feature : kFeatures) known += text("{}, ", feature.name);
  for (const Ceiling& ceiling : kCeilings) known += text("{}=N, ", ceiling.name);
  fail<ValueError>(
      "RUSHLIGHT_VULKAN_MASK names '{}'; expected any of {}and minimum_limits, with commas between "
      "them",
      item, known);
}

std::uint64_t parse_number(const Ceiling& ceiling, std::string_view digits) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc() || end != digits.data() + digits.size() || number < ceiling.lowest) {
    fail<ValueError>("RUSHLIGHT_VULKAN_MASK sets {} to '{}'; expected an integer of at least {}",
                     ceiling.name, digits, ceiling.lowest);
  }
  return number;
}

void apply(std::string_view item, Mask& mask) {
  if (item == "minimum_limits") {
    for (const Ceiling& ceiling : kCeilings) mask.*ceiling.member = ceiling.required;
  } else if (const std::size_t sign = item.find('='); sign != std::string_view::npos) {
    const auto* ceiling = std::ranges::find(kCeilings, item.substr(0, sign), &Ceiling::name);
    if (ceiling == std::end(kCeilings)) refuse(item);
    mask.*ceiling->member = parse_number(*ceiling, item.substr(sign + 1));
  } else {
    const auto* feature = std::ranges::find(kFeatures, item, &Feature::name);
    if (feature == std::end(kFeatures)) refuse(item);
    mask.*feature->member = false;
  }
}

}  // namespace

Mask Mask::parse(std::string_view list) {
  Mask mask;
  while (!list.empty()) {
    const std::string_view item = list.substr(0, list.find(','));
    list.remove_prefix(std::min(list.size(), item.size() + 1));
    apply(item, mask);
  }
  return mask;
}

}  // namespace rushlight::gpu::vulkan
