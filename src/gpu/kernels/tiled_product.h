#pragma once

// The kernel of the matrix product. A team of threads computes one tile of the output, and each
// thread keeps a block of it in registers. The inputs pass through shared memory in slices of the
// inner dimension, each of which is fetched while the one before is multiplied. A group holds
// several teams if tiles are small.

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "gpu/kernels/matrix_argument.h"

namespace rushlight::gpu {

/// How one input is tiled. It is seen as lines along the inner dimension: a's rows or b's columns.
/// All counts are powers of two.
struct SideTiling {
  std::uint8_t lines;
  std::uint8_t lines_per_thread;
  /// Whether neighbours in memory are in one line rather than in neighbouring lines.
  bool along_lines;
  /// The elements in one access to global memory.
  std::uint8_t run;

  int threads() const { return lines / lines_per_thread; }
};

struct Tiling {
  SideTiling rows;
  SideTiling columns;
  /// The length of a slice.
  std::uint8_t depth;
  std::uint8_t output_run;

  int team_size() const { return rows.threads() * columns.threads(); }
  int group_size() const { return team_size() <= 4 ? 32 : std::max(team_size(), 64); }
  int teams() const { return group_size() / team_size(); }

  /// A slice is stored with its lines side by side, and padded to spread them over the banks.
  static int pitch(const SideTiling& side, int vector_length) {
    return side.lines + (side.lines >= 16 ? vector_length : 0);
  }
  /// The two slices of one team.
  int team_elements(const SideTiling& side, int vector_length) const {
    return 2 * depth * pitch(side, vector_length) + std::min<int>(side.lines, vector_length);
  }
  int shared_elements(int vector_length) const {
    return teams() * (team_elements(rows, vector_length) + team_elements(columns, vector_length));
  }
};

/// One input's way from global memory to a thread's registers.
template <class T>
class ProductSide {
  using Entry = Traced<T>;

 public:
  /// Which of the input's [batch, lines, inner] a team works on.
  struct Region {
    U32 member;
    U32 first_line;
    U32 line_count;
    U32 inner_end;
  };

  /// `position` is the thread's among those that share out the tile's lines.
  ProductSide(const Tiling& tiling, const SideTiling& side, const MatricesArgument<const T>& input,
              const Region& region, U32 position)
      : tiling_(tiling),
        side_(side),
        input_(input),
        region_(region),
        position_(position),
        pitch_(Tiling::pitch(side, kVectorLength<T>)),
        slices_(tiling.teams() * tiling.team_elements(side, kVectorLength<T>)),
        origin_(thread_index() / tiling.team_size() * tiling.team_elements(side, kVectorLength<T>)),
        fetched_(runs_per_thread() * side.run) {}

  /// Starts to load this thread's share of the slice that begins at `inner`. Nothing is read out of
  /// bounds: the last run stands in for those beyond it.
  void fetch(U32 inner) {
    const U32 last_line = region_.line_count - (side_.along_lines ? 1 : side_.run);
    const U32 last_inner = region_.inner_end - (side_.along_lines ? side_.run : 1);
    for (int i = 0; i < runs_per_thread(); ++i) {
      const auto [line, depth] = place_of_run(i);
      const Pointer<const T> source =
          input_.at(region_.member, smaller(region_.first_line + line, last_line),
                    smaller(inner + depth, last_inner));
      std::ranges::copy(source.load_run(0, side_.run), fetched_.begin() + i * side_.run);
    }
  }

  /// Puts what `fetch(inner)` loaded in one of the two buffers.
  void stash(U32 inner, U32 buffer) const {
    const bool enough = runs_per_slice() >= tiling_.team_size();
    for (int i = 0; i < runs_per_thread(); ++i) {
      const auto [line, depth] = place_of_run(i);
      const Condition inside = inner + depth < region_.inner_end;
      std::vector<Entry> run(side_.run);
      for (int j = 0; j < side_.run; ++j) {
        run[j] = select(inside, input_.value_of(fetched_[i * side_.run + j]), Entry());
      }
      const U32 first = start_of(buffer) + depth * pitch_ + line;
      when(enough ? Condition(true) : run_number(i) < runs_per_slice(), [&] {
        if (!side_.along_lines) return slices_.store_run(first, run);
        for (int j = 0; j < side_.run; ++j) slices_.store(first + j * pitch_, run[j]);
      });
    }
  }

  /// The entries of this thread's lines at one depth of a slice.
  std::vector<Entry> read(U32 buffer, int depth) const {
    std::vector<Entry> entries;
    const U32 first = start_of(buffer) + position_ * bundle();
    for (int i = 0; i < side_.lines_per_thread; i += bundle()) {
      const int offset = depth * pitch_ + i * side_.threads();
      for (const Entry& entry : slices_.load_run(first + offset, bundle()))
        entries.push_back(entry);
    }
    return entries;
  }

  /// Which line of the input is this thread's `i`th.
  U32 line(int i) const {
    return region_.first_line + position_ * bundle() +
           (i / bundle() * bundle() * side_.threads() + i % bundle());
  }

 private:
  struct Place {
    U32 line;
    U32 depth;
  };

  /// Threads take turns at bundles of lines, so that together they read consecutive vectors.
  int bundle() const { return std::min<int>(side_.lines_per_thread, kVectorLength<T>); }
  int runs_per_slice() const { return side_.lines * tiling_.depth / side_.run; }
  int runs_per_thread() const { return std::max(runs_per_slice() / tiling_.team_size(), 1); }
  U32 start_of(U32 buffer) const { return origin_ + buffer * (tiling_.depth * pitch_); }

  U32 run_number(int i) const {
    return thread_index() % tiling_.team_size() + i * tiling_.team_size();
  }

  Place place_of_run(int i) const {
    const U32 element = run_number(i) * side_.run;
    if (side_.along_lines) return {element / tiling_.depth, element % tiling_.depth};
    return {element % side_.lines, element / side_.lines};
  }

  const Tiling& tiling_;
  const SideTiling& side_;
  const MatricesArgument<const T>& input_;
  Region region_;
  U32 position_;
  int pitch_;
  Shared<Entry> slices_;
  U32 origin_;
  std::vector<Variable<Entry>> fetched_;
};

template <class T>
struct TiledProduct {
  using Entry = Traced<T>;

  Tiling tiling;
  bool biased;

  /// The inner dimension is cut into `parts`, each with an output of its own: member i of the
  /// inputs gives the members from i * parts on. Only the first part adds the bias.
  struct Arguments {
    MatricesArgument<T> out;
    MatricesArgument<const T> a;
    MatricesArgument<const T> b_transposed;
    MatricesArgument<const T> bias;
    Argument<T> alpha;
    Argument<T> beta;
    Argument<std::uint32_t> rows;
    Argument<std::uint32_t> columns;
    Argument<std::uint32_t> inner;
    Argument<std::uint32_t> slices_per_part;
    Argument<std::uint32_t> tiles;
    Divisor tiles_across;
    Divisor tiles_down;
    Divisor parts;
  };

  int group_size() const { return tiling.group_size(); }

  void trace(const Arguments& arguments) const {
    const U32 team = group_index() * tiling.teams() + thread_index() / tiling.team_size();
    const auto [band, tile_column] =
        arguments.tiles_across.divide(smaller(team, arguments.tiles() - 1));
    const auto [output, tile_row] = arguments.tiles_down.divide(band);
    const auto [member, part] = arguments.parts.divide(output);
    const U32 lane = thread_index() % tiling.team_size();
    ProductSide<T> a(tiling, tiling.rows, arguments.a,
                     {member, tile_row * tiling.rows.lines, arguments.rows(), arguments.inner()},
                     lane / tiling.columns.threads());
    ProductSide<T> b(
        tiling, tiling.columns, arguments.b_transposed,
        {member, tile_column * tiling.columns.lines, arguments.columns(), arguments.inner()},
        lane % tiling.columns.threads());

    const U32 slices = arguments.slices_per_part();
    std::vector<Entry> block = multiply(a, b, part * slices * tiling.depth, slices);
    return_if(team >= arguments.tiles());
    for (Entry& entry : block) entry = arguments.alpha() * entry;
    if (biased) add_bias(block, a, b, arguments, member, part == 0);
    store(block, a, b, arguments, output);
  }

 private:
  int block_rows() const { return tiling.rows.lines_per_thread; }
  int block_columns() const { return tiling.columns.lines_per_thread; }

  std::vector<Entry> multiply(ProductSide<T>& a, ProductSide<T>& b, U32 begin, U32 slices) const {
    std::vector<Variable<Entry>> sums(block_rows() * block_columns());
    const auto fetch = [&](U32 slice) {
      a.fetch(begin + slice * tiling.depth);
      b.fetch(begin + slice * tiling.depth);
    };
    fetch(0);
    loop(slices, [&](U32 slice) {
      a.stash(begin + slice * tiling.depth, slice % 2);
      b.stash(begin + slice * tiling.depth, slice % 2);
      // Before the barrier, or a compiler would put off the loads until they are needed.
      fetch(slice + 1);
      team_barrier(tiling.team_size());
      std::vector<Entry> block = values_of(sums);
      for (int depth = 0; depth < tiling.depth; ++depth) {
        add_outer_product(block, a.read(slice % 2, depth), b.read(slice % 2, depth));
      }
      std::ranges::copy(block, sums.begin());
    });
    return values_of(sums);
  }

  static void add_outer_product(std::vector<Entry>& block, const std::vector<Entry>& column,
                                const std::vector<Entry>& row) {
    for (std::size_t i = 0; i < block.size(); ++i) {
      block[i] = add_product(block[i], column[i / row.size()], row[i % row.size()]);
    }
  }

  /// All of it is read before anything is stored, since it may be the output.
  void add_bias(std::vector<Entry>& block, const ProductSide<T>& a, const ProductSide<T>& b,
                const Arguments& arguments, U32 member, Condition wanted) const {
    for (int i = 0; i < block_rows(); ++i) {
      for (int j = 0; j < block_columns(); ++j) {
        const Entry bias = arguments.bias.load(member, smaller(a.line(i), arguments.rows() - 1),
                                               smaller(b.line(j), arguments.columns() - 1));
        Entry& entry = block[i * block_columns() + j];
        entry = select(wanted, add_product(entry, arguments.beta(), bias), entry);
      }
    }
  }

  void store(std::span<const Entry> block, const ProductSide<T>& a, const ProductSide<T>& b,
             const Arguments& arguments, U32 output) const {
    for (int i = 0; i < block_rows(); ++i) {
      const Pointer<T> row = arguments.out.at(output, a.line(i), 0);
      for (int j = 0; j < block_columns(); j += tiling.output_run) {
        when((a.line(i) < arguments.rows()) & (b.line(j) < arguments.columns()), [&] {
          row.store_run(b.line(j), block.subspan(i * block_columns() + j, tiling.output_run));
        });
      }
    }
  }
};

}  // namespace rushlight::gpu
