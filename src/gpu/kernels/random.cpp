#include "gpu/kernels/random.h"

#include <algorithm>
#include <array>

#include "gpu/kernels/elements.h"
#include "gpu/kernels/indexing.h"
#include "math/random.h"

namespace rushlight::gpu {
namespace {

constexpr int elements_per_block(ScalarType dtype) { return dtype == kDouble ? 2 : 4; }

/// Each thread turns one block of Philox into a run of elements.
struct RandomKernel {
  Distribution distribution;
  ScalarType dtype;
  bool aligned;

  struct Arguments {
    Argument<std::byte*> output;
    Argument<std::uint32_t> count;
    Argument<std::uint64_t> seed;
    Argument<std::uint64_t> counter;
    Argument<float> deviation;
    Argument<double> wide_deviation;
  };

  static int group_size() { return kGroupSize; }

  void trace(const Arguments& arguments) const {
    const U32 first = global_index() * elements_per_block(dtype);
    return_if(first >= arguments.count());
    const U64 block = arguments.counter() + cast<std::uint64_t>(global_index());
    const U64 seed = arguments.seed();
    const std::array<U32, 4> words = math::philox<U32>({low_word(block), high_word(block), 0, 0},
                                                       {low_word(seed), high_word(seed)});
    const std::vector<Words> elements = dtype == kDouble ? draw(words, arguments.wide_deviation())
                                                         : draw(words, arguments.deviation());
    const ElementPointer output(arguments.output(), {dtype});
    (output + first).store_clipped(elements, arguments.count() - first, aligned);
  }

  template <class V>
  std::vector<Words> draw(std::span<const U32> words, V deviation) const {
    const auto bits = all_from_words<math::Unsigned<V>>(words);
    const int precision = math::uniform_precision(dtype);
    std::vector<Words> elements;
    for (std::size_t i = 0; i < bits.size(); i += 2) {
      if (distribution == Distribution::Uniform) {
        elements.push_back(encode(dtype, math::uniform<V>(bits[i], precision)));
        elements.push_back(encode(dtype, math::uniform<V>(bits[i + 1], precision)));
      } else {
        for (const V& normal : math::normal_pair<V>(bits[i], bits[i + 1])) {
          elements.push_back(encode(dtype, normal * deviation));
        }
      }
    }
    return elements;
  }
};

}  // namespace

void random(GpuBackend& backend, const RandomPlan& plan) {
  const ScalarType dtype = plan.output.dtype;
  const int per_block = elements_per_block(dtype);
  const RandomKernel kernel{plan.distribution, dtype, aligned_for_run(plan.output, per_block)};
  for (std::int64_t done = 0; done < plan.numel; done += kIndexLimit) {
    const std::int64_t count = std::min(plan.numel - done, kIndexLimit);
    backend.launch(kernel, {ceil_div(ceil_div(count, per_block), RandomKernel::group_size())},
                   {.output = plan.output.data + done * element_size(dtype),
                    .count = static_cast<std::uint32_t>(count),
                    .seed = plan.seed,
                    .counter = plan.counter + done / per_block,
                    .deviation = static_cast<float>(plan.deviation),
                    .wide_deviation = plan.deviation});
  }
}

}  // namespace rushlight::gpu
