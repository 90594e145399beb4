// A team reads a part of one row, with neighbouring threads on neighbouring runs. Narrow dtypes are
// widened in registers.

#include "gpu/kernels/row_products.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/dtypes.h"
#include "core/partial_sums.h"
#include "core/widened_product.h"
#include "gpu/kernels/elements.h"
#include "gpu/kernels/encoded_matrices.h"
#include "gpu/kernels/indexing.h"
#include "gpu/kernels/matrix_argument.h"
#include "gpu/kernels/product_sizes.h"
#include "gpu/kernels/tiling.h"

namespace rushlight::gpu {
namespace {

constexpr int kSmallestTeam = 32;

/// `T` is the type that it computes in.
template <class T>
struct RowProducts {
  using Entry = Traced<T>;

  Encoding matrix;
  Encoding vector;
  Encoding bias;
  ScalarType output;
  bool biased;
  /// The elements in one access, which are contiguous if they are several.
  std::uint8_t run;
  std::uint8_t runs_per_step;
  std::uint8_t team_size;

  /// Parts are as in `TiledProduct`. The vector is one row, and the bias one column.
  struct Arguments {
    Argument<std::byte*> out;
    EncodedMatrices matrix;
    EncodedMatrices vector;
    EncodedMatrices bias;
    Argument<T> alpha;
    Argument<T> beta;
    Argument<std::uint32_t> runs;
    Argument<std::uint32_t> steps_per_part;
    Argument<std::uint32_t> teams;
    Divisor rows;
    Divisor parts;
  };

  static int group_size() { return kGroupSize; }

  void trace(const Arguments& arguments) const {
    const U32 team = group_index() * (kGroupSize / team_size) + thread_index() / team_size;
    const auto [output_member, row] = arguments.rows.divide(smaller(team, arguments.teams() - 1));
    const auto [member, part] = arguments.parts.divide(output_member);
    const U64 x = arguments.matrix.address(matrix.dtype, member, row);
    const U64 y = arguments.vector.address(vector.dtype, member, 0);
    const U64 addend_address = arguments.bias.address(bias.dtype, member, row);
    const U32 begin = part * arguments.steps_per_part() * step() + thread_index() % team_size;

    const Entry addend = biased ? entry(ElementPointer(addend_address, bias).load()) : Entry{};
    Entry sum = own_sum(arguments, x, y, begin, (part + 1) * arguments.steps_per_part() * step());
    for (int mask = 1; mask < team_size; mask *= 2)
      sum = sum + shuffle_xor(sum, mask, mask < kSmallestTeam ? kSmallestTeam : team_size);
    return_if((thread_index() % team_size != 0) | (team >= arguments.teams()));

    sum = arguments.alpha() * sum;
    if (biased) sum = select(part == 0, add_product(sum, arguments.beta(), addend), sum);
    (ElementPointer(arguments.out(), {output}) + team).store(encode(output, sum));
  }

 private:
  Entry entry(const Words& bits) const {
    return std::get<Entry>(convert(decode(matrix.dtype, bits), dtype_of<T>));
  }

  /// The runs that a team reads at once.
  int step() const { return team_size * runs_per_step; }

  /// The last run of a line stands in for those beyond it.
  U64 address_of(const Arguments& arguments, U64 line, const EncodedMatrices& input,
                 U32 number) const {
    const U64 stride = run > 1 ? U64(run) : input.column_stride();
    const U32 valid = smaller(number, arguments.runs() - 1);
    return line + cast<std::uint64_t>(valid) * stride * element_size(matrix.dtype);
  }

  Entry own_sum(const Arguments& arguments, U64 x, U64 y, U32 begin, U32 part_end) const {
    const auto load = [&](U64 line, const EncodedMatrices& input, Encoding encoding, U32 number) {
      return ElementPointer(address_of(arguments, line, input, number), encoding).load_run(run);
    };
    const U32 end = smaller(part_end, arguments.runs());
    Variable<Entry> sum;
    loop(begin, end, step(), [&](U32 first) {
      std::vector<std::vector<Words>> xs;
      std::vector<std::vector<Words>> ys;
      for (int i = 0; i < runs_per_step; ++i) {
        xs.push_back(load(x, arguments.matrix, matrix, first + i * team_size));
        ys.push_back(load(y, arguments.vector, vector, first + i * team_size));
      }
      Entry of_step{};
      for (int i = 0; i < runs_per_step; ++i) {
        Entry with_run = of_step;
        for (int j = 0; j < run; ++j) {
          with_run = add_product(with_run, entry(xs[i][j]), entry(ys[i][j]));
        }
        of_step = select(first + i * team_size < end, with_run, of_step);
      }
      sum += of_step;
    });
    return sum.get();
  }
};

/// A thread's steps are the only chain in a row's sum, so these bound the error.
constexpr std::int64_t kMostRowSteps = 32;
constexpr std::int64_t kFewestRowSteps = 4;
constexpr std::int64_t kEnoughThreads = 1 << 18;
/// Shorter rows leave most of a team idle, which matters unless they are few.
constexpr std::int64_t kShortestRow = 128;
constexpr std::int64_t kFewRows = 1024;

struct RowStep {
  int team;
  int runs_per_thread;
};

/// Each step waits for memory once, so a row takes only one if a group's registers hold it.
RowStep shape_row_step(std::int64_t rows, std::int64_t runs, int run) {
  constexpr int kMostRuns = 8;
  if (runs < 2 * kSmallestTeam) return {kSmallestTeam, 1};
  int team = kSmallestTeam;
  while (team < kGroupSize && runs > team * kMostRuns && rows * team < kEnoughThreads) team *= 2;
  if (runs > team * kMostRuns) return {team, run == 1 ? kMostRuns : kMostRuns / 2};
  // Only even counts, so that few kernels serve all lengths.
  return {team, static_cast<int>(divide_up(runs, 2 * team)) * 2};
}

}  // namespace

bool suits_row_products(const MatrixProduct& product) {
  const ProductSizes sizes(product);
  const bool has_rows = sizes.columns == 1 ? sizes.rows == 1 || product.a.stride(kColumnDim) == 1
                                           : sizes.rows == 1 && product.b.stride(kRowDim) == 1;
  // There are fewer teams than this, however rows are cut.
  const double teams =
      static_cast<double>(product.out.numel()) * divide_up(sizes.inner, kShortestRow);
  const bool fills_teams = sizes.inner >= kShortestRow || product.out.numel() <= kFewRows;
  return has_rows && fills_teams && sizes.inner < kIndexLimit && teams < kIndexLimit &&
         product.out.is_contiguous();
}

void multiply_rows(GpuBackend& backend, const MatrixProduct& product) {
  const bool by_vector = product.out.size(kColumnDim) == 1;
  const Tensor matrix = by_vector ? product.a : transposed(product.b);
  const Tensor vector = by_vector ? transposed(product.b) : product.a;
  const bool biased = product.bias.defined();
  const Tensor bias = !biased ? matrix : by_vector ? product.bias : transposed(product.bias);

  int run = std::min(kVectorBytes / static_cast<int>(matrix.element_size()), 8);
  if (!has_runs(matrix, kColumnDim, run) || !has_runs(vector, kColumnDim, run)) run = 1;
  const std::int64_t runs = matrix.size(kColumnDim) / run;
  const std::int64_t rows = product.out.numel();
  const auto [team, runs_per_step] = shape_row_step(rows, runs, run);
  const std::int64_t steps = divide_up(runs, std::int64_t{team} * runs_per_step);
  const std::int64_t steps_per_part = std::clamp(
      divide_up(steps, divide_up(kEnoughThreads, rows * team)), kFewestRowSteps, kMostRowSteps);
  const std::int64_t parts = divide_up(steps, steps_per_part);

  const ScalarType compute = compute_dtype(matrix.dtype());
  const Tensor out = parts == 1
                         ? product.out
                         : allocate_tensor({matrix.size(kBatchDim) * parts, matrix.size(kRowDim)},
                                           compute, matrix.device());
  visit_product_dtype(compute, [&]<class T>(std::type_identity<T>) {
    const RowProducts<T> kernel{.matrix = encoding_of(elements_of(matrix)),
                                .vector = encoding_of(elements_of(vector)),
                                .bias = encoding_of(elements_of(bias)),
                                .output = out.dtype(),
                                .biased = biased,
                                .run = static_cast<std::uint8_t>(run),
                                .runs_per_step = static_cast<std::uint8_t>(runs_per_step),
                                .team_size = static_cast<std::uint8_t>(team)};
    backend.launch(kernel, {divide_up(rows * parts, kGroupSize / team)},
                   {.out = out.data_ptr(),
                    .matrix = matrix,
                    .vector = vector,
                    .bias = bias,
                    .alpha = factor_as<T>(product.alpha),
                    .beta = factor_as<T>(product.beta),
                    .runs = runs,
                    .steps_per_part = steps_per_part,
                    .teams = rows * parts,
                    .rows = matrix.size(kRowDim),
                    .parts = parts});
  });
  if (parts > 1) add_up_parts(product.out, out, product.out.size(kBatchDim));
}

}  // namespace rushlight::gpu
