#include "cpu/update.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/dtypes.h"
#include "core/tensors.h"
#include "cpu/cache_lines.h"
#include "cpu/convert.h"
#include "cpu/reduce.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

using update::kArrays;

constexpr std::int64_t kGrain = 16384;
/// The elements of each array that go through a buffer at a time.
constexpr std::int64_t kBlock = 256;

class Pass {
 public:
  explicit Pass(const UpdatePlan& plan)
      : step_(plan.step),
        dtype_(plan.dtype),
        compute_(compute_dtype(dtype_)),
        kernel_(RUSHLIGHT_CHOSEN(find_update_kernel)(compute_)),
        widen_(find_converter(dtype_, compute_)),
        narrow_(find_converter(compute_, dtype_)) {}

  void update(const UpdatePlan::Run& run, std::int64_t begin, std::int64_t end) const {
    if (dtype_ == compute_) {
      const std::int64_t count = (end - begin) / kUpdateLanes * kUpdateLanes;
      kernel_(step_.form, step_.factors.data(), addresses(run, begin).data(), count);
      begin += count;
    }
    for (; begin < end; begin += kBlock)
      update_in_buffers(addresses(run, begin), std::min(kBlock, end - begin));
  }

 private:
  using Addresses = std::array<std::byte*, kArrays>;

  Addresses addresses(const UpdatePlan::Run& run, std::int64_t position) const {
    Addresses found = {};
    for (int i = 0; i < kArrays; ++i) {
      if (step_.form.has(i)) found[i] = run.arrays[i] + position * element_size(dtype_);
    }
    return found;
  }

  /// For half types and tails.
  void update_in_buffers(const Addresses& arrays, std::int64_t count) const {
    alignas(64) std::byte buffers[kArrays][kBlock * sizeof(double)];
    const std::int64_t padding = -count & (kUpdateLanes - 1);
    const std::int64_t bytes = element_size(compute_);
    const std::int64_t stored = count * element_size(dtype_);
    Addresses staged = {};
    for (int i = 0; i < kArrays; ++i) {
      if (!step_.form.has(i)) continue;
      staged[i] = buffers[i];
      widen_(staged[i], arrays[i], count);
      // The next block arrives while this one is worked on.
      for (std::int64_t at = 0; at < stored; at += kCacheLine)
        __builtin_prefetch(arrays[i] + stored + at);
      std::memset(staged[i] + count * bytes, 0, padding * bytes);
    }
    kernel_(step_.form, step_.factors.data(), staged.data(), count + padding);
    for (int i = 0; i < kArrays; ++i) {
      if (step_.form.writes(i)) narrow_(arrays[i], staged[i], count);
    }
  }

  const update::Step& step_;
  ScalarType dtype_;
  ScalarType compute_;
  UpdateKernel kernel_;
  Converter widen_;
  Converter narrow_;
};

/// A call costs little here, so each run is one reduction.
void measure(const UpdatePlan& plan) {
  const bool is_euclidean = plan.step.form.rule == update::Rule::EuclideanNorm;
  const ScalarType compute = compute_dtype(plan.dtype);
  *plan.norms = allocate_tensor(std::ssize(plan.runs), compute, kCPU);
  Elements norm = elements_of(*plan.norms);
  for (const UpdatePlan::Run& run : plan.runs) {
    ReducePlan one = {
        .outputs = {}, .input = {run.arrays[update::kParam], plan.dtype}, .compute = compute};
    one.outputs[is_euclidean ? 0 : 1] = norm;
    if (run.count > 1) one.reduced.push_back({run.count, 1, 0});
    reduce(is_euclidean ? Reduction::Norm2 : Reduction::Magnitudes, one);
    norm.data += element_size(compute);
  }
}

}  // namespace

void update_parameters(const UpdatePlan& plan) {
  if (plan.norms != nullptr) return measure(plan);
  // Threads share out the elements as if the runs lay end to end.
  std::vector<std::int64_t> starts = {0};
  starts.reserve(plan.runs.size() + 1);
  for (const UpdatePlan::Run& run : plan.runs) starts.push_back(starts.back() + run.count);
  const Pass pass(plan);
  parallel_for(starts.back(), kGrain, [&](std::int64_t begin, std::int64_t end) {
    auto i = static_cast<std::size_t>(std::ranges::upper_bound(starts, begin) - starts.begin()) - 1;
    for (; starts[i] < end; ++i) {
      pass.update(plan.runs[i], std::max(begin, starts[i]) - starts[i],
                  std::min(end, starts[i + 1]) - starts[i]);
    }
  });
}

}  // namespace rushlight::cpu
