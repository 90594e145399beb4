#include "cpu/instruction_set.h"

#include <algorithm>
#include <cstdlib>

#include "core/fail.h"
#include "core/fork_delay.h"

namespace rushlight::cpu {
namespace {

// These are the features that CMakeLists.txt turns on for each set. F16C comes with AVX2.
InstructionSet best_supported() {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("sse4.2")) fail<DeviceError>("this processor lacks SSE4.2");
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2")) {
    const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512bw");
    return wide ? InstructionSet::Avx512 : InstructionSet::Avx2;
  }
#endif
  return InstructionSet::Baseline;
}

InstructionSet best_allowed() {
  const char* name = std::getenv("RUSHLIGHT_CPU");
  if (name == nullptr || *name == '\0') return InstructionSet::Avx512;
  for (const auto set : {InstructionSet::Baseline, InstructionSet::Avx2, InstructionSet::Avx512}) {
    if (to_string(set) == name) return set;
  }
  fail<ValueError>("RUSHLIGHT_CPU is '{}'; expected baseline, avx2 or avx512", name);
}

}  // namespace

std::string_view to_string(InstructionSet set) {
  return set == InstructionSet::Avx512 ? "avx512"
         : set == InstructionSet::Avx2 ? "avx2"
                                       : "baseline";
}

InstructionSet instruction_set() {
  return made_once([] { return std::min(best_supported(), best_allowed()); });
}

}  // namespace rushlight::cpu
