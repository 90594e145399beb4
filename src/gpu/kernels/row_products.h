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

inline constexpr int kRowTeam = 32;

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
    const U32 team = group_index() * (kGroupSize / kRowTeam) + thread_index() / kRowTeam;
    const auto [output_member, row] = arguments.rows.divide(smaller(team, arguments.teams() - 1));
    const auto [member, part] = arguments.parts.divide(output_member);
    Entry sum = own_sum(arguments, member, row, part);
    for (int mask = 1; mask < kRowTeam; mask *= 2) sum = sum + shuffle_xor(sum, mask, kRowTeam);
    return_if((thread_index() % kRowTeam != 0) | (team >= arguments.teams()));

    sum = arguments.alpha() * sum;
    if (biased) {
      const Entry addend =
          entry(ElementPointer(arguments.bias.address(bias.dtype, member, row), bias).load());
      sum = select(part == 0, add_product(sum, arguments.beta(), addend), sum);
    }
    (ElementPointer(arguments.out(), {output}) + team).store(encode(output, sum));
  }

 private:
  Entry entry(const Words& bits) const {
    return std::get<Entry>(convert(decode(matrix.dtype, bits), dtype_of<T>));
  }

  Entry own_sum(const Arguments& arguments, U32 member, U32 row, U32 part) const {
    const ElementPointer x(arguments.matrix.address(matrix.dtype, member, row), matrix);
    const ElementPointer y(arguments.vector.address(vector.dtype, member, 0), vector);
    const auto load = [&](const ElementPointer& line, const EncodedMatrices& input, U32 number) {
      const U64 step = run > 1 ? U64(run) : input.column_stride();
      const U32 valid = smaller(number, arguments.runs() - 1);
      return (line + cast<std::uint64_t>(valid) * step).load_run(run);
    };
    const U32 step = kRowTeam * runs_per_step;
    const U32 begin = part * arguments.steps_per_part() * step;
    const U32 end = smaller(begin + arguments.steps_per_part() * step, arguments.runs());
    Variable<Entry> sum;
    loop(begin + thread_index() % kRowTeam, end, step, [&](U32 first) {
      std::vector<std::vector<Words>> xs;
      std::vector<std::vector<Words>> ys;
      for (int i = 0; i < runs_per_step; ++i) {
        xs.push_back(load(x, arguments.matrix, first + i * kRowTeam));
        ys.push_back(load(y, arguments.vector, first + i * kRowTeam));
      }
      Entry of_step{};
      for (int i = 0; i < runs_per_step; ++i) {
        Entry with_run = of_step;
        for (int j = 0; j < run; ++j) {
          with_run = add_product(with_run, entry(xs[i][j]), entry(ys[i][j]));
        }
        of_step = select(first + i * kRowTeam < end, with_run, of_step);
      }
      sum += of_step;
    });
    return sum.get();
  }
};

}  // namespace rushlight::gpu
