#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>

#include "rushlight/export.h"

namespace rushlight {

/// `Meta` tensors have shapes and dtypes but no data.
enum class DeviceType : std::uint8_t { CPU, CUDA, Vulkan, Meta };
inline constexpr int kDeviceTypeCount = 4;

inline constexpr DeviceType kCPU = DeviceType::CPU;
inline constexpr DeviceType kCUDA = DeviceType::CUDA;
inline constexpr DeviceType kVulkan = DeviceType::Vulkan;
inline constexpr DeviceType kMeta = DeviceType::Meta;

/// Where a tensor lives. A GPU without an index means the calling thread's current one.
class RUSHLIGHT_API Device {
 public:
  constexpr Device(DeviceType type) : type_(type) {}
  /// An index of -1 is no index.
  Device(DeviceType type, std::int64_t index);
  /// Parses "cpu", "cuda", "vulkan:1" and the like.
  Device(std::string_view text);
  Device(const char* text) : Device(std::string_view(text)) {}
  Device(const std::string& text) : Device(std::string_view(text)) {}

  constexpr DeviceType type() const { return type_; }
  constexpr int index() const { return index_; }
  constexpr bool has_index() const { return index_ >= 0; }
  constexpr bool is_cpu() const { return type_ == kCPU; }
  constexpr bool is_cuda() const { return type_ == kCUDA; }
  constexpr bool is_vulkan() const { return type_ == kVulkan; }
  constexpr bool is_meta() const { return type_ == kMeta; }
  std::string str() const;

  friend constexpr bool operator==(Device, Device) = default;

 private:
  DeviceType type_;
  std::int16_t index_ = -1;
};

/// For instance "cuda".
RUSHLIGHT_API std::string_view to_string(DeviceType type);
inline std::string to_string(Device device) { return device.str(); }
RUSHLIGHT_API std::ostream& operator<<(std::ostream& stream, Device device);

}  // namespace rushlight
