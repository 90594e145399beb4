#include "cpu/dot_kernel.h"
#include "cpu/simd/vector.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

/// Enough independent sums to hide the latency of an addition.
constexpr int kChains = 4;

template <class T>
void real_dot(void* sum, DotOperand first, DotOperand second, std::int64_t count) {
  const auto* x = reinterpret_cast<const T*>(first.data);
  const auto* y = reinterpret_cast<const T*>(second.data);
  Vector<T> sums[kChains] = {T(0), T(0), T(0), T(0)};
  std::int64_t i = 0;
  for (; i + kChains * kLanes<T> <= count; i += kChains * kLanes<T>) {
#pragma GCC unroll 4
    for (int chain = 0; chain < kChains; ++chain) {
      const std::int64_t at = i + chain * kLanes<T>;
      sums[chain] = add_product(sums[chain], load(x + at), load(y + at));
    }
  }
  for (; i + kLanes<T> <= count; i += kLanes<T>) {
    sums[0] = add_product(sums[0], load(x + i), load(y + i));
  }
  T tail = 0;
  for (; i < count; ++i) tail += x[i] * y[i];
  *static_cast<T*>(sum) = total_of((sums[0] + sums[1]) + (sums[2] + sums[3])) + tail;
}

/// The four products of parts are summed apart, and get their signs at the end.
template <class T>
void complex_dot(void* sum, DotOperand first, DotOperand second, std::int64_t count) {
  const auto* x = reinterpret_cast<const T*>(first.data);
  const auto* y = reinterpret_cast<const T*>(second.data);
  Vector<T> sums[kChains] = {T(0), T(0), T(0), T(0)};
  std::int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) {
    const auto z = load(reinterpret_cast<const std::complex<T>*>(x) + i);
    const auto w = load(reinterpret_cast<const std::complex<T>*>(y) + i);
    sums[0] = add_product(sums[0], z.re, w.re);
    sums[1] = add_product(sums[1], z.re, w.im);
    sums[2] = add_product(sums[2], z.im, w.re);
    sums[3] = add_product(sums[3], z.im, w.im);
  }
  T totals[kChains];
  for (int pair = 0; pair < kChains; ++pair) {
    totals[pair] = total_of(sums[pair]);
    for (std::int64_t j = i; j < count; ++j) {
      totals[pair] += x[2 * j + pair / 2] * y[2 * j + pair % 2];
    }
  }
  const T x_sign = first.conj ? -1 : 1;
  const T y_sign = second.conj ? -1 : 1;
  static_cast<T*>(sum)[0] = totals[0] - x_sign * y_sign * totals[3];
  static_cast<T*>(sum)[1] = y_sign * totals[1] + x_sign * totals[2];
}

}  // namespace

DotKernel find_dot_kernel(ScalarType compute) {
  switch (compute) {
    case kFloat: return real_dot<float>;
    case kDouble: return real_dot<double>;
    case kComplexFloat: return complex_dot<float>;
    case kComplexDouble: return complex_dot<double>;
    case kInt: return real_dot<std::uint32_t>;
    default: return real_dot<std::uint64_t>;
  }
}

}  // namespace rushlight::cpu::RUSHLIGHT_SET
