#include "cpu/reduce_kernel.h"
#include "cpu/simd/vector.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

/// A reducer combines two elements, or two vectors of them, in any order and grouping.
struct Sum {
  template <class T>
  static constexpr T kIdentity = T(0);

  template <class V>
  RUSHLIGHT_INLINE static V combine(const V& a, const V& b) {
    return a + b;
  }
};

/// Terms are combined in balanced trees of this many, and at most this many trees in a chain.
constexpr int kFan = 8;
static_assert(ReduceKernel::kMostRowsAcross == kFan * kFan);
/// Memory delivers several streams faster than one, if each has a page to itself.
constexpr std::ptrdiff_t kStreamBytes = 4 << 10;

/// The two sizes of step that a loop can take.
template <class T>
struct ByElement {
  using Value = T;
  static constexpr std::ptrdiff_t kBytes = sizeof(T);

  RUSHLIGHT_INLINE static Value get(const std::byte* at) { return *reinterpret_cast<const T*>(at); }
  RUSHLIGHT_INLINE static void put(std::byte* at, Value value) {
    *reinterpret_cast<T*>(at) = value;
  }
};

template <class T>
struct ByVector {
  using Value = Vector<T>;
  static constexpr std::ptrdiff_t kBytes = sizeof(Value);

  RUSHLIGHT_INLINE static Value get(const std::byte* at) {
    return load(reinterpret_cast<const T*>(at));
  }
  RUSHLIGHT_INLINE static void put(std::byte* at, Value value) {
    store(reinterpret_cast<T*>(at), value);
  }
};

/// A complex `T` is for reducers that take its two parts apart, starting from zero. They then stay
/// side by side in vectors of `Lane`, since separating them costs more than the sum.
template <class Reducer, class T, class Lane = T>
struct Loops {
  using Element = ByElement<T>;
  using Wide = ByVector<Lane>;
  static constexpr int kPerVector = Wide::kBytes / Element::kBytes;
  static constexpr Lane kIdentity = Reducer::template kIdentity<Lane>;

  template <class Step, int kCount>
  RUSHLIGHT_INLINE static typename Step::Value tree(const std::byte* first, std::ptrdiff_t pitch) {
    if constexpr (kCount == 1) {
      return Step::get(first);
    } else {
      return Reducer::combine(tree<Step, kCount / 2>(first, pitch),
                              tree<Step, kCount / 2>(first + kCount / 2 * pitch, pitch));
    }
  }

  /// Combines a few terms that lie `pitch` bytes apart with `total`.
  template <class Step>
  RUSHLIGHT_INLINE static typename Step::Value chain(typename Step::Value total,
                                                     const std::byte* next, std::int64_t count,
                                                     std::ptrdiff_t pitch) {
    for (; count >= kFan; count -= kFan, next += kFan * pitch) {
      total = Reducer::combine(total, tree<Step, kFan>(next, pitch));
    }
    if ((count & 4) != 0) total = Reducer::combine(total, tree<Step, 4>(next, pitch));
    next += (count & 4) * pitch;
    if ((count & 2) != 0) total = Reducer::combine(total, tree<Step, 2>(next, pitch));
    next += (count & 2) * pitch;
    return (count & 1) != 0 ? Reducer::combine(total, Step::get(next)) : total;
  }

  /// Combines `count` trees of `kFan` vectors. The trees lie `step` bytes apart, and a tree's
  /// vectors `pitch` bytes.
  static void pairwise(typename Wide::Value& total, const std::byte* first, std::int64_t count,
                       std::ptrdiff_t step, std::ptrdiff_t pitch) {
    if (count > kFan) {
      typename Wide::Value second;
      pairwise(total, first, count / 2, step, pitch);
      pairwise(second, first + count / 2 * step, count - count / 2, step, pitch);
      total = Reducer::combine(total, second);
      return;
    }
    typename Wide::Value sum = tree<Wide, kFan>(first, pitch);
    for (std::int64_t i = 1; i < count; ++i) {
      sum = Reducer::combine(sum, tree<Wide, kFan>(first + i * step, pitch));
    }
    total = sum;
  }

  /// Combines any number of consecutive vectors, lane by lane.
  RUSHLIGHT_INLINE static typename Wide::Value fold(const std::byte* first, std::int64_t count) {
    if (count <= kFan * kFan) return chain<Wide>(kIdentity, first, count, Wide::kBytes);
    const std::int64_t trees = count / kFan;
    typename Wide::Value total;
    if (trees * Wide::kBytes >= kStreamBytes) {
      pairwise(total, first, trees, Wide::kBytes, trees * Wide::kBytes);
    } else {
      pairwise(total, first, trees, kFan * Wide::kBytes, Wide::kBytes);
    }
    return chain<Wide>(total, first + trees * kFan * Wide::kBytes, count % kFan, Wide::kBytes);
  }

  static void along(std::byte* results, const Rows& rows) {
    const auto [data, count, length, pitch] = rows;
    // One vector alone would only be taken apart again.
    const std::int64_t vectors = length < 2 * kPerVector ? 0 : length / kPerVector;
    for (std::int64_t index = 0; index < count; ++index) {
      const std::byte* row = data + index * pitch;
      T total = chain<Element>(kIdentity, row + vectors * Wide::kBytes,
                               length - vectors * kPerVector, Element::kBytes);
      if (vectors > 0) {
        alignas(Wide::kBytes) std::byte lanes[Wide::kBytes];
        Wide::put(lanes, fold(row, vectors));
        total = Reducer::combine(total, tree<Element, kPerVector>(lanes, Element::kBytes));
      }
      Element::put(results + index * Element::kBytes, total);
    }
  }

  /// Takes steps along up to `kFan` rows, from the byte `at` for as long as one fits.
  template <class Step>
  RUSHLIGHT_INLINE static std::ptrdiff_t sweep(std::byte* results, Rows rows, std::ptrdiff_t at,
                                               bool first) {
    for (; at + Step::kBytes <= rows.length * Element::kBytes; at += Step::kBytes) {
      const auto so_far = first ? typename Step::Value(kIdentity) : Step::get(results + at);
      Step::put(results + at, chain<Step>(so_far, rows.data + at, rows.count, rows.pitch));
    }
    return at;
  }

  /// A few rows at a time, since the processor foresees only so many streams.
  static void across(std::byte* results, const Rows& rows) {
    for (std::int64_t done = 0; done < rows.count; done += kFan) {
      const Rows some{rows.data + done * rows.pitch,
                      rows.count - done < kFan ? rows.count - done : kFan, rows.length, rows.pitch};
      sweep<Element>(results, some, sweep<Wide>(results, some, 0, done == 0), done == 0);
    }
  }

  static constexpr ReduceKernel kKernel{along, across};
};

/// Integers are summed unsigned, which wraps.
ReduceKernel sum_kernel(ScalarType compute) {
  switch (compute) {
    case kInt32: return Loops<Sum, std::uint32_t>::kKernel;
    case kFloat: return Loops<Sum, float>::kKernel;
    case kDouble: return Loops<Sum, double>::kKernel;
    case kComplexFloat: return Loops<Sum, std::complex<float>, float>::kKernel;
    case kComplexDouble: return Loops<Sum, std::complex<double>, double>::kKernel;
    default: return Loops<Sum, std::uint64_t>::kKernel;
  }
}

}  // namespace

ReduceKernel find_reduce_kernel(Reduction reduction, ScalarType compute) {
  switch (reduction) {
    case Reduction::Sum: break;
  }
  return sum_kernel(compute);
}

}  // namespace rushlight::cpu::RUSHLIGHT_SET
