#include "cpu/strided_copy.h"

#include <cstring>

#include "cpu/simd/vector.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

/// Shorter rows are not worth a loop, or a call, of their own.
constexpr std::int64_t kShortRow = 8;
constexpr std::int64_t kChunkBytes = 16;

template <std::int64_t kSize>
void fill_row(std::byte* destination, const std::byte* element, std::int64_t count) {
  constexpr std::int64_t kRepeats = 2 * kChunkBytes / kSize;
  std::byte pattern[kRepeats * kSize];
#pragma GCC unroll 32
  for (std::int64_t i = 0; i < kRepeats; ++i) std::memcpy(pattern + i * kSize, element, kSize);
  for (; count >= kRepeats; count -= kRepeats, destination += sizeof(pattern)) {
    std::memcpy(destination, pattern, sizeof(pattern));
  }
  for (; count > 0; --count, destination += kSize) std::memcpy(destination, pattern, kSize);
}

/// For a source with a stride of 2, as the parts of complex numbers have.
template <std::int64_t kSize>
void copy_every_other(std::byte* destination, const std::byte* source, std::int64_t count) {
  std::int64_t done = 0;
  if constexpr (kSize == 4 || kSize == 8) {
    using Word = hwy::UnsignedFromSize<kSize>;
    const typename Vector<Word>::Tag tag;
    const auto* from = reinterpret_cast<const Word*>(source);
    // The gap after the last element may not be there.
    for (; done + kLanes<Word> < count; done += kLanes<Word>, from += 2 * kLanes<Word>) {
      hn::StoreU(hn::ConcatEven(tag, load(from + kLanes<Word>).raw, load(from).raw), tag,
                 reinterpret_cast<Word*>(destination) + done);
    }
  }
  for (; done < count; ++done)
    std::memcpy(destination + done * kSize, source + 2 * done * kSize, kSize);
}

template <std::int64_t kSize>
void copy_by_rows(std::byte* destination, const std::byte* source, CopyAxis inner, CopyAxis outer) {
  for (std::int64_t row = 0; row < outer.count; ++row) {
    std::byte* to = destination + row * outer.destination_stride * kSize;
    const std::byte* from = source + row * outer.source_stride * kSize;
    if (inner.destination_stride == 1 && inner.source_stride == 1) {
      std::memcpy(to, from, inner.count * kSize);
    } else if (inner.destination_stride == 1 && inner.source_stride == 0) {
      fill_row<kSize>(to, from, inner.count);
    } else if (inner.destination_stride == 1 && inner.source_stride == 2) {
      copy_every_other<kSize>(to, from, inner.count);
    } else {
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < inner.count; ++i) {
        std::memcpy(to + i * inner.destination_stride * kSize,
                    from + i * inner.source_stride * kSize, kSize);
      }
    }
  }
}

template <std::int64_t kSize>
void copy_along_longer(std::byte* destination, const std::byte* source, CopyAxis inner,
                       CopyAxis outer) {
  const bool swap = inner.count < kShortRow && inner.count < outer.count;
  copy_by_rows<kSize>(destination, source, swap ? outer : inner, swap ? inner : outer);
}

/// Transposes a square whose rows are one chunk each. The strides are in bytes.
template <std::int64_t kSize>
RUSHLIGHT_INLINE void transpose_square(std::byte* destination, std::int64_t destination_stride,
                                       const std::byte* source, std::int64_t source_stride) {
  constexpr int kSide = kChunkBytes / kSize;
  const hn::Full128<std::uint8_t> bytes;
  const hn::Full128<hwy::UnsignedFromSize<kSize>> tag;
  hn::Vec<decltype(tag)> rows[kSide];
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) {
    rows[i] = hn::BitCast(
        tag, hn::LoadU(bytes, reinterpret_cast<const std::uint8_t*>(source + i * source_stride)));
  }
  // Each perfect shuffle moves one bit of the row number into the column number.
#pragma GCC unroll 4
  for (int round = 1; round < kSide; round *= 2) {
    hn::Vec<decltype(tag)> shuffled[kSide];
#pragma GCC unroll 8
    for (int i = 0; i < kSide / 2; ++i) {
      shuffled[2 * i] = hn::InterleaveLower(tag, rows[i], rows[i + kSide / 2]);
      shuffled[2 * i + 1] = hn::InterleaveUpper(tag, rows[i], rows[i + kSide / 2]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) rows[i] = shuffled[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) {
    hn::StoreU(hn::BitCast(bytes, rows[i]), bytes,
               reinterpret_cast<std::uint8_t*>(destination + i * destination_stride));
  }
}

/// The destination is contiguous along `inner` and the source along `outer`.
template <std::int64_t kSize>
void transpose(std::byte* destination, const std::byte* source, CopyAxis inner, CopyAxis outer) {
  constexpr std::int64_t kSide = kChunkBytes / kSize;
  constexpr std::int64_t kRowsAhead = 8;
  const std::int64_t to_stride = outer.destination_stride * kSize;
  const std::int64_t from_stride = inner.source_stride * kSize;
  const std::int64_t columns = inner.count / kSide * kSide;
  const std::int64_t rows = outer.count / kSide * kSide;
  for (std::int64_t column = 0; column < columns; column += kSide) {
    const std::byte* from = source + column * from_stride;
    // The source's runs are too short for the processor to foresee the next.
    for (std::int64_t ahead = kRowsAhead;
         ahead < kRowsAhead + kSide && column + ahead < inner.count; ++ahead) {
      for (std::int64_t at = 0; at < rows * kSize; at += 64)
        __builtin_prefetch(from + ahead * from_stride + at);
    }
    for (std::int64_t row = 0; row < rows; row += kSide) {
      transpose_square<kSize>(destination + row * to_stride + column * kSize, to_stride,
                              from + row * kSize, from_stride);
    }
  }
  if (columns < inner.count) {
    copy_along_longer<kSize>(destination + columns * kSize, source + columns * from_stride,
                             {inner.count - columns, 1, inner.source_stride}, outer);
  }
  if (rows < outer.count) {
    copy_along_longer<kSize>(destination + rows * to_stride, source + rows * kSize,
                             {columns, 1, inner.source_stride},
                             {outer.count - rows, outer.destination_stride, 1});
  }
}

template <std::int64_t kSize>
void strided_copy(std::byte* destination, const std::byte* source, CopyAxis inner, CopyAxis outer) {
  if constexpr (kSize < kChunkBytes) {
    if (inner.destination_stride == 1 && inner.source_stride > 1 && outer.source_stride == 1) {
      transpose<kSize>(destination, source, inner, outer);
      return;
    }
  }
  copy_along_longer<kSize>(destination, source, inner, outer);
}

}  // namespace

StridedCopy find_strided_copy(std::int64_t element_size) {
  switch (element_size) {
    case 1: return strided_copy<1>;
    case 2: return strided_copy<2>;
    case 4: return strided_copy<4>;
    case 8: return strided_copy<8>;
    default: return strided_copy<16>;
  }
}

}  // namespace rushlight::cpu::RUSHLIGHT_SET
