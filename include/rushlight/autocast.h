#pragma once

// Mixed precision: while autocast is on for a type of device, products and convolutions there cast
// their floating-point arguments to a half type, and operators that need range or digits to
// float32. Float64 is left alone. All of these settings belong to the calling thread.

#include <optional>

#include "rushlight/device.h"
#include "rushlight/dtype.h"
#include "rushlight/export.h"

namespace rushlight {
namespace autocast {

RUSHLIGHT_API bool is_autocast_enabled(DeviceType device_type);
RUSHLIGHT_API void set_autocast_enabled(DeviceType device_type, bool enabled);

/// At first bfloat16 on the CPU and float16 on a GPU.
RUSHLIGHT_API ScalarType get_autocast_dtype(DeviceType device_type);
RUSHLIGHT_API void set_autocast_dtype(DeviceType device_type, ScalarType dtype);

/// While the nesting is above zero, the copy of a leaf that requires grad serves until the leaf is
/// written. The first two return the new nesting.
RUSHLIGHT_API int increment_nesting();
RUSHLIGHT_API int decrement_nesting();
RUSHLIGHT_API bool is_autocast_cache_enabled();
RUSHLIGHT_API void set_autocast_cache_enabled(bool enabled);
RUSHLIGHT_API void clear_cache();

}  // namespace autocast

/// Turns autocast on or off for its lifetime: `AutocastGuard guard(kCUDA, kBFloat16);`.
class RUSHLIGHT_API AutocastGuard {
 public:
  explicit AutocastGuard(DeviceType device_type, std::optional<ScalarType> dtype = std::nullopt,
                         bool enabled = true);
  AutocastGuard(const AutocastGuard&) = delete;
  AutocastGuard& operator=(const AutocastGuard&) = delete;
  ~AutocastGuard();

 private:
  DeviceType device_type_;
  ScalarType previous_dtype_;
  bool was_enabled_;
};

}  // namespace rushlight
