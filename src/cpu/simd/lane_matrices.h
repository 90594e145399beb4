#pragma once

// Moves matrices between memory, where each lies by itself, and vectors that hold one entry of
// many.

#include <complex>
#include <cstdint>
#include <type_traits>

#include "cpu/simd/vector.h"
#include "cpu/small_matrices.h"

namespace rushlight::cpu::RUSHLIGHT_SET {

/// The members of a batch from `first` on, one in each lane. Lanes beyond `end` repeat the last.
template <class T>
class LaneMatrices {
  using Entry = LanesOf<T>;
  using Real = decltype(std::real(T()));
  using Tag = typename Vector<Real>::Tag;
  using Raw = typename Vector<Real>::Raw;

  static constexpr int kParts = std::is_same_v<T, Real> ? 1 : 2;
  /// Shuffles are cheap within a block of 16 bytes, and blocks go to their places as they load.
  static constexpr int kBlockReals = 16 / sizeof(Real);
  static constexpr int kBlockEntries = 16 / sizeof(T);

 public:
  LaneMatrices(const Matrices& matrices, std::int64_t first, std::int64_t end)
      : matrices_(matrices) {
    for (int lane = 0; lane < kLanes<T>; ++lane) {
      const std::int64_t member = first + lane < end ? first + lane : end - 1;
      members_[lane] =
          reinterpret_cast<Real*>(matrices.data) + member * matrices.batch_stride * kParts;
    }
  }

  /// Entry (i, j) goes to `entries[i * pitch + j]`.
  [[gnu::noinline, gnu::flatten]] void read(Entry* entries, int pitch) const {
    std::uintptr_t upcoming = next_members();
    traverse(
        entries, pitch,
        [&](std::int64_t offset, Entry* to, int step) {
          read_block(offset, to, step);
          prefetch_blocks(upcoming);
        },
        [&](std::int64_t offset, Real* lanes) {
          for (int lane = 0; lane < kLanes<T>; ++lane) lanes[lane] = members_[lane][offset];
        });
    if constexpr (kParts == 2) {
      if (matrices_.conj) conjugate(entries, pitch);
    }
  }

  [[gnu::noinline, gnu::flatten]] void write(Entry* entries, int pitch) const {
    std::uintptr_t upcoming = next_members();
    traverse(
        entries, pitch,
        [&](std::int64_t offset, Entry* from, int step) {
          write_block(offset, from, step);
          prefetch_blocks(upcoming);
        },
        [&](std::int64_t offset, const Real* lanes) {
          for (int lane = 0; lane < kLanes<T>; ++lane) members_[lane][offset] = lanes[lane];
        });
  }

 private:
  RUSHLIGHT_INLINE std::uintptr_t next_members() const {
    return reinterpret_cast<std::uintptr_t>(members_[0]) + matrices_.batch_stride * sizeof(Entry);
  }

  /// Visiting many members by turns defeats the processor's own prefetching.
  RUSHLIGHT_INLINE static void prefetch_blocks(std::uintptr_t& upcoming) {
    for (int i = 0; i < kLanes<T> * 16; i += 64) {
      __builtin_prefetch(reinterpret_cast<const void*>(upcoming + i));
    }
    upcoming += kLanes<T> * 16;
  }

  /// Covers the matrix with blocks along its rows or columns, or else with single real numbers.
  template <class MoveBlock, class MoveReal>
  RUSHLIGHT_INLINE void traverse(Entry* entries, int pitch, MoveBlock move_block,
                                 MoveReal move_real) const {
    const Matrices m = matrices_;
    const bool along_rows = m.column_stride == 1 && m.columns >= kBlockEntries;
    if (along_rows || (m.row_stride == 1 && m.rows >= kBlockEntries)) {
      const int lines = along_rows ? m.rows : m.columns;
      const int last = (along_rows ? m.columns : m.rows) - kBlockEntries;
      const std::int64_t line_stride = along_rows ? m.row_stride : m.column_stride;
      const int line_step = along_rows ? pitch : 1;
      const int step = along_rows ? 1 : pitch;
      for (int line = 0; line < lines; ++line) {
        for (int next = 0; next < last + kBlockEntries; next += kBlockEntries) {
          const int i = next < last ? next : last;
          move_block((line * line_stride + i) * kParts, entries + line * line_step + i * step,
                     step);
        }
      }
      return;
    }
    for (int i = 0; i < m.rows; ++i) {
      for (int j = 0; j < m.columns; ++j) {
        for (int part = 0; part < kParts; ++part) {
          move_real((i * m.row_stride + j * m.column_stride) * kParts + part,
                    reinterpret_cast<Real*>(entries + i * pitch + j) + part * kLanes<T>);
        }
      }
    }
  }

  void conjugate(Entry* entries, int pitch) const {
    for (int i = 0; i < matrices_.rows; ++i) {
      Entry* row = entries + i * pitch;
      for (int j = 0; j < matrices_.columns; ++j) row[j].im = -row[j].im;
    }
  }

  /// The vector for real number `i` of a block whose entries are `step` apart.
  RUSHLIGHT_INLINE static Raw& place(Entry* entries, int step, int i) {
    if constexpr (kParts == 1) {
      return entries[i * step].raw;
    } else {
      return i % 2 == 0 ? entries[i / 2 * step].re.raw : entries[i / 2 * step].im.raw;
    }
  }

  RUSHLIGHT_INLINE void read_block(std::int64_t offset, Entry* entries, int step) const {
    Raw blocks[kBlockReals];
#pragma GCC unroll 4
    for (int i = 0; i < kBlockReals; ++i) blocks[i] = load_blocks(Tag(), members_ + i, offset);
    transpose(blocks);
#pragma GCC unroll 4
    for (int i = 0; i < kBlockReals; ++i) place(entries, step, i) = blocks[i];
  }

  RUSHLIGHT_INLINE void write_block(std::int64_t offset, Entry* entries, int step) const {
    Raw blocks[kBlockReals];
#pragma GCC unroll 4
    for (int i = 0; i < kBlockReals; ++i) blocks[i] = place(entries, step, i);
    transpose(blocks);
#pragma GCC unroll 4
    for (int i = 0; i < kBlockReals; ++i) store_blocks(Tag(), blocks[i], members_ + i, offset);
  }

  /// A block from every `kBlockReals`-th member.
  template <class D>
  RUSHLIGHT_INLINE static hn::Vec<D> load_blocks(D tag, Real* const* members, std::int64_t offset) {
    if constexpr (hn::MaxLanes(D()) == kBlockReals) {
      return hn::LoadU(tag, *members + offset);
    } else {
      const hn::Half<D> half;
      return hn::Combine(tag, load_blocks(half, members + hn::MaxLanes(half), offset),
                         load_blocks(half, members, offset));
    }
  }

  template <class D>
  RUSHLIGHT_INLINE static void store_blocks(D tag, hn::Vec<D> blocks, Real* const* members,
                                            std::int64_t offset) {
    if constexpr (hn::MaxLanes(D()) == kBlockReals) {
      hn::StoreU(blocks, tag, *members + offset);
    } else {
      const hn::Half<D> half;
      store_blocks(half, hn::LowerHalf(half, blocks), members, offset);
      store_blocks(half, hn::UpperHalf(half, blocks), members + hn::MaxLanes(half), offset);
    }
  }

  /// Transposes the square that the vectors form in each block, by rounds of perfect shuffles.
  RUSHLIGHT_INLINE static void transpose(Raw (&vectors)[kBlockReals]) {
    constexpr int kHalf = kBlockReals / 2;
#pragma GCC unroll 2
    for (int round = 1; round < kBlockReals; round *= 2) {
      Raw shuffled[kBlockReals];
#pragma GCC unroll 2
      for (int i = 0; i < kHalf; ++i) {
        shuffled[2 * i] = hn::InterleaveLower(Tag(), vectors[i], vectors[i + kHalf]);
        shuffled[2 * i + 1] = hn::InterleaveUpper(Tag(), vectors[i], vectors[i + kHalf]);
      }
#pragma GCC unroll 4
      for (int i = 0; i < kBlockReals; ++i) vectors[i] = shuffled[i];
    }
  }

  const Matrices& matrices_;
  Real* members_[kLanes<T>];
};

/// One element in every lane.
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

/// Stores an integer for each member from `first` on, and returns whether any is not zero.
template <class Integer>
RUSHLIGHT_INLINE bool store_info(std::int32_t* info, std::int64_t first, std::int64_t end,
                                 Vector<Integer> positions) {
  Integer lanes[kLanes<Integer>];
  store(lanes, positions);
  for (int lane = 0; lane < kLanes<Integer> && first + lane < end; ++lane) {
    info[first + lane] = static_cast<std::int32_t>(lanes[lane]);
  }
  return (positions != Integer{0}).any();
}

/// `function_for(std::type_identity<T>())` gives the kernel's function for the element type `T`.
template <class FunctionFor>
RUSHLIGHT_INLINE auto choose_lane_kernel(ScalarType dtype, FunctionFor function_for) {
  const auto kernel = [&]<class T>(std::type_identity<T> type) {
    return LaneKernel{kLanes<T>, function_for(type)};
  };
  switch (dtype) {
    case kFloat: return kernel(std::type_identity<float>());
    case kDouble: return kernel(std::type_identity<double>());
    case kComplexFloat: return kernel(std::type_identity<std::complex<float>>());
    default: return kernel(std::type_identity<std::complex<double>>());
  }
}

}  // namespace rushlight::cpu::RUSHLIGHT_SET
