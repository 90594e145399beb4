#include "cpu/convolution.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/divisions.h"
#include "cpu/cache_lines.h"
#include "cpu/correlation_blocks.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

using enum Correlation::Box;
using Offsets = std::vector<std::int32_t>;

/// Repeats the offsets `count` times, each time moved by `shift(i)`, which is zero at first.
void repeat(Offsets& offsets, std::int64_t count, FunctionRef<std::int64_t(std::int64_t)> shift) {
  const std::size_t size = offsets.size();
  offsets.resize(size * count);
  for (std::int64_t i = 1; i < count; ++i) {
    const auto distance = static_cast<std::int32_t>(shift(i));
    for (std::size_t j = 0; j < size; ++j) offsets[i * size + j] = offsets[j] + distance;
  }
}

struct Scratches {
  Scratch source;
  Scratch weights;
  Scratch sums;
  Scratch unconverted;
};

Scratches& scratches_of_this_thread() {
  thread_local Scratches scratches;
  return scratches;
}

/// Runs tasks one after another; see correlation_blocks.h.
class Worker {
 public:
  Worker(const Correlation& correlation, const CorrelationKernel& kernel, const Blocking& blocking)
      : correlation_(correlation),
        kernel_(kernel),
        blocking_(blocking),
        lanes_{blocking.lane_dim, kernel.lanes},
        bytes_(static_cast<std::int64_t>(element_size(correlation_dtype(correlation.out.dtype)))),
        copier_(correlation_dtype(correlation.out.dtype), memory_.unconverted) {}

  void run(Region task, std::int64_t part) {
    const Blocks panels(task, blocking_.panel);
    const std::int64_t widest = std::int64_t{kernel_.lanes} * kMostSiteVectors;
    panel_bytes_ = (sums_layout(panels[0]).size + kMostTileSites * widest) * bytes_;
    sums_ = memory_.sums.at_least(panels.count() * panel_bytes_);
    is_biased_ = part == 0 && correlation_.bias.data != nullptr;

    std::copy_n(&correlation_.sizes[kTerms], Correlation::kOuter + 1, &task.sizes[kTerms]);
    const Blocks blocks(task, blocking_.steps);
    const std::int64_t first = blocks.count() * part / correlation_.parts;
    const std::int64_t end = blocks.count() * (part + 1) / correlation_.parts;
    for (std::int64_t i = first; i < end; ++i) add_block(blocks[i], i == first);

    Correlation::Operand out = correlation_.out;
    out.offset += part * correlation_.part_stride;
    for (std::int64_t i = 0; i < panels.count(); ++i) {
      copier_.write(out, panels[i], sums_ + i * panel_bytes_, sums_layout(panels[i]));
    }
  }

 private:
  BufferLayout sums_layout(const Region& panel) const {
    return {panel.without(kTerms).sizes, correlation_.out, lanes_};
  }

  /// Those of an operand that does not depend on `kind`.
  std::optional<BufferLayout::Lanes> lanes_unless(LaneKind kind) const {
    return blocking_.kind == kind ? std::nullopt : std::optional(lanes_);
  }

  void add_block(const Region& block, bool is_first) {
    const Patch patch(correlation_.source, block);
    const BufferLayout layout(patch.region().sizes, correlation_.source,
                              lanes_unless(LaneKind::Filters), kCacheLine / bytes_);
    // The idle lanes of the last vector read beyond the patch.
    std::byte* const source = memory_.source.at_least(layout.size * bytes_ + kCacheLine);
    std::memset(source + layout.size * bytes_, 0, kCacheLine);
    copier_.read(source, layout, correlation_.source, patch.region());

    const Blocks panels(block, blocking_.panel);
    const std::int64_t site_count = list_sites(panels[0], layout);
    for (std::int64_t i = 0; i < panels.count(); ++i) {
      const Region panel = panels[i].without(kPositions);
      const BufferLayout packed(panel.sizes, correlation_.weights,
                                lanes_unless(LaneKind::Positions));
      if (i == 0) list_terms(panel, packed, patch, layout);
      std::byte* const weights = memory_.weights.at_least(packed.size * bytes_);
      copier_.read(weights, packed, correlation_.weights, panel);
      const auto vectors = static_cast<int>(divide_up(panel.sizes[lanes_.dim], lanes_.count));
      kernel_.add_terms({.sums = sums_ + i * panel_bytes_,
                         .start = is_first ? read_bias(panel, vectors) : nullptr,
                         .source = source,
                         .weights = weights,
                         .sites = sites_.data(),
                         .terms = terms_.data(),
                         .site_count = site_count,
                         .term_count = std::ssize(terms_),
                         .kind = blocking_.kind,
                         .vectors = vectors});
    }
  }

  /// In the order of the sums. Returns their count.
  std::int64_t list_sites(const Region& panel, const BufferLayout& source) {
    sites_.assign(1, 0);
    const BufferLayout sums = sums_layout(panel);
    for (const int dim : sums.order) {
      if (dim >= kFilters) continue;
      const std::int64_t step = dim == lanes_.dim ? lanes_.count : 1;
      repeat(sites_, divide_up(panel.sizes[dim], step),
             [&](std::int64_t i) { return i * step * source.strides[dim]; });
    }
    sites_.resize(sites_.size() + kMostTileSites);
    return std::ssize(sites_) - kMostTileSites;
  }

  /// In the order of the packed weights.
  void list_terms(const Region& panel, const BufferLayout& packed, const Patch& patch,
                  const BufferLayout& source) {
    terms_.assign(1, static_cast<std::int32_t>(patch.origin(source)));
    for (const int dim : packed.order) {
      if (dim == lanes_.dim) continue;
      repeat(terms_, panel.sizes[dim],
             [&](std::int64_t j) { return patch.term_offset(source, dim, j); });
    }
  }

  /// One row of sums.
  const std::byte* read_bias(const Region& panel, int vectors) {
    if (!is_biased_) {
      std::memset(bias_row_.data(), 0, std::int64_t{vectors} * lanes_.count * bytes_);
      return bias_row_.data();
    }
    Region row = panel.without(kTerms);
    if (blocking_.kind == LaneKind::Positions) row.sizes[lanes_.dim] = lanes_.count;
    copier_.read(bias_row_.data(), {row.sizes, correlation_.bias, lanes_}, correlation_.bias, row);
    return bias_row_.data();
  }

  const Correlation& correlation_;
  const CorrelationKernel& kernel_;
  const Blocking& blocking_;
  BufferLayout::Lanes lanes_;
  std::int64_t bytes_;
  Scratches& memory_ = scratches_of_this_thread();
  RegionCopier copier_;
  alignas(kCacheLine) std::array<std::byte, kMostSiteVectors * kCacheLine> bias_row_;
  Offsets sites_;
  Offsets terms_;
  std::byte* sums_ = nullptr;
  std::int64_t panel_bytes_ = 0;
  bool is_biased_ = false;
};

std::int64_t count_outputs(const Correlation& correlation) {
  return correlation.sizes[kGroups] * correlation.count(kPositions) * correlation.count(kFilters);
}

/// A small weight with many terms gives threads little else to share out. Every part has more
/// terms than a block.
std::int64_t count_weight_parts(const Correlation& correlation) {
  constexpr std::int64_t kMostParts = 32;
  constexpr std::int64_t kMostSums = 1 << 20;
  constexpr std::int64_t kShortestPart = 2048;
  const std::int64_t parts =
      std::min(kMostSums / count_outputs(correlation), correlation.count(kTerms) / kShortestPart);
  return std::clamp<std::int64_t>(parts, 1, kMostParts);
}

void correlate(const Correlation& correlation) {
  const CorrelationKernel kernel =
      RUSHLIGHT_CHOSEN(correlation_kernel)(correlation_dtype(correlation.out.dtype));
  // In products. Filters that are few share the copy of the source little.
  constexpr double kGrain = 6e5;
  constexpr double kTermsPerOutput = 32;
  const double work = count_outputs(correlation) * (correlation.count(kTerms) + kTermsPerOutput) *
                      (1 + 8.0 / correlation.count(kFilters));
  const auto threads =
      static_cast<std::int64_t>(std::clamp<double>(work / kGrain, 1, thread_count()));

  const Blocking blocking(correlation, kernel, threads);
  const Blocks tasks(Region{{}, correlation.sizes}.without(kTerms), blocking.steps);
  const std::int64_t count = tasks.count() * correlation.parts;
  const auto grain = static_cast<std::int64_t>(std::min(kGrain / work, 1.0) * count);
  parallel_for(count, grain, [&](std::int64_t begin, std::int64_t end) {
    Worker worker(correlation, kernel, blocking);
    for (std::int64_t i = begin; i < end; ++i) {
      worker.run(tasks[i % tasks.count()], i / tasks.count());
    }
  });
}

}  // namespace

void convolve(const ConvolutionPlan& plan) {
  const bool to_weight = plan.direction == ConvolutionPlan::Direction::ToWeight;
  convolve_by_correlations(
      plan, [&](const Correlation& first) { return to_weight ? count_weight_parts(first) : 1; },
      [](const Correlation& correlation) { correlate(correlation); });
}

}  // namespace rushlight::cpu
