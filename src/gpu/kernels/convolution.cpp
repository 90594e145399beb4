#include "gpu/kernels/convolution.h"

#include <algorithm>

#include "core/fail.h"
#include "core/partial_sums.h"
#include "core/tensors.h"
#include "gpu/kernels/correlation_parts.h"
#include "gpu/kernels/spans.h"

namespace rushlight::gpu {
namespace {

using enum Correlation::Box;

/// All routes take at least eight terms in an iteration once a part is this long.
constexpr std::int64_t kLongestPart = 8 * (kMaxIterationsPerThread - 1000);

bool suits_tiles(const Correlation& correlation) {
  constexpr double kLeastWork = 0x1p16;
  const std::int64_t filters = correlation.count(kFilters);
  const std::int64_t positions = correlation.count(kPositions);
  const std::int64_t terms = correlation.count(kTerms);
  return filters > 2 && filters * std::min(terms, positions) > 36 &&
         1.0 * filters * positions * terms * correlation.sizes[kGroups] >= kLeastWork;
}

struct Route {
  std::int64_t (*count_parts)(const Correlation&, const Limits&);
  void (*run)(GpuBackend&, const Correlation&);
};

Route route_for(const Correlation& correlation, const Limits& limits) {
  if (suits_fragments(correlation, limits)) return {count_fragment_parts, correlate_in_fragments};
  if (suits_tiles(correlation)) return {count_tiled_parts, correlate_in_tiles};
  return {count_direct_parts, correlate_directly};
}

Tensor members(const Tensor& batch, std::int64_t first, std::int64_t count) {
  DimVector sizes = batch.sizes();
  sizes[0] = count;
  return restride(batch, sizes, batch.strides(), batch.storage_offset() + first * batch.stride(0));
}

void convolve_halves(GpuBackend& backend, const ConvolutionPlan& plan) {
  const std::int64_t batch = plan.image.size(0);
  const Tensor& weight = plan.weight;
  if (batch == 1 || !fits_words(weight)) {
    fail<NotImplementedError>(
        "the shapes are {}, {} and {}; on a GPU the weight and each member of the batch must span "
        "less than 2^31 elements",
        plan.image.sizes(), weight.sizes(), plan.response.sizes());
  }
  Tensor parts;
  if (plan.direction == ConvolutionPlan::Direction::ToWeight) {
    parts =
        allocate_tensor({2, weight.numel()}, correlation_dtype(weight.dtype()), weight.device());
  }
  for (const std::int64_t i : {0, 1}) {
    ConvolutionPlan half = plan;
    half.image = members(plan.image, i * (batch / 2), (batch + i) / 2);
    half.response = members(plan.response, i * (batch / 2), (batch + i) / 2);
    if (parts.defined())
      half.weight = restride(parts, weight.sizes(), weight.strides(), i * weight.numel());
    convolve(backend, half);
  }
  if (parts.defined()) add_up_parts(weight, parts);
}

}  // namespace

bool fits_words(const ConvolutionPlan& plan) {
  return fits_words(plan.image) && fits_words(plan.weight) && fits_words(plan.response);
}

void convolve(GpuBackend& backend, const ConvolutionPlan& plan) {
  for (const auto operand :
       {&ConvolutionPlan::image, &ConvolutionPlan::weight, &ConvolutionPlan::response}) {
    if (&(plan.*operand) == &plan.output() || !is_too_spread(plan.*operand)) continue;
    ConvolutionPlan packed = plan;
    packed.*operand = plain_contiguous(plan.*operand);
    return convolve(backend, packed);
  }
  if (!fits_words(plan)) return convolve_halves(backend, plan);
  const Limits& limits = backend.limits();
  const auto count_parts = [&](const Correlation& first) {
    return std::max(route_for(first, limits).count_parts(first, limits),
                    divide_up(first.count(kTerms), kLongestPart));
  };
  convolve_by_correlations(plan, count_parts, [&](const Correlation& correlation) {
    route_for(correlation, limits).run(backend, correlation);
  });
}

}  // namespace rushlight::gpu
