#include "cpu/random.h"

#include "cpu/simd/vector.h"
#include "math/random.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

using Words = Vector<std::uint32_t>;

/// Writes the words of one vector of consecutive Philox blocks, block after block.
RUSHLIGHT_INLINE void write_blocks(std::uint32_t* words, std::uint64_t seed, std::uint64_t block) {
  const Words start = static_cast<std::uint32_t>(block);
  const Words low = start + Words::lane_numbers();
  const Words high =
      Words(static_cast<std::uint32_t>(block >> 32)) + math::select(low < start, Words(1), 0);
  const std::array<Words, 4> bits = math::philox<Words>(
      {low, high, 0, 0},
      {static_cast<std::uint32_t>(seed), static_cast<std::uint32_t>(seed >> 32)});
  hn::StoreInterleaved4(bits[0].raw, bits[1].raw, bits[2].raw, bits[3].raw, Words::Tag(), words);
}

/// With the blocks' words laid end to end, each element comes from the bits in its own place.
template <class T>
[[gnu::flatten]] void draw_as(T* output, const RandomPlan& plan, std::int64_t first,
                              std::int64_t count) {
  using V = Vector<T>;
  using U = math::Unsigned<V>;
  constexpr std::int64_t kPerBlock = 16 / sizeof(T);
  const int precision = math::uniform_precision(plan.output.dtype);
  const V deviation = static_cast<T>(plan.deviation);
  for (std::int64_t i = 0; i < count; i += 4 * V::kLanes) {
    alignas(64) std::uint32_t words[4 * Words::kLanes];
    write_blocks(words, plan.seed, plan.counter + (first + i) / kPerBlock);
    const auto* bits = reinterpret_cast<const math::Element<U>*>(words);
    if (plan.distribution == Distribution::Uniform) {
      for (int at = 0; at < 4 * V::kLanes; at += V::kLanes) {
        store(output + i + at, math::uniform<V>(load(bits + at), precision));
      }
      continue;
    }
#pragma GCC unroll 2
    for (int at = 0; at < 4 * V::kLanes; at += 2 * V::kLanes) {
      U a;
      U b;
      hn::LoadInterleaved2(typename U::Tag(), bits + at, a.raw, b.raw);
      const std::array<V, 2> pair = math::normal_pair<V>(a, b);
      hn::StoreInterleaved2((pair[0] * deviation).raw, (pair[1] * deviation).raw, typename V::Tag(),
                            output + i + at);
    }
  }
}

}  // namespace

void draw(void* output, const RandomPlan& plan, std::int64_t first, std::int64_t count) {
  if (plan.output.dtype == kDouble) {
    draw_as(static_cast<double*>(output), plan, first, count);
  } else {
    draw_as(static_cast<float*>(output), plan, first, count);
  }
}

}  // namespace rushlight::cpu::RUSHLIGHT_SET
