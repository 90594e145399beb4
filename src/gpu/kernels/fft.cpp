// Fourier transforms. A group keeps some lines in shared memory through all their stages. Lengths
// are arguments, so a few kernels serve them all.

#include "gpu/kernels/fft.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "core/fail.h"
#include "gpu/kernels/fft_sides.h"
#include "gpu/kernels/hermitian.h"
#include "gpu/kernels/indexing.h"
#include "gpu/kernels/powers_of_two.h"

namespace rushlight::gpu {
namespace {

/// Larger radices are rare and slow to compile, so they are in kernels of their own.
constexpr int kLargestCommonRadix = 8;
constexpr int kLargestPrime = 13;
/// A stage's radix takes this much of a word. No line in a tile has more than 8 stages.
constexpr int kRadixBits = 4;
/// The least that memory moves.
constexpr std::int64_t kSectorBytes = 32;
/// A tile of lines that lie side by side takes at least this much of each row.
constexpr std::int64_t kLeastColumnBytes = kSectorBytes / 2;
/// Every device has room for such a tile. Only lines that need it get one of twice the size: under
/// Vulkan, an H100 then takes half as long again.
constexpr std::int64_t kTileBytes = 16384;

std::int64_t largest_tile_bytes(const Limits& limits) {
  return limits.max_shared_bytes >= 2 * kTileBytes ? 2 * kTileBytes : kTileBytes;
}

/// For each stage, the twiddles of result 1 for each j below its span, then those of 2, and so on.
FftTables::Numbers stage_twiddles(std::int64_t length) {
  const UnitRoots root(length);
  FftTables::Numbers numbers;
  std::int64_t blocks = 1;
  for (const int radix : radices_of(length)) {
    for (int k = 1; k < radix; ++k) {
      for (std::int64_t j = 0; j < length / blocks / radix; ++j) {
        numbers.push_back(root(blocks * j * k));
      }
    }
    blocks *= radix;
  }
  return numbers;
}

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

template <class T>
struct Transform {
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
    Argument<std::uint32_t> stages;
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
      const U32 code = stages.get() % (1 << kRadixBits);
      for (const int radix : {2, 3, 4, 5, 7, 8, 11, 13}) {
        if (radix > kLargestCommonRadix && !has_rare_radices) break;
        when(code == radix, [&] {
          run_stage(arguments, tile, share, radix, size);
          block = size / radix;
        });
      }
      stages = stages.get() >> kRadixBits;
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
struct Convert {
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

/// Calls `launch` for parts that have no more axes and lines than a kernel can count.
void for_each_launch(FftPass pass, FftAxes axes,
                     FunctionRef<void(const FftPass&, const FftAxes&)> launch) {
  for (std::size_t i = axes.size(); i-- > 2;) {
    if (axes[i].twiddled) std::swap(axes[i], axes[i - 1]);
  }
  if (axes.size() <= AxisArguments::kRank && count_lines(axes) < kIndexLimit) {
    return launch(pass, axes);
  }
  const FftAxis last = axes.back();
  axes.pop_back();
  for (const std::int64_t count : {last.count / 2, last.count - last.count / 2}) {
    FftAxes part = axes;
    if (count > 1) part.push_back({count, last.source_stride, last.destination_stride});
    for_each_launch(pass, part, launch);
    pass.source.data += count * last.source_stride;
    pass.destination.data += count * last.destination_stride;
  }
}

template <class T>
class GpuPlanner final : public FftPlanner {
  static constexpr std::int64_t kEntryBytes = 2 * sizeof(T);
  static constexpr std::int64_t kSectorEntries = kSectorBytes / kEntryBytes;

 public:
  explicit GpuPlanner(GpuBackend& backend)
      : FftPlanner({backend, backend.runtime(), backend.plans(), dtype_of<std::complex<T>>},
                   tastes_for(largest_tile_bytes(backend.limits()))),
        backend_(backend) {}

 private:
  static Tastes tastes_for(std::int64_t bytes) {
    return {.largest_prime = kLargestPrime,
            .longest_row = bytes / kEntryBytes,
            .longest_column = bytes / kLeastColumnBytes,
            .longest_lone = bytes / kEntryBytes,
            .longest_factor = kTileBytes / kLeastColumnBytes,
            .abreast = 16,
            .part_bytes = std::int64_t{64} << 20};
  }

  /// As many lines as fit, but each keeps threads for a whole sector, and no unit is left idle.
  int line_bits_for(const Transform<T>& kernel, std::int64_t length, std::int64_t lines) const {
    const std::int64_t least_team = std::clamp<std::int64_t>(length / 4, 1, kSectorEntries);
    const std::int64_t wanted =
        std::max(lines / backend_.limits().compute_units, std::min(lines, kSectorEntries));
    return floor_log2(
        std::min({kernel.tile_entries / length, kernel.threads / least_team, wanted}));
  }

  Transform<T> kernel_for(const FftPass& pass, const FftAxes& axes, const Radices& radices) const {
    const Limits& limits = backend_.limits();
    const std::int64_t width = are_columns(pass, axes) ? kLeastColumnBytes : kEntryBytes;
    const std::int64_t bytes =
        pass.length * width > kTileBytes ? largest_tile_bytes(limits) : kTileBytes;
    const std::int64_t entries = bytes / kEntryBytes;
    const std::int64_t threads = std::min<std::int64_t>(entries / kLargestCommonRadix,
                                                        1 << floor_log2(limits.max_group_size));
    return {.source = SideKey(pass.source),
            .destination = SideKey(pass.destination),
            .tile_entries = static_cast<std::uint16_t>(entries),
            .threads = static_cast<std::uint16_t>(threads),
            .twiddled = pass.twiddles.data != nullptr,
            .has_rare_radices = !radices.empty() && radices.back() > kLargestCommonRadix};
  }

  void transform(const FftPass& whole, const FftAxes& all) const override {
    const std::int64_t length = whole.length;
    const auto twiddles =
        tables().get(FftTables::Kind::Stages, length, 0, [&] { return stage_twiddles(length); });
    const auto places = tables().places(length);
    const Radices radices = radices_of(length);
    std::uint32_t stages = 0;
    for (std::size_t i = radices.size(); i-- > 0;) stages = stages << kRadixBits | radices[i];
    const Transform<T> kernel = kernel_for(whole, all, radices);

    for_each_launch(whole, all, [&](const FftPass& pass, const FftAxes& axes) {
      const std::int64_t lines = count_lines(axes);
      const int line_bits = line_bits_for(kernel, length, lines);
      const bool to_columns = !axes.empty() && axes[0].destination_stride < pass.destination.step;
      backend_.launch(kernel, {ceil_div(lines, std::int64_t{1} << line_bits)},
                      {.pass = {pass, axes},
                       .lines = static_cast<std::uint32_t>(lines),
                       .length = static_cast<std::uint32_t>(length),
                       .line_bits = static_cast<std::uint32_t>(line_bits),
                       .source_in_columns = are_columns(pass, axes),
                       .destination_in_columns = to_columns,
                       .stages = stages,
                       .stage_twiddles = twiddles->data(),
                       .places = places->data(),
                       .twiddles = RootArguments<T>(pass.twiddles)});
    });
  }

  void convert(const FftPass& whole, const FftAxes& all) const override {
    for_each_launch(whole, all, [&](const FftPass& pass, const FftAxes& axes) {
      backend_.launch(Convert<T>{SideKey(pass.source), SideKey(pass.destination)},
                      {ceil_div(pass.destination.entries(), kGroupSize), count_lines(axes)},
                      {pass, axes});
    });
  }

  void mirror(const FftPlan& plan) const override {
    complete_from_half(backend_, plan.output, plan.lengths());
  }

  void for_each_part(std::int64_t count, std::int64_t /*bytes_each*/,
                     FunctionRef<void(std::int64_t)> body) const override {
    for (std::int64_t part = 0; part < count; ++part) body(part);
  }

  GpuBackend& backend_;
};

}  // namespace

bool is_one_quick_pass(const FftPlan& plan) {
  if (plan.rank > 1) return false;
  const bool in_rows = plan.input.stride(-1) == 1;
  std::int64_t length = plan.lengths().back();
  if (plan.kind != FftKind::ComplexToComplex) {
    if (length % 2 != 0 || !(in_rows || plan.input.is_complex())) return false;
    length /= 2;
  }
  const std::int64_t width = in_rows ? element_size(to_complex(plan.input.dtype())) : kSectorBytes;
  return length * width <= 2 * kTileBytes && is_smooth(length, kLargestCommonRadix);
}

void fft(GpuBackend& backend, const FftPlan& plan) {
  // A convolution of twice the length must still be counted in 32 bits.
  constexpr std::int64_t kLongest = kIndexLimit / 2;
  if (std::ranges::max(plan.lengths()) > kLongest) {
    fail<NotImplementedError>("the lengths are {}; expected at most {} on this device",
                              plan.lengths(), kLongest);
  }
  if (to_real(plan.output.dtype()) == kFloat) return GpuPlanner<float>(backend).run(plan);
  GpuPlanner<double>(backend).run(plan);
}

}  // namespace rushlight::gpu
