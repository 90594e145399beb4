// Both operands are first copied to [member, slice, line, term], padded with zeros. So the product
// has one form for all strides and sizes, and reads each tile's slice as one block of memory.

#include "gpu/kernels/fragment_product.h"

#include <algorithm>
#include <vector>

#include "core/widened_product.h"
#include "gpu/builder/fragment.h"
#include "gpu/kernels/elements.h"
#include "gpu/kernels/encoded_matrices.h"
#include "gpu/kernels/tiling.h"

namespace rushlight::gpu {
namespace {

struct FragmentShape {
  std::uint8_t teams_down = 2;
  std::uint8_t teams_across = 2;
  std::uint8_t fragments_down = 4;
  std::uint8_t fragments_across = 4;
  std::uint8_t slice_vectors = 4;
  std::uint8_t buffers = 2;

  int rows() const { return teams_down * fragments_down * kFragmentLines; }
  int columns() const { return teams_across * fragments_across * kFragmentLines; }
};

constexpr int kSubgroup = 32;
constexpr int kVectorWords = 4;
constexpr int kVectorTerms = 8;

/// A thread makes one vector. The order of the terms in a slice is free, since both operands get
/// the same one; this one lets neighbouring threads read neighbouring terms.
struct PackLines {
  static constexpr int kGroupSize = 256;

  std::uint8_t slice_vectors;

  struct Arguments {
    Argument<std::uint16_t*> packed;
    EncodedMatrices input;
    Argument<std::uint32_t> lines;
    Argument<std::uint32_t> terms;
    Divisor padded_lines;
    Divisor slices;
  };

  static int group_size() { return kGroupSize; }

  void trace(const Arguments& arguments) const {
    const auto [block, line] = arguments.padded_lines.divide(global_index() / slice_vectors);
    const auto [member, slice] = arguments.slices.divide(block);
    const U32 first = slice * (slice_vectors * kVectorTerms) + thread_index() % slice_vectors;
    const Pointer<const std::uint16_t> start(
        arguments.input.address(kHalf, member, smaller(line, arguments.lines() - 1)));
    std::vector<U32> vector;
    for (int i = 0; i < kVectorTerms; ++i) {
      const U32 term = first + i * slice_vectors;
      const U32 valid = smaller(term, arguments.terms() - 1);
      const U32 bits = start.load(cast<std::uint64_t>(valid) * arguments.input.column_stride());
      vector.push_back(select(term == valid, bits, 0));
    }
    arguments.packed().store_run(cast<std::uint64_t>(global_index()) * kVectorTerms, vector);
  }
};

/// One operand's way to shared memory, where its lines are a vector further apart.
class PackedSide {
 public:
  PackedSide(Pointer<const std::uint32_t> packed, U32 member, U32 first_line, U32 padded_lines,
             U32 slices, int lines, int threads, int slice_vectors)
      : threads_(threads),
        slice_vectors_(slice_vectors),
        slice_words_(cast<std::uint64_t>(padded_lines) * (slice_vectors * kVectorWords)),
        address_((packed + cast<std::uint64_t>(member * slices) * slice_words_ +
                  (first_line * slice_vectors + thread_index()) * kVectorWords)
                     .address()),
        fetched_(lines * slice_vectors / threads * kVectorWords) {}

  void fetch() {
    const Pointer<const std::uint32_t> next(address_.get());
    for (std::size_t i = 0; i < fetched_.size(); i += kVectorWords) {
      std::ranges::copy(next.load_run(i * threads_, kVectorWords), &fetched_[i]);
    }
    address_ = (next + slice_words_).address();
  }

  void stash(const SharedWords& memory, U32 start) const {
    const Words words(fetched_.begin(), fetched_.end());
    const U32 first = start + (thread_index() + thread_index() / slice_vectors_) * kVectorWords;
    for (std::uint32_t i = 0; i < words.size(); i += kVectorWords) {
      memory.store(first + i * (threads_ + threads_ / slice_vectors_),
                   std::span(words).subspan(i, kVectorWords));
    }
  }

 private:
  int threads_;
  int slice_vectors_;
  U64 slice_words_;
  Variable<U64> address_;
  std::vector<Variable<U32>> fetched_;
};

/// A group computes a tile, and each of its subgroups a block of that.
struct FragmentProduct {
  FragmentShape shape;
  bool biased;
  /// The elements in one store.
  std::uint8_t run;

  struct Arguments {
    EncodedMatrices out;
    Argument<const std::uint32_t*> a;
    Argument<const std::uint32_t*> b;
    EncodedMatrices bias;
    Argument<float> alpha;
    Argument<float> beta;
    Argument<std::uint32_t> rows;
    Argument<std::uint32_t> columns;
    Argument<std::uint32_t> slices;
    /// Zero for an operand that all members share.
    Argument<std::uint32_t> a_member_step;
    Argument<std::uint32_t> b_member_step;
    Divisor tiles_across;
    Divisor tiles_down;
  };

  int group_size() const { return shape.teams_down * shape.teams_across * kSubgroup; }

  void trace(const Arguments& arguments) const {
    const auto [band, tile_column] = arguments.tiles_across.divide(group_index());
    const auto [member, tile_row] = arguments.tiles_down.divide(band);
    PackedSide a(arguments.a(), member * arguments.a_member_step(), tile_row * shape.rows(),
                 arguments.tiles_down() * shape.rows(), arguments.slices(), shape.rows(),
                 group_size(), shape.slice_vectors);
    PackedSide b(arguments.b(), member * arguments.b_member_step(), tile_column * shape.columns(),
                 arguments.tiles_across() * shape.columns(), arguments.slices(), shape.columns(),
                 group_size(), shape.slice_vectors);
    const SharedWords memory(shape.buffers * buffer_words());
    std::vector<FragmentSums> sums;
    for (int i = 0; i < shape.fragments_down * shape.fragments_across; ++i) {
      sums.emplace_back(FragmentKind::Float16);
    }
    const auto fetch = [&] {
      a.fetch();
      b.fetch();
    };
    fetch();
    loop(arguments.slices(), [&](U32 slice) {
      const U32 start = slice % shape.buffers * buffer_words();
      if (shape.buffers == 1) barrier();
      a.stash(memory, start);
      b.stash(memory, start + shape.rows() * pitch());
      when(slice + 1 < arguments.slices(), fetch);
      barrier();
      add_slice(sums, memory, start);
    });
    barrier();
    for (int i = 0; i < std::ssize(sums); ++i) {
      store(sums[i], memory, arguments, member,
            tile_row * shape.rows() + block_row() + i / shape.fragments_across * kFragmentLines,
            tile_column * shape.columns() + block_column() +
                i % shape.fragments_across * kFragmentLines);
    }
  }

 private:
  int pitch() const { return (shape.slice_vectors + 1) * kVectorWords; }
  int buffer_words() const { return (shape.rows() + shape.columns()) * pitch(); }
  static U32 subgroup() { return thread_index() / kSubgroup; }
  U32 block_row() const {
    return subgroup() / shape.teams_across * (shape.fragments_down * kFragmentLines);
  }
  U32 block_column() const {
    return subgroup() % shape.teams_across * (shape.fragments_across * kFragmentLines);
  }

  void add_slice(std::vector<FragmentSums>& sums, const SharedWords& memory, U32 start) const {
    const U32 rows = start + block_row() * pitch();
    const U32 columns = start + (shape.rows() + block_column()) * pitch();
    const int step = kFragmentLines * pitch();
    for (int word = 0; word < shape.slice_vectors * kVectorWords; word += kFragmentDepth) {
      std::vector<ir::Id> left(shape.fragments_down);
      for (int i = 0; i < shape.fragments_down; ++i) {
        left[i] =
            load_left_fragment(FragmentKind::Float16, memory, rows + (i * step + word), pitch());
      }
      for (int j = 0; j < shape.fragments_across; ++j) {
        const ir::Id right = load_right_fragment(FragmentKind::Float16, memory,
                                                 columns + (j * step + word), pitch());
        for (int i = 0; i < shape.fragments_down; ++i) {
          sums[i * shape.fragments_across + j].add_product(left[i], right);
        }
      }
    }
  }

  /// Only through memory can a thread learn which of a fragment's sums it has.
  void store(const FragmentSums& sums, const SharedWords& memory, const Arguments& arguments,
             U32 member, U32 first_row, U32 first_column) const {
    constexpr int kSums = kFragmentLines * kFragmentLines;
    const U32 start = subgroup() * kSums;
    sums.store(memory, start, kFragmentLines);
    team_barrier(kSubgroup);
    for (int done = 0; done < kSums; done += kSubgroup * run) {
      const U32 position = thread_index() % kSubgroup * run;
      const U32 row = first_row + position / kFragmentLines + done / kFragmentLines;
      const U32 column = first_column + position % kFragmentLines;
      const Words found = memory.load(start + position + done, run);
      when((row < arguments.rows()) & (column < arguments.columns()), [&] {
        std::vector<Words> results;
        for (int i = 0; i < run; ++i) {
          F32 result = arguments.alpha() * F32::from_bits(found[i]);
          if (biased) {
            const Pointer<const std::uint16_t> bias(
                arguments.bias.address(kHalf, member, row, column + i));
            result = multiply_add(arguments.beta(), from_float16(bias.load()), result);
          }
          results.push_back({to_float16(result)});
        }
        ElementPointer(arguments.out.address(kHalf, member, row, column), {kHalf})
            .store_run(results);
      });
    }
    team_barrier(kSubgroup);
  }
};

std::int64_t distinct_members(const Tensor& input) {
  return input.stride(kBatchDim) == 0 ? 1 : input.size(kBatchDim);
}

/// `input` is [batch, lines, terms].
Tensor pack(GpuBackend& backend, const Tensor& input, int tile_lines, std::uint8_t slice_vectors) {
  const std::int64_t slice_terms = slice_vectors * kVectorTerms;
  const std::int64_t slices = ceil_div(input.size(kColumnDim), slice_terms);
  const std::int64_t lines = ceil_div(input.size(kRowDim), tile_lines) * tile_lines;
  Tensor packed =
      allocate_tensor({distinct_members(input), slices, lines, slice_terms}, kHalf, input.device());
  backend.launch(PackLines{slice_vectors}, {packed.numel() / kVectorTerms / PackLines::kGroupSize},
                 {.packed = packed.data_ptr(),
                  .input = input,
                  .lines = input.size(kRowDim),
                  .terms = input.size(kColumnDim),
                  .padded_lines = lines,
                  .slices = slices});
  return packed;
}

}  // namespace

bool suits_fragments(const MatrixProduct& product, const Limits& limits) {
  constexpr std::int64_t kShortestSide = 64;
  constexpr double kLeastWork = 0x1p28;
  const Tensor& out = product.out;
  if (out.dtype() != kHalf || !limits.float16_fragments) return false;
  const std::int64_t inner = product.a.size(kColumnDim);
  const std::int64_t tiles = out.numel() / (128 * 128);
  return std::min({out.size(kRowDim), out.size(kColumnDim), inner}) >= kShortestSide &&
         8 * tiles >= limits.compute_units &&
         static_cast<double>(out.numel()) * inner >= kLeastWork &&
         inner <= kMaxIterationsPerThread * 32 &&
         std::max(product.a.numel(), product.b.numel()) < kIndexLimit;
}

void multiply_in_fragments(GpuBackend& backend, const MatrixProduct& product) {
  const FragmentShape shape;
  const Tensor& out = product.out;
  const Tensor a = pack(backend, product.a, shape.rows(), shape.slice_vectors);
  const Tensor b = pack(backend, transposed(product.b), shape.columns(), shape.slice_vectors);
  const std::int64_t tiles_down = ceil_div(out.size(kRowDim), shape.rows());
  const std::int64_t tiles_across = ceil_div(out.size(kColumnDim), shape.columns());
  const auto run =
      static_cast<std::uint8_t>(has_runs(out, kColumnDim, kVectorTerms) ? kVectorTerms : 1);
  backend.launch(FragmentProduct{shape, product.bias.defined(), run},
                 {out.size(kBatchDim) * tiles_down * tiles_across},
                 {.out = out,
                  .a = a.data_ptr(),
                  .b = b.data_ptr(),
                  .bias = product.bias,
                  .alpha = factor_as<float>(product.alpha),
                  .beta = factor_as<float>(product.beta),
                  .rows = out.size(kRowDim),
                  .columns = out.size(kColumnDim),
                  .slices = a.size(1),
                  .a_member_step = a.size(0) > 1,
                  .b_member_step = b.size(0) > 1,
                  .tiles_across = tiles_across,
                  .tiles_down = tiles_down});
}

}  // namespace rushlight::gpu
