#pragma once

// Loads of elements that are narrower than the lanes they are computed in.

#include "cpu/simd/vector.h"
#include "math/half.h"
#include "rushlight/half.h"

namespace rushlight::cpu::RUSHLIGHT_SET {

template <class Lane, class Narrow>
RUSHLIGHT_INLINE Vector<Lane> load_widened(const Narrow* source) {
  using Tag = typename Vector<Lane>::Tag;
  return Vector<Lane>(hn::PromoteTo(Tag(), hn::LoadU(hn::Rebind<Narrow, Tag>(), source)));
}

RUSHLIGHT_INLINE Vector<float> load(const BFloat16* source) {
  return math::from_bfloat16<Vector<float>>(load_widened<std::uint32_t>(&source->bits));
}

RUSHLIGHT_INLINE Vector<float> load(const Half* source) {
#ifdef __F16C__
  return load_widened<float>(reinterpret_cast<const hwy::float16_t*>(source));
#else
  // Without those instructions, Highway 1.0 turns infinity and NaN into finite numbers.
  return math::from_float16<Vector<float>>(load_widened<std::uint32_t>(&source->bits));
#endif
}

/// A true one is any number but zero.
RUSHLIGHT_INLINE Vector<std::int32_t> load(const bool* source) {
  return load_widened<std::int32_t>(reinterpret_cast<const std::uint8_t*>(source));
}

}  // namespace rushlight::cpu::RUSHLIGHT_SET
