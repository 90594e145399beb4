#pragma once

// The kernel for a matrix times a vector, and so for dot products. A team reads a part of one row,
// with neighbouring threads on neighbouring runs. Narrow dtypes are widened in registers.

#include <cstdint>
#include <vector>

#include "gpu/kernels/elements.h"
#include "gpu/kernels/encoded_matrices.h"
#include "gpu/kernels/indexing.h"
#include "gpu/kernels/matrix_argument.h"

namespace rushlight::gpu {

inline constexpr int kSmallestTeam = 32;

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

}  // namespace rushlight::gpu
