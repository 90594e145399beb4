#include "cpu/correlation_kernel.h"
#include "cpu/simd/vector.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

/// With filters, as in blocked_product.cpp, the sums fill three quarters of the registers. Integers
/// get the narrowest tiles only, for the size of the code.
template <class T>
constexpr int kFilterVectors = std::integral<T>                         ? 1
                               : HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM ? 4
                                                                        : 2;
template <class T>
constexpr int kGroupVectors = std::integral<T> ? 1 : kMostSiteVectors;

/// Other tiles load a vector for each product, and need only enough sums to hide its latency.
constexpr int count_sites(LaneKind kind, int vectors) {
  if (kind == LaneKind::Filters) return 6;
  return (kMostTileSites + vectors - 1) / vectors;
}

template <class T, LaneKind kKind, int kSites, int kVectors>
[[gnu::noinline]] void sum_tile(const SiteSums& work, std::int64_t first) {
  constexpr bool kHasWeightVectors = kKind != LaneKind::Positions;
  constexpr int kWidth = kVectors * kLanes<T>;
  const T* sites[kSites];
#pragma GCC unroll 9
  for (int i = 0; i < kSites; ++i) {
    sites[i] = static_cast<const T*>(work.source) + work.sites[first + i];
    // Otherwise the compiler adds the three parts of each address anew for every term.
    asm("" : "+r"(sites[i]));
  }
  Vector<T> sums[kSites * kVectors];
#pragma GCC unroll 24
  for (int i = 0; i < kSites * kVectors; ++i) sums[i] = T{0};

  const auto* weights = static_cast<const T*>(work.weights);
  const std::int32_t* term = work.terms;
  const std::int32_t* const end = term + work.term_count;
  do {
    const std::int64_t offset = *term;
    Vector<T> factors[kVectors];
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j)
      factors[j] = kHasWeightVectors ? load(weights + j * kLanes<T>) : *weights;
#pragma GCC unroll 24
    for (int i = 0; i < kSites * kVectors; ++i) {
      const T* place = sites[i / kVectors] + offset;
      const Vector<T> x =
          kKind == LaneKind::Filters ? *place : load(place + i % kVectors * kLanes<T>);
      sums[i] = add_product(sums[i], x, factors[i % kVectors]);
    }
    weights += kHasWeightVectors ? kWidth : 1;
  } while (++term != end);

  T* const out = static_cast<T*>(work.sums) + first * kWidth;
  const T* const earlier = work.start != nullptr ? static_cast<const T*>(work.start) : out;
  const std::int64_t pitch = work.start != nullptr ? 0 : kWidth;
#pragma GCC unroll 24
  for (int i = 0; i < kSites * kVectors; ++i) {
    const T* addend = earlier + i / kVectors * pitch + i % kVectors * kLanes<T>;
    store(out + i * kLanes<T>, sums[i] + load(addend));
  }
}

template <class T, LaneKind kKind, int kVectors>
void sum_tiles(const SiteSums& work) {
  constexpr int kSites = count_sites(kKind, kVectors);
  if constexpr (kVectors > 1) {
    if (work.vectors < kVectors) return sum_tiles<T, kKind, kVectors - 1>(work);
  }
  for (std::int64_t first = 0; first < work.site_count; first += kSites) {
    sum_tile<T, kKind, kSites, kVectors>(work, first);
  }
}

template <class T>
void add_terms(const SiteSums& work) {
  using enum LaneKind;
  switch (work.kind) {
    case Positions: return sum_tiles<T, Positions, 1>(work);
    case Filters: return sum_tiles<T, Filters, kFilterVectors<T>>(work);
    case Groups: return sum_tiles<T, Groups, kGroupVectors<T>>(work);
  }
}

template <class T>
constexpr CorrelationKernel kKernel = {kLanes<T>, kFilterVectors<T>, kGroupVectors<T>,
                                       add_terms<T>};

}  // namespace

CorrelationKernel correlation_kernel(ScalarType compute) {
  if (compute == kFloat) return kKernel<float>;
  return compute == kDouble ? kKernel<double> : kKernel<std::uint64_t>;
}

}  // namespace rushlight::cpu::RUSHLIGHT_SET
