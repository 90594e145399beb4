// Operands come packed as `PlaneProducts` describes, in lines of 128 bytes, and float16 ones are
// copied so first. A product then has one form for all strides and sizes, and reads each tile's
// slice as one block of memory.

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

constexpr int kSubgroup = 32;
constexpr int kVectorWords = 4;
constexpr int kVectorHalves = 8;
constexpr int kSliceVectors = kResidueSlice / kVectorBytes;
constexpr int kSliceHalves = kSliceVectors * kVectorHalves;

/// A group computes a square tile, and each of its four subgroups a block of that.
constexpr int kTileLines = 128;
constexpr int kBlockLines = 64;
constexpr int kThreads = 4 * kSubgroup;
constexpr int kBlockFragments = kBlockLines / kFragmentLines;
/// In shared memory lines are a vector further apart, which spreads them over the banks.
constexpr int kPitch = (kSliceVectors + 1) * kVectorWords;
/// A strip is a row of a block's fragments.
constexpr int kStripPitch = kBlockLines + kVectorWords;

/// Which vector of its line is stored at this position among a slice's vectors, and the reverse.
U32 swizzled(U32 position) { return (position ^ position / kSliceVectors) % kSliceVectors; }

/// A thread makes one vector. The order of the terms in a slice is free, since both operands get
/// the same one; this one lets neighbouring threads read neighbouring terms.
struct PackHalves {
  struct Arguments {
    Argument<std::uint16_t*> packed;
    EncodedMatrices input;
    Argument<std::uint32_t> lines;
    Argument<std::uint32_t> terms;
    Divisor padded_lines;
    Divisor slices;
  };

  static int group_size() { return 2 * kThreads; }

  static void trace(const Arguments& arguments) {
    const auto [block, line] = arguments.padded_lines.divide(global_index() / kSliceVectors);
    const auto [member, slice] = arguments.slices.divide(block);
    const U32 first = slice * kSliceHalves + swizzled(thread_index());
    const Pointer<const std::uint16_t> start(
        arguments.input.address(kHalf, member, smaller(line, arguments.lines() - 1)));
    std::vector<U32> vector;
    for (int i = 0; i < kVectorHalves; ++i) {
      const U32 term = first + i * kSliceVectors;
      const U32 valid = smaller(term, arguments.terms() - 1);
      const U32 bits = start.load(cast<std::uint64_t>(valid) * arguments.input.column_stride());
      vector.push_back(select(term == valid, bits, 0));
    }
    arguments.packed().store_run(cast<std::uint64_t>(global_index()) * kVectorHalves, vector);
  }
};

/// A tensor of shape [member, slice, line, term]. All members may share one.
struct PackedOperand {
  PackedOperand() = default;
  PackedOperand(const Tensor& packed)
      : data(packed.data_ptr()),
        member_bytes(packed.size(0) > 1 ? packed.stride(0) * packed.element_size() : 0),
        slice_bytes(packed.size(2) * kResidueSlice),
        tiles(packed.size(2) / kTileLines),
        slices(packed.size(1)) {}

  Argument<const std::byte*> data;
  Argument<std::uint64_t> member_bytes;
  Argument<std::uint64_t> slice_bytes;
  Divisor tiles;
  Argument<std::uint32_t> slices;
};

/// One operand's way to shared memory.
class PackedSide {
 public:
  PackedSide(const PackedOperand& operand, U32 member, U32 tile)
      : slice_bytes_(operand.slice_bytes()),
        address_(operand.data().address() + cast<std::uint64_t>(member) * operand.member_bytes() +
                 Offset(tile * (kTileLines * kSliceVectors) + thread_index()).times(kVectorBytes)),
        fetched_(kTileLines * kSliceVectors / kThreads * kVectorWords) {}

  void fetch() {
    const Pointer<const std::uint32_t> next(address_.get());
    for (std::size_t i = 0; i < fetched_.size(); i += kVectorWords) {
      std::ranges::copy(next.load_run(i * kThreads, kVectorWords), &fetched_[i]);
    }
    address_ += slice_bytes_;
  }

  void stash(const SharedWords& memory, int start) const {
    const Words words(fetched_.begin(), fetched_.end());
    const U32 first =
        thread_index() / kSliceVectors * kPitch + swizzled(thread_index()) * kVectorWords;
    for (int i = 0; i < std::ssize(words) / kVectorWords; ++i) {
      memory.store(first + (start + i * kThreads / kSliceVectors * kPitch),
                   std::span(words).subspan(i * kVectorWords, kVectorWords));
    }
  }

 private:
  U64 slice_bytes_;
  Variable<U64> address_;
  std::vector<Variable<U32>> fetched_;
};

/// A subgroup's sums in shared memory, where alone a thread can tell which is which.
struct Strip {
  Words load(U32 row, U32 column, int count) const {
    return memory.load(start + row * kStripPitch + column, count);
  }

  const SharedWords& memory;
  U32 start;
  U32 member;
  U32 first_row;
  U32 first_column;
};

void add_slice(FragmentKind kind, std::vector<FragmentSums>& sums, const SharedWords& memory,
               U32 rows, U32 columns) {
  constexpr int kStep = kFragmentLines * kPitch;
  for (int word = 0; word < kSliceVectors * kVectorWords; word += kFragmentDepth) {
    std::vector<ir::Id> left(kBlockFragments);
    for (int i = 0; i < kBlockFragments; ++i) {
      left[i] = load_left_fragment(kind, memory, rows + (i * kStep + word), kPitch);
    }
    for (int j = 0; j < kBlockFragments; ++j) {
      const ir::Id right = load_right_fragment(kind, memory, columns + (j * kStep + word), kPitch);
      for (int i = 0; i < kBlockFragments; ++i)
        sums[i * kBlockFragments + j].add_product(left[i], right);
    }
  }
}

/// Computes this group's tile, and hands each strip to `finish`.
void multiply_tile(FragmentKind kind, const PackedOperand& left, const PackedOperand& right,
                   FunctionRef<void(const Strip&)> finish) {
  const auto [band, tile_column] = right.tiles.divide(group_index());
  const auto [member, tile_row] = left.tiles.divide(band);
  const U32 subgroup = thread_index() / kSubgroup;
  const U32 row = subgroup / 2 * kBlockLines;
  const U32 column = subgroup % 2 * kBlockLines;
  PackedSide a(left, member, tile_row);
  PackedSide b(right, member, tile_column);
  const SharedWords memory(2 * kTileLines * kPitch);
  std::vector<FragmentSums> sums;
  while (sums.size() < kBlockFragments * kBlockFragments) sums.emplace_back(kind);

  const auto fetch = [&] {
    a.fetch();
    b.fetch();
  };
  fetch();
  loop(left.slices(), [&](U32 slice) {
    a.stash(memory, 0);
    b.stash(memory, kTileLines * kPitch);
    barrier();
    when(slice + 1 < left.slices(), fetch);
    add_slice(kind, sums, memory, row * kPitch, (kTileLines + column) * kPitch);
    barrier();
  });

  const U32 start = subgroup * (kFragmentLines * kStripPitch);
  for (int i = 0; i < kBlockFragments; ++i) {
    for (int j = 0; j < kBlockFragments; ++j) {
      sums[i * kBlockFragments + j].store(memory, start + j * kFragmentLines, kStripPitch);
    }
    team_barrier(kSubgroup);
    finish({memory, start, member, tile_row * kTileLines + row + i * kFragmentLines,
            tile_column * kTileLines + column});
    team_barrier(kSubgroup);
  }
}

/// Shares a strip out among its subgroup in runs of that length.
void for_each_run(int run, FunctionRef<void(U32 row, U32 number)> body) {
  const int per_row = kBlockLines / run;
  loop(thread_index() % kSubgroup, kFragmentLines * per_row, kSubgroup,
       [&](U32 i) { body(i / per_row, i % per_row); });
}

struct HalfProduct {
  bool biased;
  /// The elements in one store.
  std::uint8_t run;

  struct Arguments {
    EncodedMatrices out;
    PackedOperand a;
    PackedOperand b;
    EncodedMatrices bias;
    Argument<float> alpha;
    Argument<float> beta;
    Argument<std::uint32_t> rows;
    Argument<std::uint32_t> columns;
  };

  static int group_size() { return kThreads; }

  void trace(const Arguments& arguments) const {
    multiply_tile(FragmentKind::Float16, arguments.a, arguments.b, [&](const Strip& strip) {
      for_each_run(run, [&](U32 line, U32 number) {
        const U32 row = strip.first_row + line;
        const U32 column = strip.first_column + number * run;
        when((row < arguments.rows()) & (column < arguments.columns()), [&] {
          store(arguments, strip.load(line, number * run, run), strip.member, row, column);
        });
      });
    });
  }

 private:
  void store(const Arguments& arguments, const Words& sums, U32 member, U32 row, U32 column) const {
    std::vector<Words> results;
    for (int i = 0; i < run; ++i) {
      F32 result = arguments.alpha() * F32::from_bits(sums[i]);
      if (biased) {
        const Pointer<const std::uint16_t> bias(
            arguments.bias.address(kHalf, member, row, column + i));
        result = multiply_add(arguments.beta(), from_float16(bias.load()), result);
      }
      results.push_back({to_float16(result)});
    }
    ElementPointer(arguments.out.address(kHalf, member, row, column), {kHalf}).store_run(results);
  }
};

struct PlaneProduct {
  ScalarType dtype;

  struct Arguments {
    EncodedMatrices out;
    PackedOperand a;
    PackedOperand b;
    Argument<const std::uint32_t*> refused;
  };

  static int group_size() { return kThreads; }

  void trace(const Arguments& arguments) const {
    return_if(arguments.refused().load() != 0);
    const ResidueSystem system(dtype);
    std::vector<std::uint32_t> moduli(system.planes());
    for (int i = 0; i < system.planes(); ++i) moduli[i] = system.modulus_of_plane(i);
    multiply_tile(FragmentKind::Int8, arguments.a, arguments.b, [&](const Strip& strip) {
      const U32 modulus = U32::lookup(moduli.data(), moduli.size(), strip.member);
      // This makes any sum positive.
      const U32 offset = (modulus << 22) + modulus / 2;
      for_each_run(kVectorBytes, [&](U32 line, U32 number) {
        std::vector<U32> residues;
        for (int column = 0; column < kBlockLines; column += 8) {
          for (const U32 sum : strip.load(line, number * 2 + column, 2)) {
            residues.push_back((sum + offset) % modulus - modulus / 2);
          }
        }
        Pointer<std::uint8_t>(
            arguments.out.address(kInt8, strip.member, strip.first_row + line, strip.first_column))
            .store_run(number * kVectorBytes, residues);
      });
    });
  }
};

/// `input` is [batch, lines, terms].
Tensor pack(GpuBackend& backend, const Tensor& input) {
  const std::int64_t members = input.stride(kBatchDim) == 0 ? 1 : input.size(kBatchDim);
  const std::int64_t slices = divide_up(input.size(kColumnDim), kSliceHalves);
  const std::int64_t lines = round_up(input.size(kRowDim), kTileLines);
  Tensor packed = allocate_tensor({members, slices, lines, kSliceHalves}, kHalf, input.device());
  backend.launch(PackHalves{}, {packed.numel() / kVectorHalves / PackHalves::group_size()},
                 {.packed = packed.data_ptr(),
                  .input = input,
                  .lines = input.size(kRowDim),
                  .terms = input.size(kColumnDim),
                  .padded_lines = lines,
                  .slices = slices});
  return packed;
}

std::int64_t count_tiles(const Tensor& out) {
  return out.size(kBatchDim) * divide_up(out.size(kRowDim), kTileLines) *
         divide_up(out.size(kColumnDim), kTileLines);
}

}  // namespace

bool suits_fragments(const MatrixProduct& product, const Limits& limits) {
  constexpr double kLeastWork = 0x1p28;
  const Tensor& out = product.out;
  if (out.dtype() != kHalf || !limits.float16_fragments) return false;
  const std::int64_t inner = product.a.size(kColumnDim);
  const bool pays = std::min({out.size(kRowDim), out.size(kColumnDim), inner}) >= kBlockLines &&
                    4 * count_tiles(out) >= limits.compute_units &&
                    static_cast<double>(out.numel()) * inner >= kLeastWork;
  return pays && inner <= kMaxIterationsPerThread * kSliceHalves / 2 &&
         std::max(product.a.numel(), product.b.numel()) < kIndexLimit;
}

void multiply_in_fragments(GpuBackend& backend, const MatrixProduct& product) {
  const Tensor& out = product.out;
  const Tensor a = pack(backend, product.a);
  const Tensor b = pack(backend, transposed(product.b));
  const std::uint8_t run = has_runs(out, kColumnDim, kVectorHalves) ? kVectorHalves : 1;
  backend.launch(HalfProduct{product.bias.defined(), run}, {count_tiles(out)},
                 {.out = out,
                  .a = a,
                  .b = b,
                  .bias = product.bias,
                  .alpha = factor_as<float>(product.alpha),
                  .beta = factor_as<float>(product.beta),
                  .rows = out.size(kRowDim),
                  .columns = out.size(kColumnDim)});
}

void multiply_planes_in_fragments(GpuBackend& backend, const Tensor& refused,
                                  const PlaneProducts& planes) {
  backend.launch(PlaneProduct{planes.system.dtype()}, {count_tiles(planes.out)},
                 {.out = planes.out, .a = planes.a, .b = planes.b, .refused = refused.data_ptr()});
}

}  // namespace rushlight::gpu
