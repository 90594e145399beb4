#pragma once

#include <cstddef>

#if defined(__SANITIZE_ADDRESS__)
#define RUSHLIGHT_ADDRESS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define RUSHLIGHT_ADDRESS_SANITIZER
#endif
#endif

#ifdef RUSHLIGHT_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

/// AddressSanitizer knows only the bounds of what `malloc` gives. Code that cuts such memory into
/// parts, or keeps it for reuse, tells it here what may be touched.
namespace rushlight::sanitizer {

#ifdef RUSHLIGHT_ADDRESS_SANITIZER
inline constexpr bool kChecksAddresses = true;
inline void forbid(const void* start, std::size_t bytes) {
  ASAN_POISON_MEMORY_REGION(start, bytes);
}
inline void allow(const void* start, std::size_t bytes) {
  ASAN_UNPOISON_MEMORY_REGION(start, bytes);
}
#else
inline constexpr bool kChecksAddresses = false;
inline void forbid(const void* /*start*/, std::size_t /*bytes*/) {}
inline void allow(const void* /*start*/, std::size_t /*bytes*/) {}
#endif

}  // namespace rushlight::sanitizer
