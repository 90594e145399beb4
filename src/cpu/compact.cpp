// A mask is read twice, in chunks: once to count, so that each chunk knows its first row, and once
// to do the work. Both take eight flags at a time and branch on none.

#include "cpu/compact.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "core/tensors.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

using Job = CompactPlan::Job;

constexpr std::int64_t kChunk = 32768;
/// Positions within a block fit a byte, and so do sums of its words, byte by byte.
constexpr std::int64_t kBlock = 256;
constexpr std::int64_t kWord = 8;
constexpr std::uint64_t kEachByte = 0x0101010101010101;

/// For each set of eight flags, the positions of the true ones, a byte each.
constexpr std::array<std::uint64_t, 256> kPositions = [] {
  std::array<std::uint64_t, 256> table = {};
  for (unsigned flags = 0; flags < table.size(); ++flags) {
    for (unsigned bit = kWord; bit-- > 0;) {
      if ((flags >> bit & 1) != 0) table[flags] = table[flags] << 8 | bit;
    }
  }
  return table;
}();

/// Calls `visit` with each position that is a multiple of eight, and the flags from there on as
/// bytes of 0 or 1.
template <class Visit>
void for_each_word(std::span<const std::byte> flags, const Visit& visit) {
  const auto load = [&](std::size_t start, std::size_t count) {
    constexpr std::uint64_t kLowBits = 0x7F * kEachByte;
    std::uint64_t word = 0;
    std::memcpy(&word, flags.data() + start, count);
    visit(start, (((word & kLowBits) + kLowBits) | word) >> 7 & kEachByte);
  };
  std::size_t start = 0;
  for (; start + kWord <= flags.size(); start += kWord) load(start, kWord);
  if (start < flags.size()) load(start, flags.size() - start);
}

std::int64_t sum_of_bytes(std::uint64_t word) {
  return static_cast<std::int64_t>(word * kEachByte >> 56);
}

std::int64_t count_block(std::span<const std::byte> flags) {
  std::uint64_t sums = 0;
  for_each_word(flags, [&](std::size_t /*start*/, std::uint64_t word) { sums += word; });
  // In two halves, since 256 itself does not fit a byte.
  return sum_of_bytes(sums & 0xFFFFFFFF) + sum_of_bytes(sums >> 32);
}

/// The true flags of one block, and the rows that they are paired with.
struct Found {
  Found(std::span<const std::byte> flags, std::int64_t first_flag, std::int64_t first_row)
      : start(first_flag), row(first_row) {
    constexpr std::uint64_t kBytesToBits = 0x0102040810204080;
    std::int64_t total = 0;
    for_each_word(flags, [&](std::size_t first, std::uint64_t word) {
      const std::uint64_t bytes = kPositions[word * kBytesToBits >> 56] + first * kEachByte;
      std::memcpy(positions + total, &bytes, kWord);
      total += sum_of_bytes(word);
    });
    count = total;
  }

  std::int64_t start;
  std::int64_t row;
  std::int64_t count = 0;
  /// From `start`.
  std::uint8_t positions[kBlock + kWord];
};

template <std::size_t kBytes>
void move_elements(const CompactPlan& plan, const Found& found) {
  std::byte* full = elements_of(plan.full).data + found.start * kBytes;
  std::byte* packed = elements_of(plan.packed).data + found.row * kBytes;
  const std::span positions(found.positions, found.count);
  if (plan.job == Job::Pack) {
    for (const std::uint8_t position : positions) {
      std::memcpy(std::exchange(packed, packed + kBytes), full + position * kBytes, kBytes);
    }
  } else {
    for (const std::uint8_t position : positions) {
      std::memcpy(full + position * kBytes, std::exchange(packed, packed + kBytes), kBytes);
    }
  }
}

/// Fills the columns from the last. The positions rise, so most need no division.
void write_coordinates(const CompactPlan& plan, const Found& found) {
  std::int64_t rest[kBlock];
  const std::int64_t count = found.count;
  for (std::int64_t i = 0; i < count; ++i) rest[i] = found.start + found.positions[i];
  const std::int64_t step = plan.packed.stride(0);
  std::int64_t* first = plan.packed.data_ptr<std::int64_t>() + found.row * step;
  for (std::int64_t dim = plan.mask.dim() - 1; dim > 0; --dim) {
    std::int64_t* column = first + dim * plan.packed.stride(1);
    const std::int64_t size = plan.mask.size(dim);
    for (std::int64_t i = 0, quotient = 0, multiple = 0; i < count; ++i) {
      if (rest[i] - multiple >= size) {
        quotient = rest[i] / size;
        multiple = quotient * size;
      }
      column[i * step] = rest[i] - multiple;
      rest[i] = quotient;
    }
  }
  for (std::int64_t i = 0; i < count; ++i) first[i * step] = rest[i];
}

using BlockWork = void (*)(const CompactPlan&, const Found&);

BlockWork work_of(const CompactPlan& plan) {
  if (plan.job == Job::Coordinates) return write_coordinates;
  switch (plan.full.element_size()) {
    case 1: return move_elements<1>;
    case 2: return move_elements<2>;
    case 4: return move_elements<4>;
    case 8: return move_elements<8>;
    default: return move_elements<16>;
  }
}

/// Calls `visit(chunk, start, flags)` for each block, in order within a chunk.
template <class Visit>
void for_each_block(const Tensor& mask, std::int64_t chunks, const Visit& visit) {
  const std::span<const std::byte> flags(elements_of(mask).data, mask.numel());
  parallel_for(chunks, 1, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t chunk = first; chunk < last; ++chunk) {
      const std::int64_t end = std::min((chunk + 1) * kChunk, std::ssize(flags));
      for (std::int64_t start = chunk * kChunk; start < end; start += kBlock) {
        visit(chunk, start, flags.subspan(start, std::min(kBlock, end - start)));
      }
    }
  });
}

template <class T>
void fill_runs(T* out, std::span<const std::int64_t> ends, std::int64_t begin, std::int64_t end) {
  // Most runs are short. Writing past their ends, for the next to overwrite, saves a branch.
  constexpr std::int64_t kShort = 8;
  for (auto run = std::ranges::upper_bound(ends, begin) - ends.begin(); begin < end; ++run) {
    const std::int64_t stop = std::min(ends[run], end);
    if (stop - begin <= kShort && end - begin >= kShort) {
      std::fill_n(out + begin, kShort, static_cast<T>(run));
    } else {
      std::fill(out + begin, out + stop, static_cast<T>(run));
    }
    begin = stop;
  }
}

}  // namespace

void compact(const CompactPlan& plan) {
  const std::int64_t chunks = (plan.mask.numel() - 1) / kChunk + 1;
  // A cache line each, since threads count in them.
  struct alignas(64) Rows {
    std::int64_t next;
    std::int64_t end;
  };
  std::vector<Rows> rows(chunks);
  for_each_block(plan.mask, chunks, [&](std::int64_t chunk, std::int64_t /*start*/, auto flags) {
    rows[chunk].end += count_block(flags);
  });
  std::int64_t total = 0;
  for (Rows& each : rows) {
    each.next = total;
    each.end = total += each.end;
  }

  if (!plan.packed.defined()) plan.packed = allocate_packed(plan, total);
  const std::int64_t room = plan.packed.size(0);
  if (total > room && plan.complain != nullptr) plan.complain({.limit = room});
  if (plan.packed.numel() == 0) return;

  const BlockWork work = work_of(plan);
  for_each_block(plan.mask, chunks, [&](std::int64_t chunk, std::int64_t start, auto flags) {
    const std::int64_t left = std::min(rows[chunk].end, room) - rows[chunk].next;
    if (left <= 0) return;
    Found found(flags, start, rows[chunk].next);
    found.count = std::min(found.count, left);
    if (found.count > 0) work(plan, found);
    rows[chunk].next += found.count;
  });
}

void number_runs(const RunPlan& plan) {
  const std::span<const std::int64_t> ends(plan.ends.data_ptr<std::int64_t>(), plan.ends.numel());
  std::int64_t before = 0;
  for (const std::int64_t end : ends) {
    if (end < before) plan.complain({.value = -1});
    before = end;
  }
  if (before != plan.out.numel()) plan.complain({.value = before, .limit = plan.out.numel()});
  parallel_for(before, kChunk, [&](std::int64_t begin, std::int64_t end) {
    if (plan.out.dtype() == kLong) {
      fill_runs(plan.out.data_ptr<std::int64_t>(), ends, begin, end);
    } else {
      fill_runs(plan.out.data_ptr<std::int32_t>(), ends, begin, end);
    }
  });
}

}  // namespace rushlight::cpu
