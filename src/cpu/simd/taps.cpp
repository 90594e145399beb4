#include "cpu/simd/vector.h"
#include "cpu/tap_kernels.h"
#include "math/grid.h"
#include "math/resample.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

using Operation = TapPass::Operation;

/// One row of a pass, and the places in it of the vectors that are worked on together.
template <class T, int kVectors>
struct RowPart {
  using Index = math::Element<math::Signed<Vector<T>>>;

  const TapPass& pass;
  std::int64_t row;
  /// In elements: of the source's position 0, and of the destination's row.
  std::int64_t from;
  std::int64_t to;
  std::int64_t lanes[kVectors];

  RUSHLIGHT_INLINE std::int64_t source_of(std::int64_t tap) const {
    return pass.sources != nullptr ? pass.sources[tap] : tap;
  }
  template <class U>
  RUSHLIGHT_INLINE Vector<U> read(const std::byte* data, std::int64_t source, int i) const {
    return load(reinterpret_cast<const U*>(data) + (from + source * pass.lanes) + lanes[i]);
  }
  template <class U>
  RUSHLIGHT_INLINE void write(std::byte* data, const Vector<U> (&vectors)[kVectors]) const {
#pragma GCC unroll 4
    for (int i = 0; i < kVectors; ++i)
      store(reinterpret_cast<U*>(data) + to + lanes[i], vectors[i]);
  }
};

template <class T>
struct Sums : RowPart<T, 4> {
  /// Long sums are made of chains of this many terms.
  static constexpr std::int64_t kChain = 256;
  using V = Vector<T>;

  RUSHLIGHT_INLINE void add_chain(V (&sums)[4], std::int64_t tap, std::int64_t end) const {
    const TapPass& taps = this->pass;
    for (; tap < end; ++tap) {
      const std::int64_t source = this->source_of(tap);
      const V weight = taps.weights != nullptr ? static_cast<T>(taps.weights[tap]) : T{1};
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
        const V x = this->template read<T>(taps.source.values, source, i);
        if constexpr (std::floating_point<T>) {
          sums[i] = V::multiply_add(x, weight, sums[i]);
        } else {
          sums[i] = sums[i] + x;
        }
      }
    }
  }

  RUSHLIGHT_INLINE void run() const {
    const TapPass& taps = this->pass;
    const TapSpan span = taps.spans[this->row];
    const V nothing = span.count > 0 ? -T{0} : T{0};
    V sums[4] = {nothing, nothing, nothing, nothing};
    std::int64_t end = span.first + span.count;
    for (; end - span.first > kChain; end -= kChain) [[unlikely]] {
      V chain[4] = {nothing, nothing, nothing, nothing};
      add_chain(chain, end - kChain, end);
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) sums[i] = sums[i] + chain[i];
    }
    add_chain(sums, span.first, end);
    if constexpr (std::floating_point<T>) {
      if (taps.divisors != nullptr) {
        const V divisor = static_cast<T>(taps.divisors[this->row]);
#pragma GCC unroll 4
        for (V& sum : sums) sum = sum / divisor;
      }
      if (taps.operation == Operation::SumOfBytes) {
#pragma GCC unroll 4
        for (V& sum : sums) sum = math::round_to_byte(sum);
      }
    }
    this->write(taps.destination.values, sums);
  }
};

template <class T>
struct Peaks : RowPart<T, 4> {
  RUSHLIGHT_INLINE void run() const {
    const TapPass& taps = this->pass;
    const TapSpan span = taps.spans[this->row];
    const Vector<T> least = math::kLeastPeak<T>;
    Vector<T> peaks[4] = {least, least, least, least};
    for (std::int64_t n = 0, source = span.first; n < span.count; ++n, source += taps.step) {
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
        peaks[i] =
            math::raise_peak(peaks[i], this->template read<T>(taps.source.values, source, i));
      }
    }
    this->write(taps.destination.values, peaks);
  }
};

template <class T>
struct IndexedPeaks : RowPart<T, 2> {
  using Index = typename RowPart<T, 2>::Index;

  RUSHLIGHT_INLINE void run() const {
    const TapPass& taps = this->pass;
    const TapSpan span = taps.spans[this->row];
    Vector<T> peaks[2] = {math::kLeastPeak<T>, math::kLeastPeak<T>};
    Vector<Index> places[2] = {Index{math::kNoIndex}, Index{math::kNoIndex}};
    for (std::int64_t n = 0, source = span.first; n < span.count; ++n, source += taps.step) {
#pragma GCC unroll 2
      for (int i = 0; i < 2; ++i) {
        const Vector<T> x = this->template read<T>(taps.source.values, source, i);
        Vector<Index> index = static_cast<Index>(source * taps.index_step);
        if (taps.source.indices != nullptr) {
          index = index + this->template read<Index>(taps.source.indices, source, i);
        }
        const auto beats = math::beats_peak(x, index, peaks[i], places[i]);
        peaks[i] = math::select(beats, x, peaks[i]);
        places[i] = math::select(beats, index, places[i]);
      }
    }
    this->write(taps.destination.values, peaks);
    this->write(taps.destination.indices, places);
  }
};

/// The pass is a copy, which no store can alias.
template <template <class> class Part, class T>
[[gnu::noinline]] void for_each_part(const TapPass pass) {
  constexpr int kVectors = sizeof(Part<T>::lanes) / sizeof(std::int64_t);
  // The last vectors of a row overlap those before them.
  const std::int64_t last = pass.lanes > kLanes<T> ? pass.lanes - kLanes<T> : 0;
  for (std::int64_t slab = 0; slab < pass.slabs; ++slab) {
    for (std::int64_t row = 0; row < pass.rows; ++row) {
      Part<T> part = {{pass,
                       row,
                       slab * pass.source.pitch - pass.origin * pass.lanes,
                       slab * pass.destination.pitch + row * pass.lanes,
                       {}}};
      for (std::int64_t lane = 0; lane < pass.lanes;) {
#pragma GCC unroll 4
        for (int i = 0; i < kVectors; ++i, lane += kLanes<T>) {
          part.lanes[i] = lane < last ? lane : last;
        }
        part.run();
      }
    }
  }
}

template <class T>
void apply_taps_in(const TapPass& pass) {
  if (pass.operation == Operation::Max) return for_each_part<Peaks, T>(pass);
  if (pass.operation == Operation::MaxWithIndices) return for_each_part<IndexedPeaks, T>(pass);
  for_each_part<Sums, T>(pass);
}

template <class T, class Integer>
RUSHLIGHT_INLINE void find_taps_by(GridBlock<T, Integer>& block, const GridRule rule,
                                   const std::int64_t* sizes, const std::int64_t* strides) {
  for (std::int64_t point = 0; point < block.kPoints; point += kLanes<T>) {
    math::GridTap<Vector<T>> axes[GridRule::kMostAxes * GridRule::kMostAxisTaps];
    for (int axis = 0; axis < rule.rank; ++axis) {
      math::find_axis_taps<Vector<T>>(axes + axis * GridRule::kMostAxisTaps, rule,
                                      rule.orders[axis], load(block.coordinates[axis] + point),
                                      static_cast<Integer>(sizes[axis]),
                                      static_cast<Integer>(strides[axis]));
    }
    for (int corner = 0; corner < rule.corners; ++corner) {
      const auto tap = math::corner_at(axes, rule, corner);
      store(block.offsets[corner] + point, math::select(tap.is_inside, tap.offset, Integer{-1}));
      store(block.weights[corner] + point, tap.weight);
    }
  }
}

/// Bilinear sampling of images gets a copy of the code in which the counts are constants.
template <class T, class Integer>
void find_grid_taps(GridBlock<T, Integer>& block, const GridRule& rule, const std::int64_t* sizes,
                    const std::int64_t* strides) {
  if (sizeof(T) == 8 || rule.rank != 2 || rule.taps != 2)
    return find_taps_by(block, rule, sizes, strides);
  find_taps_by(block, {2, 2, rule.padding, rule.align_corners, {rule.orders[0], rule.orders[1]}, 4},
               sizes, strides);
}

template <class T, class Integer>
void sample_plane(GridBlock<T, Integer>& block, std::int64_t points, int corners, const T* plane) {
  using V = Vector<T>;
  // A gather waits for what its register held before, so several are needed to hide its latency.
  for (std::int64_t first = 0; first < points; first += 4 * kLanes<T>) {
    V sums[4] = {T{0}, T{0}, T{0}, T{0}};
    for (int corner = 0; corner < corners; ++corner) {
      Vector<Integer> offsets[4];
      V pixels[4];
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
        offsets[i] = load(block.offsets[corner] + first + i * kLanes<T>);
        pixels[i] = V::lookup(plane, 0, math::larger(offsets[i], Integer{0}));
      }
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
        sums[i] = V::multiply_add(V::select(offsets[i] < Integer{0}, T{0}, pixels[i]),
                                  load(block.weights[corner] + first + i * kLanes<T>), sums[i]);
      }
    }
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) store(block.samples + first + i * kLanes<T>, sums[i]);
  }
}

}  // namespace

void apply_taps(const TapPass& pass, ScalarType compute) {
  if (compute == kFloat) return apply_taps_in<float>(pass);
  compute == kDouble ? apply_taps_in<double>(pass) : apply_taps_in<std::int64_t>(pass);
}

template <class T, class Integer>
GridKernel<T, Integer> grid_kernel() {
  return {find_grid_taps<T, Integer>, sample_plane<T, Integer>};
}
template GridKernel<float, std::int32_t> grid_kernel();
template GridKernel<double, std::int64_t> grid_kernel();

}  // namespace rushlight::cpu::RUSHLIGHT_SET
