#pragma once

// Every file in cpu/simd is compiled once for each instruction set, with `RUSHLIGHT_SET` naming a
// namespace for it, and one of the results is chosen at run time. To add an entry point:
//
//   RUSHLIGHT_FOR_EACH_SET(float total(const float* data, std::int64_t count));  // in a header
//
//   namespace rushlight::cpu::RUSHLIGHT_SET {                                    // in cpu/simd
//   float total(const float* data, std::int64_t count) { ... }
//   }
//
//   RUSHLIGHT_CHOSEN(total)(data, count);                                        // to call it
//
// The linker keeps one copy of an inline function for the whole library, and that may be the one
// with AVX in it. So code in cpu/simd takes plain pointers and numbers, and leaves tensors,
// containers, errors and threads to its caller. A test looks for such copies.

#include <cstdint>
#include <string_view>

namespace rushlight::cpu {

/// The baseline is SSE4.2 on x86 and NEON on Arm.
enum class InstructionSet : std::uint8_t { Baseline, Avx2, Avx512 };

std::string_view to_string(InstructionSet set);

/// The best set that this processor has, but none above the one that the environment variable
/// RUSHLIGHT_CPU names. It never changes.
InstructionSet instruction_set();

template <class Function>
Function choose(Function for_baseline, Function for_avx2, Function for_avx512) {
  const InstructionSet set = instruction_set();
  if (set == InstructionSet::Avx512) return for_avx512;
  return set == InstructionSet::Avx2 ? for_avx2 : for_baseline;
}

}  // namespace rushlight::cpu

// clang-format off
#ifdef __x86_64__
#define RUSHLIGHT_FOR_EACH_SET(...)   \
  namespace baseline { __VA_ARGS__; } \
  namespace avx2 { __VA_ARGS__; }     \
  namespace avx512 { __VA_ARGS__; }   \
  static_assert(true)
#define RUSHLIGHT_CHOSEN(...) \
  ::rushlight::cpu::choose(&baseline::__VA_ARGS__, &avx2::__VA_ARGS__, &avx512::__VA_ARGS__)
#else
#define RUSHLIGHT_FOR_EACH_SET(...)   \
  namespace baseline { __VA_ARGS__; } \
  static_assert(true)
#define RUSHLIGHT_CHOSEN(...) (&baseline::__VA_ARGS__)
#endif
// clang-format on
