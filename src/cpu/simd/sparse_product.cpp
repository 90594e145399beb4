// A sparse matrix times a dense one. A tile of a row of the result stays in registers while the
// dense rows that the entries pick are added to it.

#include "cpu/simd/vector.h"
#include "cpu/sparse_kernel.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

/// How many entries ahead the dense rows are fetched.
constexpr std::uint64_t kLookAhead = 8;
constexpr std::size_t kCacheLine = 64;

RUSHLIGHT_INLINE std::uint64_t index_at(const void* indices, bool is_wide, std::uint64_t position) {
  return static_cast<std::uint64_t>(is_wide ? static_cast<const std::int64_t*>(indices)[position]
                                            : static_cast<const std::int32_t*>(indices)[position]);
}

/// `kCount` vectors of `kWidth` lanes, in rows of numbers that have `kParts` real parts each. A
/// vector that would reach past the end of a row moves back and overlaps the one before.
template <class T, int kParts, std::size_t kWidth, int kCount>
class Tile {
  using Tag = hn::CappedTag<T, kWidth>;
  using Lanes = hn::Vec<Tag>;

 public:
  RUSHLIGHT_INLINE Tile(std::uint64_t first, std::uint64_t length) : length_(length) {
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) {
      offsets_[i] = HWY_MIN(first + i * kWidth, length - kWidth);
      totals_[i] = hn::Zero(Tag());
    }
  }

  RUSHLIGHT_INLINE bool add_entries(const SparseOperands& operands, std::uint64_t begin,
                                    std::uint64_t end) {
    const auto* values = static_cast<const T*>(operands.values);
    Lanes sums[kParts * kCount];
#pragma GCC unroll 8
    for (Lanes& sum : sums) sum = hn::Zero(Tag());
    for (std::uint64_t entry = begin; entry < end; ++entry) {
      const std::uint64_t index = index_at(operands.indices, operands.has_wide_indices, entry);
      if (index >= operands.inner) return false;
      prefetch(operands, HWY_MIN(entry + kLookAhead, operands.entries - 1));
      const T* row = static_cast<const T*>(operands.dense) + index * length_;
#pragma GCC unroll 8
      for (int i = 0; i < kParts * kCount; ++i) {
        sums[i] = hn::MulAdd(hn::Set(Tag(), values[kParts * entry + i / kCount]),
                             hn::LoadU(Tag(), row + offsets_[i % kCount]), sums[i]);
      }
    }
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) {
      if constexpr (kParts == 2) sums[i] = hn::Add(sums[i], times_i(sums[kCount + i]));
      totals_[i] = hn::Add(totals_[i], sums[i]);
    }
    return true;
  }

  RUSHLIGHT_INLINE void store(T* row) const {
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) hn::StoreU(totals_[i], Tag(), row + offsets_[i]);
  }

 private:
  RUSHLIGHT_INLINE static Lanes times_i(Lanes numbers) {
    const Lanes swapped = hn::Reverse2(Tag(), numbers);
    return hn::OddEven(swapped, hn::Neg(swapped));
  }

  /// The index is not yet checked, and a prefetch of any address is harmless.
  RUSHLIGHT_INLINE void prefetch(const SparseOperands& operands, std::uint64_t entry) const {
    const std::uint64_t index = index_at(operands.indices, operands.has_wide_indices, entry);
    const std::uintptr_t tile = reinterpret_cast<std::uintptr_t>(operands.dense) +
                                (index * length_ + offsets_[0]) * sizeof(T);
#pragma GCC unroll 4
    for (std::size_t byte = 0; byte < kCount * kWidth * sizeof(T); byte += kCacheLine) {
      __builtin_prefetch(reinterpret_cast<const void*>(tile + byte));  // NOLINT(*-no-int-to-ptr)
    }
  }

  Lanes totals_[kCount];
  std::uint64_t offsets_[kCount];
  std::uint64_t length_;
};

template <class T, int kParts, std::size_t kWidth, int kCount>
bool multiply_rows(const SparseOperands& given, std::int64_t first_row, std::int64_t end_row) {
  // A copy, which the stores cannot change.
  const SparseOperands operands = given;
  const auto length = static_cast<std::uint64_t>(kParts * operands.columns);
  for (std::int64_t row = first_row; row < end_row; ++row) {
    const std::uint64_t begin = index_at(operands.starts, operands.has_wide_indices, row);
    const std::uint64_t end = index_at(operands.starts, operands.has_wide_indices, row + 1);
    if (begin > end || end > operands.entries) return false;
    for (std::uint64_t first = 0; first < length; first += kCount * kWidth) {
      Tile<T, kParts, kWidth, kCount> tile(first, length);
      for (std::uint64_t block = begin; block < end; block += kSparseBlock) {
        if (!tile.add_entries(operands, block, HWY_MIN(block + kSparseBlock, end))) return false;
      }
      tile.store(static_cast<T*>(operands.out) + row * length);
    }
  }
  return true;
}

/// The widest vectors that fit in a row of `length` real numbers.
template <class T, int kParts, std::size_t kWidth = kLanes<T>>
SparseKernel kernel_for(std::size_t length) {
  if constexpr (kWidth == kLanes<T>) {
    if (length > 2 * kWidth) return multiply_rows<T, kParts, kWidth, 4>;
  }
  if constexpr (kWidth > 2 * kParts) {
    if (length < kWidth) return kernel_for<T, kParts, kWidth / 2>(length);
  }
  return multiply_rows<T, kParts, kWidth, 2>;
}

}  // namespace

SparseKernel find_sparse_kernel(ScalarType dtype, std::int64_t columns) {
  const auto count = static_cast<std::size_t>(columns);
  switch (dtype) {
    case kFloat: return kernel_for<float, 1>(count);
    case kDouble: return kernel_for<double, 1>(count);
    case kComplexFloat: return kernel_for<float, 2>(2 * count);
    default: return kernel_for<double, 2>(2 * count);
  }
}

}  // namespace rushlight::cpu::RUSHLIGHT_SET
