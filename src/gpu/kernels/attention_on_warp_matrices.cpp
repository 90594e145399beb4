// Attention's products on tensor cores. A warp keeps its 16 own lines in registers. Each block of
// the others is copied to shared memory while the one before it is multiplied.

#include <algorithm>

#include "gpu/builder/warp_matrix.h"
#include "gpu/kernels/attention_multiplier.h"

namespace rushlight::gpu {
namespace {

/// The side of a left factor, and of each of its squares.
constexpr int kSide = 16;
constexpr int kSquare = 8;
constexpr int kHalfBytes = 2;
constexpr int kHalvesInWord = 2;
constexpr int kTeam = kSquare / kHalvesInWord;

constexpr std::int64_t padded_size(std::int64_t size) { return round_up(size, kSide); }

class OnWarpMatrices final : public TileMultiplier<float> {
 public:
  OnWarpMatrices(const AttentionTiling& tiling, const TileOperands& operands)
      : TileMultiplier({.team = kTeam,
                        .spacing = 1,
                        .rows = kSide / kSquare,
                        .columns = tiling.block_lines / kTeam,
                        .sum_run = kHalvesInWord,
                        .rank = thread_index() % kTeam,
                        .first_row = thread_index() / kWarpSize * kSide + lane() / kTeam}),
        tiling_(tiling),
        operands_(operands),
        kind_(tiling.dtype == kHalf ? HalfKind::Float16 : HalfKind::BFloat16),
        blocks_{SharedWords(2 * block_words(0)), SharedWords(2 * block_words(1))} {}

  Sums make_sums(int pair) const override { return {layout().rows, tiling_.widths[pair] / kTeam}; }

  void walk(U32 begin, U32 end, FunctionRef<void(U32)> visit) override {
    when(begin < end, [&] { start_copies(begin, 0); });
    own_ = {load_own(0), load_own(1)};
    Variable<U32> buffer;
    loop(begin, end, tiling_.block_lines, [&](U32 first) {
      buffer_ = buffer;
      buffer = buffer_ ^ 1;
      finish_copies();
      const U32 next = first + tiling_.block_lines;
      when(next < end, [&] { start_copies(next, buffer); });
      visit(first);
    });
  }

  Sums dots(int pair) const override {
    Sums sums(layout().rows, layout().columns);
    const U32 start =
        place(pair, buffer_, lane() % kSquare + lane() / kSide * kSquare, lane() / kSquare % 2);
    for (int column = 0; column < padded(pair); column += kSide) {
      const std::span left = std::span(own_[pair]).subspan(column / kSide * 4, 4);
      for (int line = 0; line < tiling_.block_lines; line += kSide) {
        const Words right =
            load_warp_squares(blocks_[pair], start + offset(pair, line, column), false);
        for (int half = 0; half < 2; ++half) {
          add_product(sums, line / kTeam + half, 2, left, std::span(right).subspan(2 * half));
        }
      }
    }
    return sums;
  }

  void accumulate(Sums& sums, const Tile& weights, int pair) const override {
    const int width = tiling_.widths[pair];
    const U32 column_block = smaller(operands_.column_block, U32(column_blocks(pair) - 1));
    const U32 start =
        place(pair, buffer_, lane() % kSide, column_block * (width / kSquare) + lane() / kSide);
    for (int line = 0; line < tiling_.block_lines; line += kSide) {
      Words left;
      for (int square = 0; square < 4; ++square) {
        const int j = line / kTeam + square / 2;
        left.push_back(pack_halves(kind_, weights(square % 2, j), weights(square % 2, j + 2)));
      }
      for (int column = 0; column < width; column += kSide) {
        const Words right =
            load_warp_squares(blocks_[pair], start + offset(pair, line, column), true);
        for (int half = 0; half < 2; ++half) {
          add_product(sums, column / kTeam + 2 * half, 1, left, std::span(right).subspan(2 * half));
        }
      }
    }
  }

 private:
  static U32 lane() { return thread_index() % kWarpSize; }

  int size(int pair) const { return tiling_.row_vectors[pair] * kSquare; }
  int padded(int pair) const { return static_cast<int>(padded_size(size(pair))); }
  int column_blocks(int pair) const {
    return static_cast<int>(divide_up(size(pair), tiling_.widths[pair]));
  }
  /// In words. One more vector puts the rows of a square in different banks.
  int pitch(int pair) const {
    return (column_blocks(pair) * tiling_.widths[pair] + kSquare) / kHalvesInWord;
  }
  int block_words(int pair) const { return tiling_.block_lines * pitch(pair); }
  int offset(int pair, int line, int column) const {
    return line * pitch(pair) + column / kHalvesInWord;
  }
  U32 place(int pair, U32 buffer, U32 line, U32 vector) const {
    return buffer * block_words(pair) + line * pitch(pair) + vector * (kSquare / kHalvesInWord);
  }

  /// The left factors along a row, which is padded with zeros.
  Words load_own(int pair) const {
    Words squares;
    for (int column = 0; column < padded(pair); column += kSquare) {
      for (int i = 0; i < layout().rows; ++i) {
        const Pointer<const std::uint32_t> row(
            operands_.own.address(pair, operands_.first_own_line + layout().row(i)));
        squares.push_back(column < size(pair) ? (row + layout().rank).load(column / kHalvesInWord)
                                              : U32(0));
      }
    }
    return squares;
  }

  /// A row's last vector also pads it.
  void start_copies(U32 first_line, U32 buffer) const {
    for (int pair = 0; pair < 2; ++pair) {
      const int vectors = padded(pair) / kSquare;
      const int threads = static_cast<int>(std::bit_ceil(static_cast<unsigned>(vectors)));
      const U32 vector = thread_index() % threads;
      const U32 source = smaller(vector, U32(tiling_.row_vectors[pair] - 1));
      const int step = kGroupSize / threads;
      const Condition takes_part = (Condition(vectors == threads) | (vector < vectors)) &
                                   (Condition(step <= tiling_.block_lines) |
                                    (thread_index() / threads < tiling_.block_lines));
      when(takes_part, [&] {
        for (int done = 0; done < tiling_.block_lines; done += step) {
          const U32 line = thread_index() / threads + done;
          start_copy(blocks_[pair], place(pair, buffer, line, vector),
                     operands_.other.address(pair, first_line + line) +
                         cast<std::uint64_t>(source * kVectorBytes));
        }
      });
    }
  }

  /// Adds to the thread's columns `j` and `j + step`.
  void add_product(Sums& sums, int j, int step, std::span<const U32> left,
                   std::span<const U32> right) const {
    const std::array<F32, 4> result = add_warp_product(
        kind_, left, right, {sums(0, j), sums(0, j + step), sums(1, j), sums(1, j + step)});
    for (int i = 0; i < 4; ++i) sums(i / 2, j + i % 2 * step) = result[i];
  }

  AttentionTiling tiling_;
  TileOperands operands_;
  HalfKind kind_;
  /// Two blocks for each pair, and the one that is being multiplied.
  std::array<SharedWords, 2> blocks_;
  U32 buffer_;
  std::array<Words, 2> own_;
};

}  // namespace

std::optional<AttentionTiling> tiling_on_warp_matrices(const Limits& limits,
                                                       const AttentionPlan& plan,
                                                       int summed_pairs) {
  constexpr std::int64_t kLongestRow = 256;
  if (!limits.warp_matrices || element_size(plan.dtype) != kHalfBytes || !has_vector_rows(plan) ||
      std::max(plan.head_size, plan.value_size) > kLongestRow) {
    return std::nullopt;
  }
  // A thread has 255 registers, of which its own lines and its sums may take this many.
  constexpr std::int64_t kRegisters = 192;
  constexpr std::int64_t kWidestSums = 128;
  const std::int64_t columns = padded_size(plan.head_size) + padded_size(plan.value_size);
  const std::int64_t for_sums = (kRegisters - columns / kTeam) / summed_pairs;
  const std::int64_t widest = std::min(kWidestSums, 2 * for_sums / kSide * kSide);
  const auto width_of = [&](std::int64_t size) {
    return static_cast<std::uint8_t>(padded_size(divide_up(size, divide_up(size, widest))));
  };
  // Two blocks then fit into 48 KiB, with their padding.
  const std::uint8_t block_lines = columns <= 128 ? 64 : columns <= 256 ? 32 : 16;
  return AttentionTiling{.dtype = plan.dtype,
                         .on_warp_matrices = true,
                         .aligned = true,
                         .own_lines = kGroupSize / kWarpSize * kSide,
                         .block_lines = block_lines,
                         .widths = {width_of(plan.head_size), width_of(plan.value_size)},
                         .row_vectors = {static_cast<std::uint8_t>(plan.head_size / kSquare),
                                         static_cast<std::uint8_t>(plan.value_size / kSquare)}};
}

std::unique_ptr<TileMultiplier<float>> multiplier_on_warp_matrices(const AttentionTiling& tiling,
                                                                   const TileOperands& operands) {
  return std::make_unique<OnWarpMatrices>(tiling, operands);
}

}  // namespace rushlight::gpu
