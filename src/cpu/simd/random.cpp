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

/// Calls `visit(index of the first element, words)` for each vector of blocks.
template <int kPerBlock, class Visit>
RUSHLIGHT_INLINE void for_each_vector(const RandomPlan& plan, std::int64_t first,
                                      std::int64_t count, const Visit& visit) {
  for (std::int64_t i = 0; i < count; i += kPerBlock * Words::kLanes) {
    alignas(64) std::uint32_t words[4 * Words::kLanes];
    write_blocks(words, plan.seed, plan.counter + (first + i) / kPerBlock);
    visit(i, words);
  }
}

template <class U>
RUSHLIGHT_INLINE std::array<U, 2> load_pairs(const std::uint32_t* words, int at) {
  std::array<U, 2> pair;
  hn::LoadInterleaved2(typename U::Tag(), reinterpret_cast<const math::Element<U>*>(words) + at,
                       pair[0].raw, pair[1].raw);
  return pair;
}

template <class T>
[[gnu::flatten]] void draw_reals(T* output, const RandomPlan& plan, std::int64_t first,
                                 std::int64_t count) {
  using V = Vector<T>;
  using U = math::Unsigned<V>;
  const math::Sampler<V> sampler{
      plan.law.distribution,          digits_of(plan.output.dtype),
      static_cast<T>(plan.law.scale), static_cast<T>(plan.law.shift),
      static_cast<T>(plan.law.most),  static_cast<T>(plan.law.probability)};
  for_each_vector<16 / sizeof(T)>(plan, first, count, [&](std::int64_t i, std::uint32_t* words) {
    if (sampler.distribution != Distribution::Normal) {
      for (int at = 0; at < 4 * V::kLanes; at += V::kLanes) {
        store(output + i + at, sampler.one(load(reinterpret_cast<math::Element<U>*>(words) + at)));
      }
      return;
    }
#pragma GCC unroll 2
    for (int at = 0; at < 4 * V::kLanes; at += 2 * V::kLanes) {
      const auto [a, b] = load_pairs<U>(words, at);
      const std::array<V, 2> pair = sampler.two_normal(a, b);
      hn::StoreInterleaved2(pair[0].raw, pair[1].raw, typename V::Tag(), output + i + at);
    }
  });
}

[[gnu::flatten]] void draw_integers(std::uint64_t* output, const RandomPlan& plan,
                                    std::int64_t first, std::int64_t count) {
  using U = Vector<std::uint64_t>;
  for_each_vector<1>(plan, first, count, [&](std::int64_t i, const std::uint32_t* words) {
    for (int at = 0; at < Words::kLanes; at += U::kLanes) {
      const auto [low, high] = load_pairs<U>(words, 2 * at);
      store(output + i + at, U(plan.law.first) + math::integer_below(U(plan.law.count), high, low));
    }
  });
}

}  // namespace

[[gnu::flatten]] void draw(void* output, const RandomPlan& plan, std::int64_t first,
                           std::int64_t count) {
  switch (drawn_dtype(plan.law.distribution, plan.output.dtype)) {
    case kLong: return draw_integers(static_cast<std::uint64_t*>(output), plan, first, count);
    case kDouble: return draw_reals(static_cast<double*>(output), plan, first, count);
    default: return draw_reals(static_cast<float*>(output), plan, first, count);
  }
}

}  // namespace rushlight::cpu::RUSHLIGHT_SET
