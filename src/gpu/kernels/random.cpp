#include "gpu/kernels/random.h"

#include <algorithm>
#include <array>

#include "gpu/kernels/elements.h"
#include "gpu/kernels/indexing.h"
#include "math/random.h"

namespace rushlight::gpu {
namespace {

template <class T>
struct RealParameters {
  static RealParameters of(const Law& law) {
    return {static_cast<T>(law.scale), static_cast<T>(law.shift), static_cast<T>(law.most),
            static_cast<T>(law.probability)};
  }

  Argument<T> scale;
  Argument<T> shift;
  Argument<T> most;
  Argument<T> probability;
};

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
    RealParameters<float> floats;
    RealParameters<double> doubles;
    Argument<std::uint64_t> first_integer;
    Argument<std::uint64_t> integers;
  };

  static int group_size() { return kGroupSize; }

  void trace(const Arguments& arguments) const {
    const ScalarType drawn = drawn_dtype(distribution, dtype);
    const U32 first = global_index() * elements_per_block(drawn);
    return_if(first >= arguments.count());
    const U64 block = arguments.counter() + cast<std::uint64_t>(global_index());
    const U64 seed = arguments.seed();
    const std::array<U32, 4> words = math::philox<U32>({low_word(block), high_word(block), 0, 0},
                                                       {low_word(seed), high_word(seed)});
    const std::vector<Words> elements = drawn == kLong     ? draw_integer(words, arguments)
                                        : drawn == kDouble ? draw_reals(words, arguments.doubles)
                                                           : draw_reals(words, arguments.floats);
    const ElementPointer output(arguments.output(), {dtype});
    (output + first).store_clipped(elements, arguments.count() - first, aligned);
  }

  std::vector<Words> draw_integer(std::span<const U32> words, const Arguments& arguments) const {
    const std::vector<U64> bits = all_from_words<U64>(words);
    const U64 offset = math::integer_below(arguments.integers(), bits[1], bits[0]);
    return {encode(dtype, I64::from_bits(arguments.first_integer() + offset))};
  }

  template <class T>
  std::vector<Words> draw_reals(std::span<const U32> words, const RealParameters<T>& given) const {
    using V = Value<T>;
    const math::Sampler<V> sampler{distribution,  digits_of(dtype), given.scale(),
                                   given.shift(), given.most(),     given.probability()};
    const auto bits = all_from_words<math::Unsigned<V>>(words);
    std::vector<Words> elements;
    for (std::size_t i = 0; i < bits.size(); i += 2) {
      const std::array<V, 2> pair =
          distribution == Distribution::Normal
              ? sampler.two_normal(bits[i], bits[i + 1])
              : std::array{sampler.one(bits[i]), sampler.one(bits[i + 1])};
      for (const V& value : pair) elements.push_back(encode(dtype, value));
    }
    return elements;
  }
};

}  // namespace

void random(GpuBackend& backend, const RandomPlan& plan) {
  const Law& law = plan.law;
  const ScalarType dtype = plan.output.dtype;
  const int per_block = elements_per_block(drawn_dtype(law.distribution, dtype));
  const RandomKernel kernel{law.distribution, dtype, aligned_for_run(plan.output, per_block)};
  for (std::int64_t done = 0; done < plan.numel; done += kIndexLimit) {
    const std::int64_t count = std::min(plan.numel - done, kIndexLimit);
    backend.launch(kernel, {divide_up(divide_up(count, per_block), RandomKernel::group_size())},
                   {.output = plan.output.data + done * element_size(dtype),
                    .count = static_cast<std::uint32_t>(count),
                    .seed = plan.seed,
                    .counter = plan.counter + done / per_block,
                    .floats = RealParameters<float>::of(law),
                    .doubles = RealParameters<double>::of(law),
                    .first_integer = law.first,
                    .integers = law.count});
  }
}

}  // namespace rushlight::gpu
