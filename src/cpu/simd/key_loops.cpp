#include "cpu/key_loops.h"

#include <cstring>
#include <type_traits>
#include <utility>

#include "cpu/simd/vector.h"
#include "math/order.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

template <std::int64_t kBytes>
using Bits =
    std::conditional_t<kBytes <= 2, std::conditional_t<kBytes == 1, std::uint8_t, std::uint16_t>,
                       std::conditional_t<kBytes == 4, std::uint32_t, std::uint64_t>>;

template <class Key, ScalarType kDType>
[[gnu::flatten]] void encode(Key* __restrict keys, const std::byte* __restrict elements,
                             std::int64_t count, Key flip) {
  const auto encode_one = [&](std::int64_t i) {
    Bits<element_size(kDType)> bits;
    std::memcpy(&bits, elements + i * sizeof(bits), sizeof(bits));
    keys[i] = math::order_key<Key>(bits, kDType) ^ flip;
  };
  // The compiler vectorises a loop of a fixed length.
  std::int64_t done = 0;
  for (; done + kKeyRun <= count; done += kKeyRun) {
    for (int i = 0; i < kKeyRun; ++i) encode_one(done + i);
  }
  for (; done < count; ++done) encode_one(done);
}

template <class Key, ScalarType kDType>
constexpr typename KeyLoops<Key>::Encode encoder() {
  if constexpr (is_complex(kDType) || element_size(kDType) > std::int64_t{sizeof(Key)}) {
    return nullptr;
  } else {
    return encode<Key, kDType>;
  }
}

template <class Key>
void count_less(Key* counts, const Key* keys, std::int64_t count) {
  using V = Vector<Key>;
  constexpr int kVectors = kKeyRun / V::kLanes;
  for (std::int64_t run = 0; run < count; run += kKeyRun) {
    V own[kVectors];
    V less[kVectors];
#pragma GCC unroll 8
    for (int i = 0; i < kVectors; ++i) {
      own[i] = load(keys + run + i * V::kLanes);
      less[i] = 0;
    }
    for (std::int64_t other = 0; other < count; ++other) {
      const V key = keys[other];
#pragma GCC unroll 8
      for (int i = 0; i < kVectors; ++i) {
        less[i] = less[i] - V(hn::VecFromMask(typename V::Tag(), hn::Lt(key.raw, own[i].raw)));
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < kVectors; ++i) store(counts + run + i * V::kLanes, less[i]);
  }
}

template <class Key>
std::int64_t find_less(const Key* keys, std::int64_t position, Key bar) {
  using V = Vector<Key>;
  for (;; position += V::kLanes) {
    const auto less = hn::Lt(load(keys + position).raw, V(bar).raw);
    const std::int64_t lane = hn::FindFirstTrue(typename V::Tag(), less);
    if (lane >= 0) return position + lane;
  }
}

template <class Key, int... kDType>
constexpr KeyLoops<Key> loops_for(std::integer_sequence<int, kDType...> /*dtypes*/) {
  return {{encoder<Key, static_cast<ScalarType>(kDType)>()...}, count_less<Key>, find_less<Key>};
}

}  // namespace

template <class Key>
const KeyLoops<Key>& make_key_loops() {
  static constexpr auto kLoops = loops_for<Key>(std::make_integer_sequence<int, kDTypeCount>());
  return kLoops;
}

template const KeyLoops<std::uint32_t>& make_key_loops();
template const KeyLoops<std::uint64_t>& make_key_loops();

}  // namespace rushlight::cpu::RUSHLIGHT_SET
