#pragma once

// The kernels of an `FftPass`. Lengths are arguments, so a few kernels serve them all.

#include <vector>

#include "gpu/kernels/fft_sides.h"
#include "gpu/kernels/indexing.h"
#include "gpu/kernels/powers_of_two.h"

namespace rushlight::gpu {

/// Larger radices are rare and slow to compile, so they are in kernels of their own.
inline constexpr int kLargestCommonRadix = 8;
inline constexpr int kLargestPrime = 13;
/// A stage's radix takes this much of a word. No line in a tile has more than 8 stages.
inline constexpr int kBitsPerStage = 4;

template <class V>
std::vector<Complex<V>> butterfly(std::vector<Complex<V>> x) {
  const int radix = static_cast<int>(x.size());
  std::vector<Complex<V>> y(radix);
  if (radix == 2) math::even_butterfly<2>(x.data(), y.data());
  if (radix == 4) math::even_butterfly<4>(x.data(), y.data());
  if (radix == 8) math::even_butterfly<8>(x.data(), y.data());
  if (radix % 2 != 0) {
    const UnitRoots root(radix);
    math::odd_butterfly(radix, x.data(), y.data(), [&](int power) {
      const std::complex<math::Element<V>> w(root(power));
      return Complex<V>{w.real(), w.imag()};
    });
  }
  return y;
}

template <class T>
struct PassArguments {
  SideArguments<T> source;
  SideArguments<T> destination;
  AxisArguments axes;

  PassArguments(const FftPass& pass, const FftAxes& all)
      : source(pass.source), destination(pass.destination, pass.scale), axes(all) {}
};

/// A group keeps some lines in shared memory through all their stages.
template <class T>
struct TransformLines {
  using Number = Complex<Value<T>>;

  SideKey source;
  SideKey destination;
  std::uint16_t tile_entries;
  std::uint16_t threads;
  bool twiddled;
  bool has_rare_radices;

  struct Arguments {
    PassArguments<T> pass;
    Argument<std::uint32_t> lines;
    Argument<std::uint32_t> length;
    /// A tile has two to this power of lines.
    Argument<std::uint32_t> line_bits;
    /// 1 where lines lie closer together in memory than their entries.
    Argument<std::uint32_t> source_in_columns;
    Argument<std::uint32_t> destination_in_columns;
    /// The radices, from the lowest bits up.
    Argument<std::uint32_t> stages;
    /// For each stage, those of result 1 for each j below its span, then those of 2, and so on.
    Argument<const std::complex<T>*> stage_twiddles;
    Argument<const std::uint32_t*> places;
    RootArguments<T> twiddles;
  };

  /// The lines in shared memory. Entries with one number lie together.
  class Tile {
   public:
    Tile(int entries, U32 line_bits) : memory_(entries), line_bits_(line_bits) {}

    /// Folding the higher bits in spreads any stride that is a power of two over the banks.
    U32 place(U32 line, U32 entry) const {
      const U32 index = (entry << line_bits_) + line;
      return index ^ ((index >> 4 ^ index >> 8) & 15);
    }
    Number load(U32 where) const { return memory_.load(where); }
    void store(U32 where, const Number& z) const { memory_.store(where, z); }

   private:
    Shared<Number> memory_;
    U32 line_bits_;
  };

  /// A thread's share: in one line of the tile, every `team`-th place from `member` on.
  struct Share {
    U32 line;
    U32 member;
    U32 team;
  };

  int group_size() const { return threads; }

  void trace(const Arguments& arguments) const {
    const Tile tile(tile_entries, arguments.line_bits());
    read(arguments, tile);
    barrier();
    run_stages(arguments, tile);
    write(arguments, tile);
  }

 private:
  /// Neighbouring threads get neighbouring lines, or else neighbouring entries.
  Share share_of(const Arguments& arguments, Condition by_lines) const {
    const U32 line_bits = arguments.line_bits();
    const U32 team_bits = exponent_of(threads) - line_bits;
    const U32 low_bits = select(by_lines, line_bits, team_bits);
    const U32 low = thread_index() & ((U32(1) << low_bits) - 1);
    const U32 high = thread_index() >> low_bits;
    return {select(by_lines, low, high), select(by_lines, high, low), U32(1) << team_bits};
  }

  static U32 line_number(const Arguments& arguments, const Share& share) {
    return (group_index() << arguments.line_bits()) + share.line;
  }

  /// Gets `batch` numbers before it puts any, so that their loads are under way together. Beyond
  /// the end it repeats one: a compiler would move a load into a branch that guarded its use.
  static void move(const Share& share, U32 count, int batch, FunctionRef<Number(U32)> get,
                   FunctionRef<void(U32, const Number&)> put) {
    loop(share.member, count, share.team * batch, [&](U32 first) {
      std::vector<U32> places;
      std::vector<Number> numbers;
      for (int i = 0; i < batch; ++i) {
        const U32 k = first + share.team * i;
        places.push_back(select(k < count, k, first));
        numbers.push_back(get(places[i]));
      }
      for (int i = 0; i < batch; ++i) put(places[i], numbers[i]);
    });
  }

  void read(const Arguments& arguments, const Tile& tile) const {
    const Share share = share_of(arguments, arguments.source_in_columns() != 0);
    const auto line =
        arguments.pass.axes.line(smaller(line_number(arguments, share), arguments.lines() - 1));
    // The threads of a line then differ only in this factor, so they look up few others.
    const Number own_twiddle =
        arguments.twiddles(smaller(share.member, arguments.length() - 1) * line.turn);
    const auto get = [&](U32 k) {
      const Number z = arguments.pass.source.read(source, line.source, k);
      if (!twiddled) return z;
      return turned(z, turned(own_twiddle, arguments.twiddles((k - share.member) * line.turn)));
    };
    const bool is_light = source.format != FftFormat::Tangled && !source.factored;
    move(share, arguments.length(), is_light ? 8 : 4, get,
         [&](U32 k, const Number& z) { tile.store(tile.place(share.line, k), z); });
  }

  void write(const Arguments& arguments, const Tile& tile) const {
    const Share share = share_of(arguments, arguments.destination_in_columns() != 0);
    const U32 number = line_number(arguments, share);
    return_if(number >= arguments.lines());
    const U64 line = arguments.pass.axes.line(number).destination;
    const SideArguments<T>& side = arguments.pass.destination;
    const auto result = [&](U32 k) {
      return tile.load(tile.place(share.line, arguments.places().load(k)));
    };
    move(
        share, side.entries(), 4, [&](U32 k) { return side.entry(destination, k, result); },
        [&](U32 k, const Number& z) { side.write(destination, line, k, z); });
  }

  void run_stages(const Arguments& arguments, const Tile& tile) const {
    const Share share = share_of(arguments, true);
    Variable<U32> stages(arguments.stages());
    Variable<U32> block(arguments.length());
    const auto run_next = [&] {
      const U32 size = block;
      const U32 code = stages.get() % (1 << kBitsPerStage);
      for (const int radix : {2, 3, 4, 5, 7, 8, 11, 13}) {
        if (radix > kLargestCommonRadix && !has_rare_radices) break;
        when(code == radix, [&] {
          run_stage(arguments, tile, share, radix, size);
          block = size / radix;
        });
      }
      stages = stages.get() >> kBitsPerStage;
      barrier();
    };
    loop_while([&] { return stages.get() != 0; }, run_next);
  }

  static void run_stage(const Arguments& arguments, const Tile& tile, const Share& share, int radix,
                        U32 block) {
    const U32 span = block / radix;
    const U32 reciprocal = 0x80000000U / span + 1;
    // The stages before have block * (1 - 1 / radix) twiddles each, which adds up to this.
    const auto twiddles = arguments.stage_twiddles() + (arguments.length() - block);
    loop(share.member, arguments.length() / radix, share.team, [&](U32 number) {
      const U32 blocks_before = multiply_high(number * 2, reciprocal);
      const U32 j = number - blocks_before * span;
      std::vector<U32> places;
      std::vector<Number> x;
      for (int k = 0; k < radix; ++k) {
        places.push_back(tile.place(share.line, blocks_before * block + j + span * k));
        x.push_back(tile.load(places.back()));
      }
      const std::vector<Number> y = butterfly(x);
      std::vector<Variable<Number>> results(y.begin(), y.end());
      when(span > 1, [&] {
        for (int k = 1; k < radix; ++k)
          results[k] = turned(y[k], twiddles.load(span * (k - 1) + j));
      });
      for (int k = 0; k < radix; ++k) tile.store(places[k], results[k]);
    });
  }
};

/// A thread for each entry, and a row of groups for each line.
template <class T>
struct ConvertLines {
  SideKey source;
  SideKey destination;

  using Arguments = PassArguments<T>;

  static int group_size() { return kGroupSize; }

  void trace(const Arguments& pass) const {
    const U32 k = global_index();
    return_if(k >= pass.destination.entries());
    const auto line = pass.axes.line(group_index(1));
    const auto read = [&](U32 i) { return pass.source.read(source, line.source, i); };
    pass.destination.write(destination, line.destination, k,
                           pass.destination.entry(destination, k, read));
  }
};

}  // namespace rushlight::gpu
