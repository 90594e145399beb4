#include "math/fft.h"

#include "cpu/fft_kernels.h"
#include "cpu/simd/fft_lines.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

template <class T>
using Entry = math::Complex<Vector<T>>;

/// A block of this size goes through all its remaining stages in the first-level cache.
constexpr std::int64_t kBlockBytes = 16384;

/// GCC copies a whole struct in pieces of 16 bytes, which then stall the load of a vector.
template <class T>
RUSHLIGHT_INLINE void copy(Entry<T>& to, const Entry<T>& from) {
  to.re.raw = from.re.raw;
  to.im.raw = from.im.raw;
}

/// Complex number `index` of a table, in every lane.
template <class T>
RUSHLIGHT_INLINE Entry<T> spread(const void* table, std::int64_t index) {
  const T* parts = static_cast<const T*>(table) + 2 * index;
  return {parts[0], parts[1]};
}

template <class T>
RUSHLIGHT_INLINE Entry<T> spread_root(const RootTable& roots, std::int64_t power) {
  const std::int64_t fine = std::int64_t{1} << roots.shift;
  const Entry<T> coarse = spread<T>(roots.data, fine + (power >> roots.shift));
  return roots.shift == 0 ? coarse : nudged(coarse, spread<T>(roots.data, power & (fine - 1)));
}

/// One stage on `count` entries. A `kRadix` of 0 takes any odd radix.
template <class T, int kRadix>
[[gnu::noinline]] void run_stage(Entry<T>* data, std::int64_t count, int any_radix,
                                 std::int64_t span, const T* table) {
  constexpr int kRoom = kRadix == 0 ? kLargestOddRadix : kRadix;
  const int radix = kRadix == 0 ? any_radix : kRadix;
  for (Entry<T>* block = data; block != data + count; block += radix * span) {
    const T* twiddles = table + 2 * radix;
    for (std::int64_t j = 0; j < span; ++j, twiddles += 2 * (radix - 1)) {
      Entry<T> x[kRoom];
      Entry<T> y[kRoom];
      copy(x[0], block[j]);
#pragma GCC unroll 8
      for (int k = 1; k < radix; ++k) copy(x[k], block[j + k * span]);
      if constexpr (kRoom % 2 == 0) {
        math::even_butterfly<kRadix>(x, y);
      } else {
        math::odd_butterfly(radix, x, y, [&](int power) { return spread<T>(table, power); });
      }
      copy(block[j], y[0]);
      if (j == 0) {
#pragma GCC unroll 8
        for (int k = 1; k < radix; ++k) copy(block[k * span], y[k]);
      } else {
#pragma GCC unroll 8
        for (int k = 1; k < radix; ++k)
          block[j + k * span] = turned(y[k], spread<T>(twiddles, k - 1));
      }
    }
  }
}

/// The stages from that of `*radices` on, for the blocks of `size` among `count` entries.
template <class T>
void run_stages(Entry<T>* data, std::int64_t count, std::int64_t size, const int* radices,
                const T* table) {
  if (size == 1) return;
  const int radix = *radices;
  const std::int64_t span = size / radix;
  switch (radix) {
    case 2: run_stage<T, 2>(data, count, radix, span, table); break;
    case 3: run_stage<T, 3>(data, count, radix, span, table); break;
    case 4: run_stage<T, 4>(data, count, radix, span, table); break;
    case 5: run_stage<T, 5>(data, count, radix, span, table); break;
    case 7: run_stage<T, 7>(data, count, radix, span, table); break;
    case 8: run_stage<T, 8>(data, count, radix, span, table); break;
    default: run_stage<T, 0>(data, count, radix, span, table);
  }
  const std::int64_t piece = count * std::int64_t{sizeof(Entry<T>)} > kBlockBytes ? span : count;
  for (std::int64_t start = 0; start < count; start += piece) {
    run_stages(data + start, piece, span, radices + 1, table + 2 * (radix + span * (radix - 1)));
  }
}

/// Turns the entries of a source into the `length` numbers that it stands for.
template <class T>
void decode(Entry<T>* data, const FftSide& source, std::int64_t length) {
  const std::int64_t count = source.count;
  if (source.format == FftFormat::Half) {
    data[0].im = T{0};
    for (std::int64_t k = 1; 2 * k < count; ++k) data[count - k] = conj(data[k]);
  } else if (source.format == FftFormat::Tangled) {
    data[0].im = data[count].im = T{0};
    for (std::int64_t k = 0; 2 * k <= count; ++k) {
      const auto z =
          math::tangle<Vector<T>>({data[k], data[count - k]}, spread_root<T>(source.roots, k));
      copy(data[count - k], z.far);
      copy(data[k], z.near);
    }
  }
  if (source.factors == nullptr) return;
  for (std::int64_t k = 0; k < count; ++k) data[k] = turned(data[k], spread<T>(source.factors, k));
  for (std::int64_t k = count; k < length; ++k) data[k] = {T{0}, T{0}};
}

/// Turns results into the entries of a destination.
template <class T>
void encode(Entry<T>* data, const std::int32_t* places, const FftSide& destination) {
  const std::int64_t count = destination.count;
  if (destination.factors != nullptr) {
    for (std::int64_t k = 0; k < count; ++k) {
      data[places[k]] = turned(conj(data[places[k]]), spread<T>(destination.factors, k));
    }
  }
  if (destination.format == FftFormat::Half) {
    data[0].im = T{0};
  } else if (destination.format == FftFormat::Tangled) {
    const Entry<T> first = data[0];
    data[0] = {first.re + first.im, T{0}};
    data[places[count]] = {first.re - first.im, T{0}};
    for (std::int64_t k = 1; 2 * k <= count; ++k) {
      Entry<T>& near = data[places[k]];
      Entry<T>& far = data[places[count - k]];
      const auto x = math::untangle<Vector<T>>({near, far}, spread_root<T>(destination.roots, k));
      copy(far, x.far);
      copy(near, x.near);
    }
  }
}

template <class T>
void twiddle(Entry<T>* data, const FftPass& pass, const FftStages& stages, std::int64_t turn) {
  const auto* by_lane = reinterpret_cast<const Entry<T>*>(stages.lane_twiddles);
  const RootTable roots = pass.twiddles;
  for (std::int64_t i = 1; i < pass.length; ++i) {
    const Entry<T> root = spread_root<T>(roots, i * turn);
    data[i] = turned(data[i], by_lane == nullptr ? root : nudged(root, by_lane[i]));
  }
}

/// What the parts of a result are multiplied by as they are stored.
template <class T>
RUSHLIGHT_INLINE Entry<T> final_factors(const FftPass& pass) {
  const auto scale = static_cast<T>(pass.scale);
  return {scale, pass.destination.conjugate ? -scale : scale};
}

template <class T>
void transform(const FftPass& pass, const FftStages& stages, const LineGroup& group,
               std::byte* scratch) {
  auto* data = reinterpret_cast<Entry<T>*>(scratch);
  const auto lines = [&](const FftSide& side, const std::byte* first, std::int64_t stride) {
    return LaneLines<T>(first, group.axis.count, stride, side.entries(), side.step,
                        side.format == FftFormat::Real);
  };
  lines(pass.source, group.source, group.axis.source_stride)
      .read(data, pass.source.conjugate ? -1 : 1);
  decode(data, pass.source, pass.length);
  if (pass.twiddles.data != nullptr) twiddle(data, pass, stages, group.turn);
  run_stages(data, pass.length, pass.length, stages.radices,
             reinterpret_cast<const T*>(stages.twiddles));
  encode(data, stages.places, pass.destination);
  lines(pass.destination, group.destination, group.axis.destination_stride)
      .write(data, stages.places, final_factors<T>(pass));
}

/// `convert`, with consecutive entries of one line in the lanes.
template <class T>
class Converter {
  using V = Vector<T>;
  static constexpr int kWidth = V::kLanes;
  static constexpr std::int64_t kEntryBytes = 2 * sizeof(T);

 public:
  static void run(const FftPass& pass, std::int64_t begin, std::int64_t end) {
    const FftSide source = pass.source;
    const FftSide destination = pass.destination;
    const Entry<T> factor = final_factors<T>(pass);
    for (std::int64_t k = begin; k < end; k += kWidth) {
      const bool encodes = destination.format != FftFormat::Complex || destination.factors;
      const Entry<T> z = encodes ? encoded(source, destination, k) : decoded(source, k);
      put(destination, k, end,
          {math::multiply_add(z.re, factor.re, T{0}), math::multiply_add(z.im, factor.im, T{0})});
    }
  }

 private:
  /// The entries from `first` on, among `count`. Entry 0 stands in for those that do not exist.
  RUSHLIGHT_INLINE static Entry<T> fetch(const std::byte* data, std::int64_t step, bool is_real,
                                         std::int64_t count, std::int64_t first) {
    if (step == kEntryBytes && !is_real && first >= 0 && first + kWidth <= count) [[likely]] {
      return load(reinterpret_cast<const std::complex<T>*>(data) + first);
    }
    T parts[2 * kWidth];
    collect(parts, data, step, is_real, count, first);
    return {load(parts), load(parts + kWidth)};
  }

  [[gnu::noinline]] static void collect(T* parts, const std::byte* data, std::int64_t step,
                                        bool is_real, std::int64_t count, std::int64_t first) {
    for (int lane = 0; lane < kWidth; ++lane) {
      const std::int64_t k = first + lane;
      const T* entry = reinterpret_cast<const T*>(data + (k >= 0 && k < count ? k : 0) * step);
      parts[lane] = entry[0];
      parts[kWidth + lane] = is_real ? 0 : entry[1];
    }
  }

  RUSHLIGHT_INLINE static Entry<T> entries_of(const FftSide& side, std::int64_t first) {
    const Entry<T> z =
        fetch(side.data, side.step, side.format == FftFormat::Real, side.entries(), first);
    return side.conjugate ? conj(z) : z;
  }

  RUSHLIGHT_INLINE static Entry<T> factors_of(const FftSide& side, std::int64_t first) {
    return fetch(side.factors, kEntryBytes, false, side.count, first);
  }

  RUSHLIGHT_INLINE static Entry<T> roots_from(const RootTable& roots, std::int64_t first) {
    const auto* table = reinterpret_cast<const std::complex<T>*>(roots.data);
    const std::int64_t fine = std::int64_t{1} << roots.shift;
    if (roots.shift == 0) return load(table + fine + first);
    return nudged(spread<T>(table, fine + (first >> roots.shift)),
                  load(table + (first & (fine - 1))));
  }

  RUSHLIGHT_INLINE static Entry<T> reversed(const Entry<T>& z) {
    const typename V::Tag tag;
    return {V(hn::Reverse(tag, z.re.raw)), V(hn::Reverse(tag, z.im.raw))};
  }

  /// The lanes that come before lane `bound`, which may be any number.
  RUSHLIGHT_INLINE static typename V::Mask before(std::int64_t bound) {
    return V::lane_numbers() < V(static_cast<T>(bound));
  }

  /// With the entry in one lane made real, if there is such a lane.
  RUSHLIGHT_INLINE static Entry<T> real_in(std::int64_t lane, const Entry<T>& z) {
    return {z.re, math::select(V::lane_numbers() == V(static_cast<T>(lane)), V(T{0}), z.im)};
  }

  RUSHLIGHT_INLINE static Entry<T> decoded(const FftSide& source, std::int64_t k) {
    const std::int64_t count = source.count;
    const Entry<T> zero = {T{0}, T{0}};
    if (k >= count) return zero;
    Entry<T> z = entries_of(source, k);
    if (source.format == FftFormat::Half || source.format == FftFormat::Tangled) {
      const Entry<T> far = real_in(-k, reversed(entries_of(source, count - k - (kWidth - 1))));
      z = real_in(-k, z);
      z = source.format == FftFormat::Half
              ? math::select(before(count / 2 + 1 - k), z, conj(far))
              : math::tangle<V>({z, far}, roots_from(source.roots, k)).near;
    }
    if (source.factors == nullptr) return z;
    return math::select(before(count - k), turned(z, factors_of(source, k)), zero);
  }

  RUSHLIGHT_INLINE static Entry<T> encoded(const FftSide& source, const FftSide& destination,
                                           std::int64_t k) {
    const std::int64_t count = destination.count;
    const auto results = [&](std::int64_t first) {
      const Entry<T> z = fetch(source.data, source.step, false, count, first);
      return destination.factors == nullptr ? z : turned(conj(z), factors_of(destination, first));
    };
    const Entry<T> z = results(k);
    if (destination.format == FftFormat::Half) return real_in(-k, z);
    if (destination.format != FftFormat::Tangled) return z;
    const Entry<T> far = reversed(results(count - k - (kWidth - 1)));
    const Entry<T> x = math::untangle<V>({z, far}, roots_from(destination.roots, k)).near;
    return real_in(-k, real_in(count - k, x));
  }

  RUSHLIGHT_INLINE static void put(const FftSide& side, std::int64_t first, std::int64_t end,
                                   const Entry<T>& z) {
    const bool is_real = side.format == FftFormat::Real;
    if (side.step == kEntryBytes && !is_real && first + kWidth <= end) [[likely]] {
      return store(reinterpret_cast<std::complex<T>*>(side.data) + first, z);
    }
    T parts[2 * kWidth];
    store(parts, z.re);
    store(parts + kWidth, z.im);
    for (int lane = 0; lane < kWidth && first + lane < end; ++lane) {
      T* entry = reinterpret_cast<T*>(side.data + (first + lane) * side.step);
      entry[0] = parts[lane];
      if (!is_real) entry[1] = parts[kWidth + lane];
    }
  }
};

template <class T>
constexpr FftKernels kKernels = {kLanes<T>, transform<T>, Converter<T>::run};

}  // namespace

FftKernels fft_kernels(ScalarType dtype) {
  return dtype == kComplexFloat ? kKernels<float> : kKernels<double>;
}

}  // namespace rushlight::cpu::RUSHLIGHT_SET
