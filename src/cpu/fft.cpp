#include "cpu/fft.h"

#include <algorithm>
#include <cstdlib>

#include "core/divisions.h"
#include "core/fft_planner.h"
#include "core/fork_delay.h"
#include "core/matrices.h"
#include "core/tensors.h"
#include "cpu/cache_lines.h"
#include "cpu/fft_kernels.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

/// Entries that are worth a thread's while.
constexpr std::int64_t kGrain = 8192;
/// With its workspaces, a part of this size stays in a core's own cache.
constexpr std::int64_t kPartBytes = std::int64_t{256} << 10;

class Heap final : public MemorySource {
 public:
  std::byte* acquire(std::size_t bytes) override {
    return static_cast<std::byte*>(std::aligned_alloc(kCacheLine, (bytes | (kCacheLine - 1)) + 1));
  }
  void release(std::byte* segment, std::size_t /*bytes*/) noexcept override { std::free(segment); }
};

Heap& table_memory() {
  return made_once([] { return Heap(); });
}

std::byte* scratch_of(std::int64_t bytes) {
  thread_local Scratch scratch;
  return scratch.at_least(bytes);
}

FftTables::Numbers stage_twiddles(std::int64_t length) {
  const UnitRoots root(length);
  FftTables::Numbers numbers;
  std::int64_t blocks = 1;
  for (const int radix : radices_of(length)) {
    for (int k = 0; k < radix; ++k) numbers.push_back(root(length / radix * k));
    for (std::int64_t j = 0; j < length / blocks / radix; ++j) {
      for (int k = 1; k < radix; ++k) numbers.push_back(root(blocks * j * k));
    }
    blocks *= radix;
  }
  return numbers;
}

FftTables::Numbers lane_twiddles(std::int64_t period, std::int64_t length, int lanes) {
  const UnitRoots root(period);
  FftTables::Numbers numbers(length * lanes);
  auto* parts = reinterpret_cast<double*>(numbers.data());
  for (std::int64_t i = 0; i < length; ++i) {
    for (int lane = 0; lane < lanes; ++lane) {
      const std::complex<double> excess = root.excess(i * lane);
      parts[2 * i * lanes + lane] = excess.real();
      parts[(2 * i + 1) * lanes + lane] = excess.imag();
    }
  }
  return numbers;
}

/// The line with this number, counted along the first axis first.
LineGroup line_at(const FftPass& pass, const FftAxes& axes, std::int64_t number) {
  LineGroup line{.source = pass.source.data, .destination = pass.destination.data, .axis = {}};
  for (const FftAxis& axis : axes) {
    const std::int64_t place = number % axis.count;
    number /= axis.count;
    line.source += place * axis.source_stride;
    line.destination += place * axis.destination_stride;
    if (axis.twiddled) line.turn = place;
  }
  return line;
}

/// Takes out the axis that the lanes are to lie along: the densest that fills them, or the longest.
FftAxis take_lane_axis(FftAxes& axes, std::int64_t lanes) {
  if (axes.empty()) return {};
  const FftAxis* best = std::ranges::max_element(
      axes, {}, [&](const FftAxis& axis) { return std::min(axis.count, lanes); });
  const FftAxis axis = *best;
  axes.erase(best - axes.begin());
  return axis;
}

template <class T>
void mirror_rows(std::complex<T>* data, IntArrayRef lengths, std::int64_t begin, std::int64_t end) {
  const std::int64_t length = lengths.back();
  for (std::int64_t row = begin / length; row * length < end; ++row) {
    std::int64_t opposite = row;
    for (std::int64_t dim = std::ssize(lengths) - 2, stride = 1; dim >= 0; --dim) {
      const std::int64_t place = row / stride % lengths[dim];
      if (place != 0) opposite += (lengths[dim] - 2 * place) * stride;
      stride *= lengths[dim];
    }
    std::complex<T>* to = data + row * length;
    const std::complex<T>* from = data + (opposite + 1) * length;
    const std::int64_t stop = std::min(length, end - row * length);
    for (std::int64_t k = std::max(length / 2 + 1, begin - row * length); k < stop; ++k) {
      to[k] = std::conj(from[-k]);
    }
  }
}

class CpuPlanner final : public FftPlanner {
 public:
  CpuPlanner(const FftTables& tables, const FftKernels& kernels)
      : FftPlanner(tables, {.largest_prime = kLargestOddRadix,
                            .longest_row = 4096,
                            .longest_column = 4096,
                            .longest_lone = 512,
                            .longest_factor = 2048,
                            .abreast = kernels.lanes,
                            .part_bytes = kPartBytes}),
        kernels_(kernels) {}

 private:
  void transform(const FftPass& pass, const FftAxes& axes) const override;
  void convert(const FftPass& pass, const FftAxes& axes) const override;
  void mirror(const FftPlan& plan) const override;
  void for_each_part(std::int64_t count, std::int64_t bytes_each,
                     FunctionRef<void(std::int64_t)> body) const override;

  FftKernels kernels_;
};

/// Threads take whole parts, unless those are few and large. Then they share the passes of each.
void share_out(std::int64_t count, std::int64_t bytes_each, FunctionRef<void(std::int64_t)> body) {
  const bool few_and_large = count < 2 * thread_count() && bytes_each > count * kPartBytes;
  parallel_for(count, few_and_large ? count : 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t part = begin; part < end; ++part) body(part);
  });
}

void CpuPlanner::for_each_part(std::int64_t count, std::int64_t bytes_each,
                               FunctionRef<void(std::int64_t)> body) const {
  share_out(count, bytes_each, body);
}

void CpuPlanner::transform(const FftPass& pass, const FftAxes& axes) const {
  using Kind = FftTables::Kind;
  const std::int64_t length = pass.length;
  const int lanes = kernels_.lanes;
  FftAxes others = axes;
  const FftAxis across = take_lane_axis(others, lanes);

  const Radices radices = radices_of(length);
  const auto twiddles =
      tables().get(Kind::Stages, length, 0, [&] { return stage_twiddles(length); });
  const auto places = tables().places(length);
  FftStages stages{radices.data(), twiddles->data(),
                   reinterpret_cast<const std::int32_t*>(places->data())};
  FftTables::Table by_lane;
  if (across.twiddled) {
    by_lane = tables().get(Kind::LaneTwiddles, pass.twiddles.period, length,
                           [&] { return lane_twiddles(pass.twiddles.period, length, lanes); });
    stages.lane_twiddles = by_lane->data();
  }

  const std::int64_t groups = divide_up(across.count, lanes);
  const auto transform_groups = [&](std::int64_t begin, std::int64_t end) {
    std::byte* scratch = scratch_of((length + 1) * lanes * element_size(pass.dtype));
    for (std::int64_t number = begin; number < end; ++number) {
      const std::int64_t first = number % groups * lanes;
      LineGroup group = line_at(pass, others, number / groups);
      group.source += first * across.source_stride;
      group.destination += first * across.destination_stride;
      group.axis = across;
      group.axis.count = std::min<std::int64_t>(lanes, across.count - first);
      if (across.twiddled) group.turn = first;
      kernels_.transform(pass, stages, group, scratch);
    }
  };
  parallel_for(groups * count_lines(others), kGrain / (length * lanes), transform_groups);
}

void CpuPlanner::convert(const FftPass& pass, const FftAxes& axes) const {
  const std::int64_t entries = pass.destination.entries();
  const std::int64_t pieces = divide_up(entries, kGrain);
  const std::int64_t grain = 2 * kGrain * pieces / entries;
  parallel_for(pieces * count_lines(axes), grain, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t number = begin; number < end; ++number) {
      const LineGroup line = line_at(pass, axes, number / pieces);
      FftPass own = pass;
      own.source.data += line.source - pass.source.data;
      own.destination.data = line.destination;
      const std::int64_t first = number % pieces * kGrain;
      kernels_.convert(own, first, std::min(first + kGrain, entries));
    }
  });
}

void CpuPlanner::mirror(const FftPlan& plan) const {
  const Tensor& output = plan.output;
  parallel_for(output.numel(), 4 * kGrain, [&](std::int64_t begin, std::int64_t end) {
    if (output.dtype() == kComplexFloat) {
      mirror_rows(output.data_ptr<std::complex<float>>(), plan.lengths(), begin, end);
    } else {
      mirror_rows(output.data_ptr<std::complex<double>>(), plan.lengths(), begin, end);
    }
  });
}

}  // namespace

void fft(Backend& backend, const FftPlan& plan) {
  const ScalarType dtype = to_complex(plan.output.dtype());
  const CpuPlanner planner(FftTables(backend, table_memory(), backend.plans(), dtype),
                           RUSHLIGHT_CHOSEN(fft_kernels)(dtype));
  const bool has_batch = plan.output.dim() > plan.rank;
  const bool is_one_sweep = plan.rank == 1 && plan.kind != FftKind::RealToComplex;
  if (!has_batch || is_one_sweep) return planner.run(plan);

  // Members of the batch go through all their sweeps while they are in cache.
  constexpr std::int64_t kMostLanes = 16;
  const std::int64_t members = plan.output.size(0);
  const std::int64_t bytes = plan.output.nbytes() / members;
  std::int64_t width = std::max<std::int64_t>(kPartBytes / bytes, 1);
  if (plan.rank == 1 || width > kMostLanes) width = round_up(width, kMostLanes);
  if (width >= members) return planner.run(plan);
  share_out(divide_up(members, width), width * bytes, [&](std::int64_t number) {
    const std::int64_t end = std::min((number + 1) * width, members);
    FftPlan part = plan;
    part.output = section(plan.output, 0, number * width, end);
    part.input = section(plan.input, 0, number * width, end);
    planner.run(part);
  });
}

}  // namespace rushlight::cpu
