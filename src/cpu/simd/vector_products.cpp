// Both kernels read several runs at once, which keeps more of memory's requests in flight.
// Prefetching on top of that measured slower.

#include "cpu/vector_products.h"

#include "cpu/simd/narrow.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

constexpr int kAbreast = 8;

template <class T>
using Sum = std::conditional_t<sizeof(T) == 8, double, float>;

template <int kRuns, class T>
void sum_along(Sum<T>* sums, const T* first, const MatrixRuns& runs, const Sum<T>* factors) {
  using V = Vector<Sum<T>>;
  // The first vector takes the odd elements, and zeros for the rest.
  const std::int64_t head = (runs.length - 1) % V::kLanes + 1;
  const auto is_head = V::lane_numbers() < static_cast<Sum<T>>(head);
  V lanes[kRuns];
#pragma GCC unroll 8
  for (int i = 0; i < kRuns; ++i) {
    lanes[i] = V::select(is_head, load(first + i * runs.pitch) * load(factors), V(0));
  }
  for (std::int64_t at = head; at < runs.length; at += V::kLanes) {
    const V factor = load(factors + at);
#pragma GCC unroll 8
    for (int i = 0; i < kRuns; ++i) {
      lanes[i] = V::multiply_add(load(first + at + i * runs.pitch), factor, lanes[i]);
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < kRuns; ++i) sums[i] = total_of(lanes[i]);
}

template <int kRuns, class T>
void add_across(Sum<T>* sums, const T* first, const MatrixRuns& runs, const Sum<T>* factors) {
  using V = Vector<Sum<T>>;
  V weights[kRuns];
#pragma GCC unroll 8
  for (int i = 0; i < kRuns; ++i) weights[i] = factors[i];
  const std::int64_t pitch = runs.pitch;
  const auto added = [&](std::int64_t at) __attribute__((always_inline)) {
    V sum = load(first + at) * weights[0];
#pragma GCC unroll 8
    for (int i = 1; i < kRuns; ++i) {
      sum = V::multiply_add(load(first + at + i * pitch), weights[i], sum);
    }
    return sum + load(sums + at);
  };
  // The last vector may overlap the one before it, so it reads the sums before that stores them.
  const std::int64_t last = runs.length - V::kLanes;
  const V tail = added(last);
  for (std::int64_t at = 0; at < last; at += V::kLanes) store(sums + at, added(at));
  store(sums + last, tail);
}

template <class T>
void along_runs(void* sums, const MatrixRuns& runs, const void* factors) {
  const auto* first = reinterpret_cast<const T*>(runs.first);
  for (std::int64_t i = 0, taken = 0; i < runs.count; i += taken) {
    taken = runs.count - i >= kAbreast ? kAbreast : 1;
    (taken == 1 ? sum_along<1, T> : sum_along<kAbreast, T>)(static_cast<Sum<T>*>(sums) + i,
                                                            first + i * runs.pitch, runs,
                                                            static_cast<const Sum<T>*>(factors));
  }
}

template <class T>
void across_runs(void* sums, const MatrixRuns& runs, const void* factors) {
  const auto* first = reinterpret_cast<const T*>(runs.first);
  __builtin_memset(sums, 0, runs.length * sizeof(Sum<T>));
  for (std::int64_t i = 0, taken = 0; i < runs.count; i += taken) {
    taken = runs.count - i >= kAbreast ? kAbreast : 1;
    (taken == 1 ? add_across<1, T>
                : add_across<kAbreast, T>)(static_cast<Sum<T>*>(sums), first + i * runs.pitch, runs,
                                           static_cast<const Sum<T>*>(factors) + i);
  }
}

template <class T>
constexpr VectorKernels kKernels = {along_runs<T>, across_runs<T>};

}  // namespace

VectorKernels vector_kernels(ScalarType dtype) {
  switch (dtype) {
    case kHalf: return kKernels<Half>;
    case kBFloat16: return kKernels<BFloat16>;
    case kFloat: return kKernels<float>;
    default: return kKernels<double>;
  }
}

}  // namespace rushlight::cpu::RUSHLIGHT_SET
