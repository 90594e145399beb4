// The two commonest forms have loops of their own. One with predictable branches serves the rest.

#include "cpu/update.h"

#include "cpu/simd/vector.h"
#include "math/update.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

template <class T>
RUSHLIGHT_INLINE void update_vectors(update::Form form, const double* numbers,
                                     std::byte* const* arrays, std::int64_t count) {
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

void update_floats(update::Form form, const double* numbers, std::byte* const* arrays,
                   std::int64_t count) {
  using update::Rule;
  constexpr std::uint8_t kUpToAverage = (2 << update::kAverage) - 1;
  constexpr std::uint8_t kUpToSquares = (2 << update::kSquares) - 1;
  const auto [rule, decay, looks_ahead, present] = form;
  if (rule == Rule::Sgd && present == kUpToAverage) {
    update_vectors<float>({Rule::Sgd, decay, looks_ahead, kUpToAverage}, numbers, arrays, count);
  } else if (rule == Rule::Adam && present == kUpToSquares) {
    update_vectors<float>({Rule::Adam, decay, looks_ahead, kUpToSquares}, numbers, arrays, count);
  } else {
    update_vectors<float>(form, numbers, arrays, count);
  }
}

}  // namespace

UpdateKernel find_update_kernel(ScalarType compute) {
  return compute == kFloat ? update_floats : update_vectors<double>;
}

}  // namespace rushlight::cpu::RUSHLIGHT_SET
