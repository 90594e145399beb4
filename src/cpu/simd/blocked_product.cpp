// A tile's rows come from `a` one number at a time, and its columns from a panel of `b` in vectors.
// A complex product runs through the same loop as a real one: the parts of a's rows are rows of
// their own, b's stay interleaved, and the four sums meet when the tile is stored.

#include "cpu/blocked_product.h"

#include <cstring>

#include "cpu/simd/vector.h"
#include "cpu/strided_copy.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

/// The sums fill three quarters of the registers.
constexpr int kSumRows = 6;
constexpr int kMostVectors = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM ? 4 : 2;
/// The terms that are summed one after another. The rounding error grows with the root of this.
constexpr int kLongestChain = 128;
constexpr int kLineBytes = 64;
constexpr int kPanelLeadBytes = 1024;
constexpr int kRowsCopiedTogether = 8;
/// Up to this many terms a tile is too brief to prefetch for, and a panel too small for a call.
constexpr int kShallow = 12;
/// An operand that spans more is copied, so that its lines do not fight for cache sets and pages.
constexpr std::int64_t kFirstLevelSpan = 32 << 10;
constexpr std::int64_t kSecondLevelSpan = 128 << 10;

RUSHLIGHT_INLINE std::int64_t least(std::int64_t a, std::int64_t b) { return a < b ? a : b; }

/// Memory that is prefetched while a tile is summed, a step for each two terms.
struct Upcoming {
  const std::byte* start;
  std::int64_t step;
};

/// Prefetches the next member's matrices, if they are small and dense.
class Lookahead {
 public:
  Lookahead(const SmallProducts& products, std::int64_t element_bytes)
      : is_spread_(products.a.columns > kShallow) {
    add(products.a, element_bytes);
    if (products.b.data != products.a.data) add(products.b, element_bytes);
    if (!is_spread_) add(products.out, element_bytes);
  }

  void start(std::int64_t member) {
    left_ = is_spread_ ? count_ : 0;
    member_ = member;
    taken_ = 0;
    for (int i = 0; !is_spread_ && i < count_; ++i) {
      const std::byte* first = regions_[i].start + (member + kMembersAhead) * regions_[i].stride;
      for (std::int64_t at = 0; at < regions_[i].bytes; at += kLineBytes)
        __builtin_prefetch(first + at);
    }
  }

  /// The next part, for a tile to prefetch in that many steps.
  Upcoming take(int steps, Upcoming otherwise) {
    if (left_ == 0) return otherwise;
    const Region& region = regions_[left_ - 1];
    const Upcoming part{region.start + member_ * region.stride + taken_, kLineBytes};
    taken_ += std::int64_t{steps} * kLineBytes;
    if (taken_ >= region.bytes) {
      --left_;
      taken_ = 0;
    }
    return part;
  }

 private:
  static constexpr int kMembersAhead = 2;

  struct Region {
    const std::byte* start;
    std::int64_t stride;
    std::int64_t bytes;
  };

  void add(const Matrices& m, std::int64_t element_bytes) {
    const std::int64_t span = (m.rows - 1) * m.row_stride + (m.columns - 1) * m.column_stride + 1;
    const std::int64_t most = is_spread_ ? 2 * kSecondLevelSpan : kFirstLevelSpan / 8;
    if (span > std::int64_t{2} * m.rows * m.columns || span * element_bytes > most) return;
    regions_[count_++] = {m.data, m.batch_stride * element_bytes, span * element_bytes};
  }

  /// Whether the tiles do it while they sum.
  bool is_spread_;
  Region regions_[3];
  int count_ = 0;
  int left_ = 0;
  std::int64_t member_ = 0;
  std::int64_t taken_ = 0;
};

// From here on, widths and strides count real numbers.

template <class Real, int kParts>
struct Lines {
  const Real* starts[kSumRows / kParts];
  std::int64_t step;
};

template <class Real>
struct Panel {
  /// The last vector ends with the panel, and so may overlap the one before it.
  RUSHLIGHT_INLINE int place(int vector, int vectors) const {
    return vector + 1 < vectors ? vector * kLanes<Real> : width - kLanes<Real>;
  }

  const Real* data;
  std::int64_t step;
  int width;
  int depth;
};

/// It is a function of its own so that nothing else competes for the registers.
template <class Real, int kParts, int kVectors>
[[gnu::noinline]] void sum_tile(Vector<Real> (&out)[kSumRows][kVectors],
                                const Lines<Real, kParts>& a, const Panel<Real>& b,
                                Upcoming upcoming) {
  Vector<Real> sums[kSumRows * kVectors];
  const Real* row = b.data;
  std::int64_t offset = 0;
  const auto add_term = [&]() __attribute__((always_inline)) {
#pragma GCC unroll 4
    for (int j = 0; j < kVectors * kLanes<Real>; j += kLineBytes / sizeof(Real)) {
      __builtin_prefetch(reinterpret_cast<const std::byte*>(row + j) + kPanelLeadBytes);
    }
    Vector<Real> vectors[kVectors];
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j) vectors[j] = load(row + b.place(j, kVectors));
#pragma GCC unroll 24
    for (int i = 0; i < kSumRows * kVectors; ++i) {
      const Vector<Real> x = a.starts[i / kVectors / kParts][offset + i / kVectors % kParts];
      sums[i] = math::multiply_add(x, vectors[i % kVectors], sums[i]);
    }
    row += b.step;
    offset += a.step;
  };
  int left = b.depth;
  do {
#pragma GCC unroll 24
    for (int i = 0; i < kSumRows * kVectors; ++i) sums[i] = 0;
    const auto terms = static_cast<int>(least(left, kLongestChain));
    for (int pairs = terms / 2; pairs > 0; --pairs, upcoming.start += upcoming.step) {
      __builtin_prefetch(upcoming.start, 0, 2);
      add_term();
      add_term();
    }
    if (terms % 2 != 0) add_term();
    if (left < b.depth) {
#pragma GCC unroll 24
      for (int i = 0; i < kSumRows * kVectors; ++i)
        sums[i] = sums[i] + out[i / kVectors][i % kVectors];
    }
#pragma GCC unroll 24
    for (int i = 0; i < kSumRows * kVectors; ++i) out[i / kVectors][i % kVectors] = sums[i];
    left -= kLongestChain;
  } while (left > 0);
}

template <class Real, int kParts>
class Multiplier {
  using V = Vector<Real>;
  static constexpr int kWidth = V::kLanes;
  static constexpr std::int64_t kElementBytes = kParts * sizeof(Real);

 public:
  static constexpr int kRows = kSumRows / kParts;

  Multiplier(const SmallProducts& products, void* scratch)
      : products_(products),
        copy_(find_strided_copy(kElementBytes)),
        copied_rows_(static_cast<Real*>(scratch)),
        panels_(copied_rows_ + least(products.a.columns, kBlockDepth) * kCopiedRows * kParts),
        alpha_(products.alpha),
        beta_(products.beta),
        of_real_(alternating(1, products.b.conj ? -1 : 1)),
        of_imaginary_(
            alternating(products.a.conj == products.b.conj ? -1 : 1, products.a.conj ? -1 : 1)),
        lookahead_(products, kElementBytes) {}

  void multiply(std::int64_t member, bool has_next) {
    if (has_next) lookahead_.start(member + 1);
    const int inner = products_.a.columns;
    for (int done = 0, left = (inner - 1) / kBlockDepth + 1; left > 0; done += depth_, --left) {
      depth_ = left == 1 ? inner - done : (inner - done - 1) / left + 1;
      multiply_block(member, done);
    }
  }

 private:
  struct Rows {
    Real* data;
    std::int64_t pitch;
  };

  /// Up to `kRows` rows of the product.
  struct Strip {
    /// The last row stands in for those beyond it.
    Lines<Real, kParts> lines;
    std::int64_t a_pitch;
    Rows out;
    /// The bias, the output itself after the first block, or null.
    Rows addend;
    bool adds_bias;
    int rows;
  };

  class Factor {
   public:
    explicit Factor(const void* element) : re_(*static_cast<const Real*>(element)), im_(0) {
      if constexpr (kParts == 2) {
        const Real im = static_cast<const Real*>(element)[1];
        im_ = alternating(-im, im);
        is_real_ = im == 0;
      }
      is_one_ = is_real_ && *static_cast<const Real*>(element) == 1;
    }
    bool is_one() const { return is_one_; }
    RUSHLIGHT_INLINE V times(V x) const {
      return kParts == 1 || is_real_ ? re_ * x : math::multiply_add(im_, swapped(x), re_ * x);
    }

   private:
    V re_;
    V im_;
    bool is_real_ = true;
    bool is_one_;
  };

  static V alternating(Real even, Real odd) { return V(hn::OddEven(V(odd).raw, V(even).raw)); }
  RUSHLIGHT_INLINE static V swapped(V x) { return V(hn::Reverse2(typename V::Tag(), x.raw)); }

  static Real* at(const Matrices& m, std::int64_t member, std::int64_t row, std::int64_t column) {
    return reinterpret_cast<Real*>(m.data) +
           (member * m.batch_stride + row * m.row_stride + column * m.column_stride) * kParts;
  }

  /// No panel is narrower than a vector.
  static int panel_width(int remaining) {
    if (remaining <= kMostVectors * kWidth) return remaining;
    return (remaining <= (kMostVectors + 1) * kWidth ? kMostVectors - 1 : kMostVectors) * kWidth;
  }
  static int padded(int width) { return (width + kWidth - 1) / kWidth * kWidth; }
  int width() const { return products_.b.columns * kParts; }

  void multiply_block(std::int64_t member, int first_term) {
    const auto& [out, a, b, bias, alpha, beta, is_gram] = products_;
    const Real* b_block = at(b, member, first_term, 0);
    const bool is_near = depth_ * b.row_stride * kElementBytes <= kSecondLevelSpan;
    const bool copies_b = b.column_stride != 1 || (!is_near && a.rows > 2 * kRows);
    if (copies_b) copy_panels(b_block);
    const bool copies_a = depth_ * a.column_stride * kElementBytes > kFirstLevelSpan;

    Strip strip;
    strip.lines.step = copies_a ? kParts : a.column_stride * kParts;
    strip.a_pitch = (copies_a ? depth_ : a.row_stride) * kParts;
    strip.adds_bias = first_term == 0;
    const Matrices& addend = strip.adds_bias ? bias : out;
    for (int row = 0; row < a.rows; row += kRows) {
      strip.rows = static_cast<int>(least(kRows, a.rows - row));
      const Real* first = at(a, member, row, first_term);
      if (copies_a) first = copied_row(first, row);
#pragma GCC unroll 6
      for (int i = 0; i < kRows; ++i) {
        strip.lines.starts[i] = first + least(i, strip.rows - 1) * strip.a_pitch;
      }
      strip.out = {at(out, member, row, 0), out.row_stride * kParts};
      strip.addend = {addend.data != nullptr ? at(addend, member, row, 0) : nullptr,
                      addend.row_stride * kParts};
      multiply_strip(strip, copies_b ? nullptr : b_block);
    }
  }

  const Real* copied_row(const Real* original, int row) const {
    const Matrices& a = products_.a;
    if (row % kCopiedRows == 0) {
      copy_(reinterpret_cast<std::byte*>(copied_rows_),
            reinterpret_cast<const std::byte*>(original), {depth_, 1, a.column_stride},
            {least(kCopiedRows, a.rows - row), depth_, a.row_stride});
    }
    return copied_rows_ + row % kCopiedRows * depth_ * kParts;
  }

  void copy_panels(const Real* block) const {
    const Matrices& b = products_.b;
    // Contiguous rows are taken a few at a time, so that the processor can foresee each.
    const int together = b.column_stride == 1 ? kRowsCopiedTogether : depth_;
    for (int term = 0; term < depth_; term += together) {
      for (int column = 0, count = 0; column < width(); column += count) {
        count = panel_width(width() - column);
        copy_rows(panels_ + std::int64_t{column} * depth_ + term * padded(count),
                  block + term * b.row_stride * kParts + column * b.column_stride,
                  least(together, depth_ - term), count);
      }
    }
  }

  RUSHLIGHT_INLINE void copy_rows(Real* to, const Real* from, std::int64_t rows, int count) const {
    const Matrices& b = products_.b;
    const std::int64_t pitch = b.row_stride * kParts;
    if (b.column_stride != 1 && rows <= kShallow) {
      const std::int64_t step = b.column_stride;
      for (; rows > 0; --rows, to += padded(count), from += pitch) {
#pragma GCC unroll 4
        for (int i = 0; i < count; i += kParts) std::memcpy(to + i, from + i * step, kElementBytes);
      }
      return;
    }
    if (b.column_stride != 1) {
      return copy_(reinterpret_cast<std::byte*>(to), reinterpret_cast<const std::byte*>(from),
                   {count / kParts, 1, b.column_stride},
                   {rows, padded(count) / kParts, b.row_stride});
    }
    for (; rows > 0; --rows, to += padded(count), from += pitch) {
      __builtin_prefetch(from + kRowsCopiedTogether * pitch, 0, 2);
      for (int i = 0; i + kWidth < count; i += kWidth) store(to + i, load(from + i));
      store(to + count - kWidth, load(from + count - kWidth));
    }
  }

  /// `b_block` is null if the panels are copies.
  void multiply_strip(const Strip& strip, const Real* b_block) {
    for (int column = 0, number = 0; column < width(); ++number) {
      const int count = panel_width(width() - column);
      const Panel<Real> panel =
          b_block != nullptr
              ? Panel<Real>{b_block + column, products_.b.row_stride * kParts, count, depth_}
              : Panel<Real>{panels_ + std::int64_t{column} * depth_, padded(count), count, depth_};
      const Real* below =
          strip.lines.starts[0] + (kRows + least(number, kRows - 1)) * strip.a_pitch;
      const Upcoming row_below{reinterpret_cast<const std::byte*>(below),
                               2 * strip.lines.step * std::int64_t{sizeof(Real)}};
      multiply_tile<kMostVectors>(strip, panel, column, lookahead_.take(depth_ / 2, row_below));
      column += count;
    }
  }

  template <int kVectors>
  void multiply_tile(const Strip& strip, const Panel<Real>& panel, int column,
                     Upcoming upcoming) const {
    if constexpr (kVectors > 1) {
      if (panel.width <= (kVectors - 1) * kWidth) {
        return multiply_tile<kVectors - 1>(strip, panel, column, upcoming);
      }
    }
    if (depth_ > kShallow) {
      prefetch<kVectors>(strip.out, strip.rows, column);
      if (strip.adds_bias && strip.addend.data != nullptr) {
        prefetch<kVectors>(strip.addend, strip.rows, column);
      }
    }
    V sums[kSumRows][kVectors];
    sum_tile(sums, strip.lines, panel, upcoming);

    const Rows out{strip.out.data + column, strip.out.pitch};
    if (strip.addend.data == nullptr && alpha_.is_one()) {
      return store_tile(out, strip.rows, sums, panel, [](V sum, int, int) { return sum; });
    }
    store_tile(out, strip.rows, sums, panel, [&](V sum, int row, int place) {
      if (strip.addend.data == nullptr) return alpha_.times(sum);
      const V addend = load(strip.addend.data + row * strip.addend.pitch + column + place);
      return alpha_.times(sum) + (strip.adds_bias ? beta_.times(addend) : addend);
    });
  }

  /// Its arguments are copies, which the compiler need not read again after each store.
  template <int kVectors, class Finish>
  RUSHLIGHT_INLINE void store_tile(Rows out, int rows, const V (&sums)[kSumRows][kVectors],
                                   Panel<Real> panel, Finish finish) const {
    const V of_real = of_real_;
    const V of_imaginary = of_imaginary_;
    for (int i = 0; i < rows; ++i, out.data += out.pitch) {
      // A row is read whole before it is stored, since its vectors may overlap.
      V results[kVectors];
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j) {
        V sum = sums[i * kParts][j];
        if constexpr (kParts == 2) {
          sum = math::multiply_add(of_imaginary, swapped(sums[2 * i + 1][j]), of_real * sum);
        }
        results[j] = finish(sum, i, panel.place(j, kVectors));
      }
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j) store(out.data + panel.place(j, kVectors), results[j]);
    }
  }

  template <int kVectors>
  RUSHLIGHT_INLINE static void prefetch(Rows rows, int count, int column) {
    for (int i = 0; i < count; ++i) {
#pragma GCC unroll 5
      for (int j = 0; j <= kVectors * kWidth; j += kLineBytes / sizeof(Real)) {
        __builtin_prefetch(rows.data + i * rows.pitch + column + j);
      }
    }
  }

  const SmallProducts& products_;
  StridedCopy copy_;
  Real* copied_rows_;
  Real* panels_;
  Factor alpha_;
  Factor beta_;
  /// The signs with which the sums over a's real and imaginary parts enter the result's parts.
  V of_real_;
  V of_imaginary_;
  Lookahead lookahead_;
  int depth_ = 0;
};

template <class Real, int kParts>
void multiply(const SmallProducts& products, std::int64_t begin, std::int64_t end, void* scratch) {
  Multiplier<Real, kParts> multiplier(products, scratch);
  for (std::int64_t i = begin; i < end; ++i) multiplier.multiply(i, i + 1 < end);
}

template <class Real, int kParts>
constexpr BlockKernel kKernel = {.vector_columns = kLanes<Real> / kParts,
                                 .tile_columns = kMostVectors * kLanes<Real> / kParts,
                                 .tile_rows = Multiplier<Real, kParts>::kRows,
                                 .run = multiply<Real, kParts>};

}  // namespace

BlockKernel block_kernel(ScalarType dtype) {
  switch (dtype) {
    case kFloat: return kKernel<float, 1>;
    case kDouble: return kKernel<double, 1>;
    case kComplexFloat: return kKernel<float, 2>;
    default: return kKernel<double, 2>;
  }
}

}  // namespace rushlight::cpu::RUSHLIGHT_SET
