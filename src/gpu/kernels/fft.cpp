#include "gpu/kernels/fft.h"

#include <algorithm>

#include "core/fail.h"
#include "gpu/kernels/fft_kernels.h"
#include "gpu/kernels/hermitian.h"
#include "gpu/kernels/indexing.h"
#include "gpu/kernels/powers_of_two.h"

namespace rushlight::gpu {
namespace {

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
  int line_bits_for(const TransformLines<T>& kernel, std::int64_t length,
                    std::int64_t lines) const {
    const std::int64_t least_team = std::clamp<std::int64_t>(length / 4, 1, kSectorEntries);
    const std::int64_t wanted =
        std::max(lines / backend_.limits().compute_units, std::min(lines, kSectorEntries));
    return floor_log2(
        std::min({kernel.tile_entries / length, kernel.threads / least_team, wanted}));
  }

  TransformLines<T> kernel_for(const FftPass& pass, const FftAxes& axes,
                               const Radices& radices) const {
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
    for (std::size_t i = radices.size(); i-- > 0;) stages = stages << kBitsPerStage | radices[i];
    const TransformLines<T> kernel = kernel_for(whole, all, radices);

    for_each_launch(whole, all, [&](const FftPass& pass, const FftAxes& axes) {
      const std::int64_t lines = count_lines(axes);
      const int line_bits = line_bits_for(kernel, length, lines);
      const bool to_columns = !axes.empty() && axes[0].destination_stride < pass.destination.step;
      backend_.launch(kernel, {divide_up(lines, std::int64_t{1} << line_bits)},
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
      backend_.launch(ConvertLines<T>{SideKey(pass.source), SideKey(pass.destination)},
                      {divide_up(pass.destination.entries(), kGroupSize), count_lines(axes)},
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
