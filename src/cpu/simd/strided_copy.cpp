#include "cpu/strided_copy.h"

#include <cstring>

#include "cpu/simd/vector.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

/// Shorter rows are not worth a loop, or a call, of their own.
constexpr std::int64_t kShortRow = 8;
constexpr std::int64_t kChunkBytes = 16;
constexpr std::int64_t kLineBytes = 64;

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

/// Fills packed rows with one element each, and returns how many. A row's last vector spills into
/// the next rows, so the last few are left.
template <std::int64_t kSize>
std::int64_t spread_over_rows(std::byte* destination, const std::byte* source, std::int64_t length,
                              CopyAxis rows) {
  using Word = hwy::UnsignedFromSize<kSize>;
  const std::int64_t count =
      rows.count - (length % kLanes<Word> == 0 ? 0 : kLanes<Word> / length + 1);
  auto* row = reinterpret_cast<Word*>(destination);
  for (std::int64_t i = 0; i < count; ++i, row += length, source += rows.source_stride * kSize) {
    Word word;
    std::memcpy(&word, source, kSize);
    const Vector<Word> everywhere = word;
    store(row, everywhere);
    for (std::int64_t at = kLanes<Word>; at < length; at += kLanes<Word>)
      store(row + at, everywhere);
  }
  return count < 0 ? 0 : count;
}

/// Repeats what the destination starts with, doubling it each time.
void repeat_start(std::byte* destination, std::int64_t filled, std::int64_t bytes) {
  for (; filled < bytes; filled *= 2) {
    std::memcpy(destination + filled, destination,
                filled < bytes - filled ? filled : bytes - filled);
  }
}

/// A chunk from each of as many places as the vector has chunks.
template <class Tag>
RUSHLIGHT_INLINE hn::Vec<Tag> load_chunks(Tag tag, const std::byte* first, std::int64_t stride) {
  constexpr std::int64_t kChunks = hn::MaxLanes(Tag()) / kChunkBytes;
  if constexpr (kChunks == 1) {
    return hn::LoadU(tag, reinterpret_cast<const std::uint8_t*>(first));
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_chunks(half, first + kChunks / 2 * stride, stride),
                       load_chunks(half, first, stride));
  }
}

/// Transposes squares whose rows are one chunk each, as many side by side as `Bytes` holds, and
/// stores their first `count` rows. The strides are in bytes.
template <std::int64_t kSize, class Bytes>
RUSHLIGHT_INLINE void transpose_squares(std::byte* destination, std::int64_t destination_stride,
                                        const std::byte* source, std::int64_t source_stride,
                                        std::int64_t count) {
  constexpr int kSide = kChunkBytes / kSize;
  const Bytes bytes;
  const hn::Repartition<hwy::UnsignedFromSize<kSize>, Bytes> tag;
  hn::Vec<decltype(tag)> rows[kSide];
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) {
    rows[i] =
        hn::BitCast(tag, load_chunks(bytes, source + i * source_stride, kSide * source_stride));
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
    if (i >= count) break;
    hn::StoreU(hn::BitCast(bytes, rows[i]), bytes,
               reinterpret_cast<std::uint8_t*>(destination + i * destination_stride));
  }
}

/// Asks for runs of memory that are too short for the processor to foresee, a few lines at a time.
struct RunFetcher {
  RUSHLIGHT_INLINE void fetch(std::int64_t lines) {
    for (; lines > 0; --lines) {
      __builtin_prefetch(run + at, 0, 2);
      at += kLineBytes;
      if (at < run_bytes) continue;
      at = 0;
      run += pitch;
    }
  }

  const std::byte* run;
  std::int64_t run_bytes;
  std::int64_t pitch;
  std::int64_t at = 0;
};

/// Transposes strips of `kWidth` bytes of the destination's rows, and returns how many columns that
/// made. A chunk may reach beyond its row of the source, so the last few columns may be left.
template <std::int64_t kSize, std::int64_t kWidth, class Bytes>
std::int64_t transpose_strips(std::byte* destination, const std::byte* source, CopyAxis inner,
                              CopyAxis outer) {
  constexpr std::int64_t kSide = kChunkBytes / kSize;
  constexpr std::int64_t kColumns = kWidth / kSize;
  constexpr std::int64_t kVectorBytes = hn::MaxLanes(Bytes());
  const std::int64_t to_stride = outer.destination_stride * kSize;
  const std::int64_t from_stride = inner.source_stride * kSize;
  const std::int64_t beyond = -outer.count & (kSide - 1);
  const std::int64_t safe = inner.count - (beyond + inner.source_stride - 1) / inner.source_stride;
  const bool has_gaps = from_stride > kLineBytes;
  std::int64_t column = 0;
  for (; column + kColumns <= safe; column += kColumns) {
    const std::byte* from = source + column * from_stride;
    std::byte* to = destination + column * kSize;
    RunFetcher next_strip{from + kColumns * from_stride, outer.count * kSize, from_stride};
    for (std::int64_t row = 0; row < outer.count; row += kSide) {
      if (has_gaps) next_strip.fetch((kColumns * kChunkBytes + kLineBytes - 1) / kLineBytes);
      for (std::int64_t at = 0; at < kWidth; at += kVectorBytes) {
        transpose_squares<kSize, Bytes>(to + row * to_stride + at, to_stride,
                                        from + row * kSize + at / kSize * from_stride, from_stride,
                                        outer.count - row);
      }
    }
  }
  return column;
}

/// The destination is contiguous along `inner` and the source along `outer`.
template <std::int64_t kSize>
void transpose(std::byte* destination, const std::byte* source, CopyAxis inner, CopyAxis outer) {
  const auto skip = [&](std::int64_t columns) {
    destination += columns * kSize;
    source += columns * inner.source_stride * kSize;
    inner.count -= columns;
  };
  // Whole lines, since rows whose distance is a power of two evict each other from the cache.
  skip(transpose_strips<kSize, kLineBytes, Vector<std::uint8_t>::Tag>(destination, source, inner,
                                                                      outer));
  // Without the rows that fill no chunk, no column must be left for reaching too far.
  const std::int64_t spare = outer.count % (kChunkBytes / kSize);
  outer.count -= spare;
  copy_along_longer<kSize>(destination + outer.count * outer.destination_stride * kSize,
                           source + outer.count * kSize, inner,
                           {spare, outer.destination_stride, 1});
  skip(transpose_strips<kSize, kChunkBytes, hn::Full128<std::uint8_t>>(destination, source, inner,
                                                                       outer));
  if (inner.count > 0) copy_along_longer<kSize>(destination, source, inner, outer);
}

template <std::int64_t kSize>
void strided_copy(std::byte* destination, const std::byte* source, CopyAxis inner, CopyAxis outer) {
  const std::int64_t row_bytes = inner.count * kSize;
  const bool packs =
      inner.destination_stride == 1 && outer.destination_stride == inner.count && inner.count > 1;
  if (packs && outer.source_stride == 0 && outer.count > kShortRow && row_bytes < kLineBytes) {
    copy_by_rows<kSize>(destination, source, inner, {});
    return repeat_start(destination, row_bytes, outer.count * row_bytes);
  }
  if constexpr (kSize < kChunkBytes) {
    if (inner.destination_stride == 1 && inner.source_stride > 1 && outer.source_stride == 1) {
      transpose<kSize>(destination, source, inner, outer);
      return;
    }
    if (packs && inner.source_stride == 0) {
      const std::int64_t done = spread_over_rows<kSize>(destination, source, inner.count, outer);
      destination += done * row_bytes;
      source += done * outer.source_stride * kSize;
      outer.count -= done;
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
