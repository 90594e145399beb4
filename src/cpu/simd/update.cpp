// The pass waits for memory, so one loop with predictable branches serves all rules.

#include "cpu/update.h"

#include "cpu/simd/vector.h"
#include "math/update.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

template <class T>
void update_vectors(update::Form form, const double* numbers, std::byte* const* arrays,
                    std::int64_t count) {
  using Updater = math::Updater<Vector<T>>;
  static_assert(kUpdateLanes % kLanes<T> == 0);
  typename Updater::Factors factors;
  for (int i = 0; i < update::kFactors; ++i) factors[i] = static_cast<T>(numbers[i]);
  const Updater updater(form, factors);
  T* starts[update::kArrays];
  for (int i = 0; i < update::kArrays; ++i) starts[i] = reinterpret_cast<T*>(arrays[i]);

  for (std::int64_t at = 0; at < count; at += kLanes<T>) {
    typename Updater::Elements x;
#pragma GCC unroll 8
    for (int i = 0; i < update::kArrays; ++i) x[i] = form.has(i) ? load(starts[i] + at) : T{0};
    updater.apply(x);
#pragma GCC unroll 8
    for (int i = 0; i < update::kArrays; ++i) {
      if (form.writes(i)) store(starts[i] + at, x[i]);
    }
  }
}

}  // namespace

UpdateKernel find_update_kernel(ScalarType compute) {
  return compute == kFloat ? update_vectors<float> : update_vectors<double>;
}

}  // namespace rushlight::cpu::RUSHLIGHT_SET
