#pragma once

// The kernel of the matrix product; see tiling.h. Each slice is fetched while the one before it is
// multiplied.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "gpu/kernels/elements.h"
#include "gpu/kernels/matrix_argument.h"
#include "gpu/kernels/product_side.h"

namespace rushlight::gpu {

/// `T` is the type that it computes in.
template <class T>
struct TiledProduct {
  using Entry = Traced<T>;

  Tiling tiling;
  ScalarType output;
  bool biased;
  bool gated;

  /// The inner dimension is cut into `parts`, each with an output of its own: member i of the
  /// inputs gives the members from i * parts on. Only the first part adds the bias.
  struct Arguments {
    EncodedMatrices out;
    EncodedMatrices a;
    EncodedMatrices b_transposed;
    EncodedMatrices bias;
    Argument<T> alpha;
    Argument<T> beta;
    /// Whether `alpha` is other than 1.
    Argument<std::uint32_t> scales;
    /// If it is gated, the kernel does nothing unless this word is set.
    Argument<const std::uint32_t*> gate;
    Argument<std::uint32_t> rows;
    Argument<std::uint32_t> columns;
    /// The first `long_parts` have `part_length` terms, and the others `shortfall` fewer.
    Argument<std::uint32_t> part_length;
    Argument<std::uint32_t> long_parts;
    Argument<std::uint32_t> shortfall;
    Argument<std::uint32_t> tiles;
    Divisor tiles_across;
    Divisor tiles_down;
    Divisor parts;
  };

  int group_size() const { return tiling.group_size(); }

  void trace(const Arguments& arguments) const {
    if (gated) return_if(arguments.gate().load() == 0);
    // Spare threads and teams repeat the work of others, and store nothing.
    const U32 team = thread_index() / tiling.team_size();
    const ProductSide::Place place{tiling.teams == 1 ? 0 : smaller(team, U32(tiling.teams - 1)),
                                   thread_index() % tiling.team_size()};
    const U32 tile = group_index() * tiling.teams + place.team;
    const auto [band, tile_column] =
        arguments.tiles_across.divide(smaller(tile, arguments.tiles() - 1));
    const auto [result, tile_row] = arguments.tiles_down.divide(band);
    const auto [member, part] = arguments.parts.divide(result);

    const U32 short_before = part - smaller(part, arguments.long_parts());
    const U32 begin = part * arguments.part_length() - short_before * arguments.shortfall();
    ProductSide a(tiling, tiling.rows, arguments.a, {member, tile_row * tiling.rows.lines(), begin},
                  arguments.rows(), place, place.rank / tiling.columns.threads);
    ProductSide b(tiling, tiling.columns, arguments.b_transposed,
                  {member, tile_column * tiling.columns.lines(), begin}, arguments.columns(), place,
                  place.rank % tiling.columns.threads);

    const U32 later_slices = (arguments.part_length() - 1) / tiling.depth;
    const U32 first_length = arguments.part_length() - later_slices * tiling.depth -
                             select(part < arguments.long_parts(), U32(0), arguments.shortfall());
    std::vector<Variable<Entry>> sums = multiply(a, b, first_length, later_slices);
    return_if((team >= tiling.teams) | (tile >= arguments.tiles()));
    // Even a complex 1 would turn an infinity into NaN.
    when(arguments.scales() != 0, [&] {
      for (Variable<Entry>& sum : sums) sum = arguments.alpha() * sum.get();
    });
    std::vector<Entry> block = values_of(sums);
    if (biased) add_bias(block, a, b, arguments, member, part == 0);
    store(block, a, b, arguments, result);
  }

 private:
  int block_rows() const { return tiling.rows.lines_per_thread; }
  int block_columns() const { return tiling.columns.lines_per_thread; }

  void synchronize() const {
    const auto size = static_cast<unsigned>(tiling.team_size());
    const bool are_teams = std::has_single_bit(size) && tiling.teams * size % 32 == 0;
    are_teams ? team_barrier(tiling.team_size()) : barrier();
  }

  std::vector<Variable<Entry>> multiply(ProductSide& a, ProductSide& b, U32 first_length,
                                        U32 later_slices) const {
    std::vector<Variable<Entry>> sums(block_rows() * block_columns());
    a.take_first(first_length);
    b.take_first(first_length);
    loop(later_slices + 1, [&](U32 slice) {
      const U32 buffer = slice % tiling.buffers;
      if (tiling.buffers == 1) synchronize();
      a.stash(buffer);
      b.stash(buffer);
      synchronize();
      // The branch also keeps a compiler from putting off the loads until they are needed.
      when(slice < later_slices, [&] {
        a.fetch();
        b.fetch();
      });
      std::vector<Entry> block = values_of(sums);
      for (int depth = 0; depth < tiling.depth; ++depth) {
        add_outer_product(block, all_from_words<Entry>(a.read(buffer, depth)),
                          all_from_words<Entry>(b.read(buffer, depth)));
      }
      std::ranges::copy(block, sums.begin());
    });
    return sums;
  }

  static void add_outer_product(std::vector<Entry>& block, const std::vector<Entry>& column,
                                const std::vector<Entry>& row) {
    for (std::size_t i = 0; i < block.size(); ++i) {
      block[i] = add_product(block[i], column[i / row.size()], row[i % row.size()]);
    }
  }

  /// All of it is read before anything is stored, since it may be the output.
  void add_bias(std::vector<Entry>& block, const ProductSide& a, const ProductSide& b,
                const Arguments& arguments, U32 member, Condition wanted) const {
    const ScalarType dtype = tiling.dtype;
    const EncodedMatrices& bias = arguments.bias;
    for (int i = 0; i < block_rows(); ++i) {
      const U32 row = smaller(a.first_line() + a.line_distance(i), arguments.rows() - 1);
      const ElementPointer start(bias.address(dtype, member, row), {dtype});
      for (int j = 0; j < block_columns(); ++j) {
        const U32 column = smaller(b.first_line() + b.line_distance(j), arguments.columns() - 1);
        const Words bits = (start + cast<std::uint64_t>(column) * bias.column_stride()).load();
        const Number addend = convert(decode(dtype, bias.resolved(dtype, bits)), dtype_of<T>);
        Entry& entry = block[i * block_columns() + j];
        entry =
            select(wanted, add_product(entry, arguments.beta(), std::get<Entry>(addend)), entry);
      }
    }
  }

  void store(std::span<const Entry> block, const ProductSide& a, const ProductSide& b,
             const Arguments& arguments, U32 result) const {
    const ElementPointer corner =
        ElementPointer(arguments.out.address(output, result, a.first_line()), {output}) +
        b.first_line();
    for (int i = 0; i < block_rows(); ++i) {
      const Condition has_row = a.first_line() + a.line_distance(i) < arguments.rows();
      const ElementPointer row = corner + arguments.out.row_stride() * a.line_distance(i);
      for (int j = 0; j < block_columns(); j += tiling.output_run) {
        std::vector<Words> run;
        for (const Entry& entry : block.subspan(i * block_columns() + j, tiling.output_run)) {
          run.push_back(encode(output, entry));
        }
        when(has_row & (b.first_line() + b.line_distance(j) < arguments.columns()),
             [&] { (row + b.line_distance(j)).store_run(run); });
      }
    }
  }
};

}  // namespace rushlight::gpu
