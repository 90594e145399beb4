#pragma once

// Moves lines between memory and vectors that hold one entry of each.

#include <cstddef>
#include <cstdint>

#include "cpu/simd/vector.h"

namespace rushlight::cpu::RUSHLIGHT_SET {

/// Up to a vector's count of lines, of real or complex numbers. Strides are in bytes.
template <class T>
class LaneLines {
  using V = Vector<T>;
  using Entry = math::Complex<V>;
  using Tag = typename V::Tag;
  using Raw = typename V::Raw;

  static constexpr int kWidth = V::kLanes;
  static constexpr int kCacheLine = 64;
  static constexpr int kPageBytes = 4096;
  /// Rows that are far apart defeat the processor's own prefetching.
  static constexpr int kRowsAhead = 12;

 public:
  LaneLines(const std::byte* first, std::int64_t lines, std::int64_t stride, std::int64_t entries,
            std::int64_t step, bool is_real)
      : first_(const_cast<std::byte*>(first)),
        lines_(lines),
        stride_(stride),
        entries_(entries),
        step_(step),
        parts_(is_real ? 1 : 2) {}

  /// Imaginary parts are multiplied by `sign`. Lanes without a line get any value.
  [[gnu::noinline, gnu::flatten]] void read(Entry* to, T sign) const {
    if (lie_side_by_side()) {
      for (std::int64_t i = 0; i < entries_; ++i) {
        prefetch_row<0>(i + kRowsAhead);
        const Entry z = parts_ == 2 ? load(as_complex(at(0, i))) : Entry{load(at(0, i)), T{0}};
        to[i] = {z.re, z.im * sign};
      }
    } else if (fill_squares()) {
      for_each_square([&](std::int64_t start, T* const* lines) {
        Raw rows[kWidth];
#pragma GCC unroll 16
        for (int i = 0; i < kWidth; ++i) rows[i] = hn::LoadU(Tag(), lines[i] + start);
        transpose(rows);
        put_columns(to, start, rows, sign);
      });
    } else {
      for (std::int64_t i = 0; i < entries_; ++i) {
        T* lanes = reinterpret_cast<T*>(to + i);
        store(lanes, V(T{0}));
        store(lanes + kWidth, V(T{0}));
        for (int line = 0; line < lines_; ++line) {
          lanes[line] = at(line, i)[0];
          if (parts_ == 2) lanes[kWidth + line] = at(line, i)[1] * sign;
        }
      }
    }
  }

  /// Entry i is `from[places[i]]`, with its parts multiplied by those of `factors`.
  [[gnu::noinline, gnu::flatten]] void write(const Entry* from, const std::int32_t* places,
                                             const Entry& factors) const {
    const V real_factor = factors.re;
    const V imaginary_factor = factors.im;
    // Adding zero leaves no negative zeros of conjugates.
    const auto result = [&](std::int64_t i) {
      const Entry z = from[places[i]];
      return Entry{math::multiply_add(z.re, real_factor, T{0}),
                   math::multiply_add(z.im, imaginary_factor, T{0})};
    };
    if (lie_side_by_side()) {
      for (std::int64_t i = 0; i < entries_; ++i) {
        prefetch_row<1>(i + kRowsAhead);
        parts_ == 2 ? store(as_complex(at(0, i)), result(i)) : store(at(0, i), result(i).re);
      }
    } else if (fill_squares()) {
      for_each_square([&](std::int64_t start, T* const* lines) {
        Raw rows[kWidth];
        take_columns(rows, start, result);
        transpose(rows);
        // The last line's own lane comes after the spare ones.
#pragma GCC unroll 16
        for (int i = kWidth - 1; i >= 0; --i) hn::StoreU(rows[i], Tag(), lines[i] + start);
      });
    } else {
      for (std::int64_t i = 0; i < entries_; ++i) {
        const Entry z = result(i);
        T lanes[2 * kWidth];
        store(lanes, z.re);
        store(lanes + kWidth, z.im);
        for (int line = 0; line < lines_; ++line) {
          at(line, i)[0] = lanes[line];
          if (parts_ == 2) at(line, i)[1] = lanes[kWidth + line];
        }
      }
    }
  }

 private:
  RUSHLIGHT_INLINE static std::complex<T>* as_complex(T* parts) {
    return reinterpret_cast<std::complex<T>*>(parts);
  }
  RUSHLIGHT_INLINE T* at(std::int64_t line, std::int64_t entry) const {
    return reinterpret_cast<T*>(first_ + line * stride_ + entry * step_);
  }
  RUSHLIGHT_INLINE std::int64_t entry_bytes() const { return parts_ * std::int64_t{sizeof(T)}; }
  RUSHLIGHT_INLINE bool lie_side_by_side() const {
    return lines_ == kWidth && stride_ == entry_bytes();
  }
  RUSHLIGHT_INLINE bool fill_squares() const {
    return step_ == entry_bytes() && entries_ * parts_ >= kWidth && lines_ > 1;
  }

  template <int kForWriting>
  RUSHLIGHT_INLINE void prefetch_row(std::int64_t entry) const {
    const std::uintptr_t row = reinterpret_cast<std::uintptr_t>(first_) + entry * step_;
#pragma GCC unroll 2
    for (std::size_t offset = 0; offset < sizeof(Entry); offset += kCacheLine) {
      __builtin_prefetch(reinterpret_cast<const void*>(row + offset), kForWriting);
    }
  }

  /// Covers the lines' real numbers with runs of a vector's length. Spare lanes repeat the last.
  template <class Move>
  RUSHLIGHT_INLINE void for_each_square(Move move) const {
    T* lines[kWidth];
    for (int i = 0; i < kWidth; ++i) lines[i] = at(i < lines_ ? i : lines_ - 1, 0);
    const std::int64_t last = entries_ * parts_ - kWidth;
    // Short lines share pages, and going through them by turns also defeats prefetching.
    const bool are_short = stride_ <= kPageBytes;
    std::uintptr_t upcoming = reinterpret_cast<std::uintptr_t>(first_) + kWidth * stride_;
    for (std::int64_t start = 0; start < last + kWidth; start += kWidth) {
      if (are_short) {
#pragma GCC unroll 16
        for (std::size_t done = 0; done < kWidth * sizeof(V); done += kCacheLine) {
          __builtin_prefetch(reinterpret_cast<const void*>(upcoming + done), 0, 2);
        }
        upcoming += kWidth * sizeof(V);
      }
      move(start < last ? start : last, lines);
    }
  }

  RUSHLIGHT_INLINE void put_columns(Entry* to, std::int64_t start, const Raw* rows, V sign) const {
    if (parts_ == 2) {
#pragma GCC unroll 8
      for (int i = 0; i < kWidth / 2; ++i) {
        to[start / 2 + i] = {V(rows[2 * i]), V(rows[2 * i + 1]) * sign};
      }
    } else {
#pragma GCC unroll 16
      for (int i = 0; i < kWidth; ++i) to[start + i] = {V(rows[i]), T{0}};
    }
  }

  template <class Result>
  RUSHLIGHT_INLINE void take_columns(Raw* rows, std::int64_t start, const Result& result) const {
    if (parts_ == 2) {
#pragma GCC unroll 8
      for (int i = 0; i < kWidth / 2; ++i) {
        const Entry z = result(start / 2 + i);
        rows[2 * i] = z.re.raw;
        rows[2 * i + 1] = z.im.raw;
      }
    } else {
#pragma GCC unroll 16
      for (int i = 0; i < kWidth; ++i) rows[i] = result(start + i).re.raw;
    }
  }

  /// Within each block of 16 bytes by rounds of perfect shuffles, and then among the blocks.
  RUSHLIGHT_INLINE static void transpose(Raw (&rows)[kWidth]) {
    constexpr int kBlock = 16 / sizeof(T);
#pragma GCC unroll 2
    for (int round = 1; round < kBlock; round *= 2) {
      Raw shuffled[kWidth];
#pragma GCC unroll 16
      for (int i = 0; i < kWidth; i += 2) {
        const int upper = i - i % kBlock / 2;
        shuffled[i] = hn::InterleaveLower(Tag(), rows[upper], rows[upper + kBlock / 2]);
        shuffled[i + 1] = hn::InterleaveUpper(Tag(), rows[upper], rows[upper + kBlock / 2]);
      }
#pragma GCC unroll 16
      for (int i = 0; i < kWidth; ++i) rows[i] = shuffled[i];
    }
    if constexpr (kWidth == 4 * kBlock) {
#pragma GCC unroll 8
      for (int pair = 0; pair < kWidth / 2; ++pair) {
        const int i = pair + pair / kBlock * kBlock;
        const Raw upper = rows[i];
        rows[i] = hn::OddEvenBlocks(hn::SwapAdjacentBlocks(rows[i + kBlock]), upper);
        rows[i + kBlock] = hn::OddEvenBlocks(rows[i + kBlock], hn::SwapAdjacentBlocks(upper));
      }
    }
    if constexpr (kWidth > kBlock) {
#pragma GCC unroll 8
      for (int i = 0; i < kWidth / 2; ++i) {
        const Raw upper = rows[i];
        rows[i] = hn::ConcatLowerLower(Tag(), rows[i + kWidth / 2], upper);
        rows[i + kWidth / 2] = hn::ConcatUpperUpper(Tag(), rows[i + kWidth / 2], upper);
      }
    }
  }

  std::byte* first_;
  std::int64_t lines_;
  std::int64_t stride_;
  std::int64_t entries_;
  std::int64_t step_;
  int parts_;
};

}  // namespace rushlight::cpu::RUSHLIGHT_SET
