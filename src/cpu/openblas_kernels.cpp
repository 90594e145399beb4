// An OpenBLAS that is older than the processor takes it for a Pentium 4, and is then five times
// slower than it could be; Debian 12's does so on most processors made since 2023, and takes some
// others with AVX-512 for a Haswell. It is told better while the library loads, before any thread
// of ours can be inside it.

#include "cpu/openblas_kernels.h"

#include <cstdlib>
#include <string_view>

#pragma GCC visibility push(default)
extern "C" {
// Null with any other BLAS, and with an OpenBLAS that was built for one processor.
[[gnu::weak]] char* openblas_get_corename();
[[gnu::weak]] void gotoblas_dynamic_quit();
[[gnu::weak]] void gotoblas_dynamic_init();
}
#pragma GCC visibility pop

namespace rushlight::cpu {

#ifdef __x86_64__

namespace {

/// OpenBLAS's name for the oldest processor with this one's vector instructions, or null.
const char* fitting_core() {
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return nullptr;
  const bool wide = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
                    __builtin_cpu_supports("avx512dq");
  return wide ? "SkylakeX" : "Haswell";
}

bool is_older(std::string_view chosen, std::string_view fitting) {
  return chosen == "Prescott" ||
         (fitting == "SkylakeX" && (chosen == "Haswell" || chosen == "Zen"));
}

}  // namespace

void correct_openblas_kernels() {
  constexpr const char* kSetting = "OPENBLAS_CORETYPE";
  const bool can_choose = openblas_get_corename != nullptr && gotoblas_dynamic_quit != nullptr &&
                          gotoblas_dynamic_init != nullptr;
  if (!can_choose || std::getenv(kSetting) != nullptr) return;
  const char* core = fitting_core();
  if (core == nullptr || !is_older(openblas_get_corename(), core)) return;
  // The environment is the only way in which it takes advice.
  setenv(kSetting, core, 0);
  gotoblas_dynamic_quit();
  gotoblas_dynamic_init();
  unsetenv(kSetting);
}

#else

void correct_openblas_kernels() {}

#endif

}  // namespace rushlight::cpu
