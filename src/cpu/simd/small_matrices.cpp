#include "cpu/small_matrices.h"

#include <complex>

#include "cpu/simd/lane_matrices.h"
#include "math/small_solve.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

template <class T>
[[gnu::flatten]] bool solve(const SmallSystems& systems, std::int64_t begin, std::int64_t end,
                            void* scratch) {
  using System = math::SmallSystem<LanesOf<T>>;
  const int n = systems.b.rows;
  const int width = n + systems.b.columns;
  auto* entries = static_cast<LanesOf<T>*>(scratch);
  bool singular = false;
  for (std::int64_t first = begin; first < end; first += kLanes<T>) {
    LaneMatrices<T>(systems.a, first, end).read(entries, width);
    LaneMatrices<T>(systems.b, first, end).read(entries + n, width);
    math::Element<typename System::Index> info[kLanes<T>];
    store(info, System(entries, n, systems.b.columns).solve());
    LaneMatrices<T>(systems.x, first, end).write(entries + n, width);
    for (int lane = 0; lane < kLanes<T> && first + lane < end; ++lane) {
      systems.info[first + lane] = static_cast<std::int32_t>(info[lane]);
      singular |= info[lane] != 0;
    }
  }
  return singular;
}

template <class T>
RUSHLIGHT_INLINE LanesOf<T> broadcast(const void* element) {
  using Real = decltype(std::real(T()));
  const auto* parts = static_cast<const Real*>(element);
  if constexpr (std::is_same_v<T, Real>) {
    return parts[0];
  } else {
    return {parts[0], parts[1]};
  }
}

/// `kCount` neighbouring entries of a row of the product, whose sums do not wait for each other.
template <int kCount, class Entry, class Finish>
RUSHLIGHT_INLINE void multiply_strip(const Entry* a_row, const Entry* b, int k, int n, int column,
                                     Finish finish) {
  Entry sums[kCount];
#pragma GCC unroll 4
  for (int j = 0; j < kCount; ++j) sums[j] = a_row[0] * b[column + j];
  for (int l = 1; l < k; ++l) {
#pragma GCC unroll 4
    for (int j = 0; j < kCount; ++j) {
      sums[j] = math::multiply_add(a_row[l], b[l * n + column + j], sums[j]);
    }
  }
#pragma GCC unroll 4
  for (int j = 0; j < kCount; ++j) finish(column + j, sums[j]);
}

template <class T>
[[gnu::flatten]] void multiply(const SmallProducts& products, std::int64_t begin, std::int64_t end,
                               void* scratch) {
  using Entry = LanesOf<T>;
  const int m = products.a.rows;
  const int k = products.a.columns;
  const int n = products.b.columns;
  const bool biased = products.bias.data != nullptr;
  const Entry alpha = broadcast<T>(products.alpha);
  const Entry beta = broadcast<T>(products.beta);
  auto* a = static_cast<Entry*>(scratch);
  Entry* b = a + m * k;
  Entry* out = b + k * n;
  for (std::int64_t first = begin; first < end; first += kLanes<T>) {
    LaneMatrices<T>(products.a, first, end).read(a, k);
    LaneMatrices<T>(products.b, first, end).read(b, n);
    if (biased) LaneMatrices<T>(products.bias, first, end).read(out, n);
    for (int i = 0; i < m; ++i) {
      const auto finish = [&, row = out + i * n](int column, const Entry& sum) {
        row[column] = biased ? math::multiply_add(beta, row[column], alpha * sum) : alpha * sum;
      };
      math::in_bundles(0, n, [&](int column, auto count) {
        multiply_strip<count>(a + i * k, b, k, n, column, finish);
      });
    }
    LaneMatrices<T>(products.out, first, end).write(out, n);
  }
}

template <class T>
constexpr SmallMatrixKernels kKernels = {kLanes<T>, solve<T>, multiply<T>};

}  // namespace

SmallMatrixKernels small_matrix_kernels(ScalarType dtype) {
  switch (dtype) {
    case kFloat: return kKernels<float>;
    case kDouble: return kKernels<double>;
    case kComplexFloat: return kKernels<std::complex<float>>;
    default: return kKernels<std::complex<double>>;
  }
}

}  // namespace rushlight::cpu::RUSHLIGHT_SET
