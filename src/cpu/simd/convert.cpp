#include "cpu/convert.h"

#include <cstring>

#include "core/dtypes.h"
#include "cpu/simd/narrow.h"
#include "math/half.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

using Floats = Vector<float>;
using Words = Vector<std::uint32_t>;
using HalfTag = hn::Rebind<std::uint16_t, Words::Tag>;

template <class T>
constexpr bool kIsHalf = std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>;
template <class T>
constexpr bool kIsComplex = is_complex(dtype_of<T>);

/// The plain numbers that an element is made of. A bool's byte may hold any value.
template <class T>
struct Parts {
  using Type = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
  static constexpr int kCount = 1;
};
template <class T>
struct Parts<std::complex<T>> {
  using Type = T;
  static constexpr int kCount = 2;
};

/// C++ leaves a conversion that is out of range undefined, so those are avoided.
template <std::integral To, std::floating_point From>
To truncate(From value) {
  if constexpr (std::is_same_v<To, std::uint64_t>) {
    if (value >= From{0x1p63} && value < From{0x1p64}) return static_cast<To>(value);
  }
  constexpr bool kNarrow = sizeof(To) < 4 || std::is_same_v<To, std::int32_t>;
  using Through = std::conditional_t<kNarrow, std::int32_t, std::int64_t>;
  constexpr From kLimit = kNarrow ? 0x1p31 : 0x1p63;
  const From safe = ((value > -kLimit) & (value < kLimit)) ? value : -kLimit;
  return static_cast<To>(static_cast<Through>(safe));
}

template <class From, class To>
void convert_plain(void* destination, const void* source, std::int64_t count) {
  using Out = typename Parts<To>::Type;
  auto* __restrict out = static_cast<Out*>(destination);
  const auto* __restrict in = static_cast<const typename Parts<From>::Type*>(source);
  for (std::int64_t i = 0; i < count; ++i, in += Parts<From>::kCount, out += Parts<To>::kCount) {
    if constexpr (std::is_same_v<To, bool> || std::is_same_v<From, bool>) {
      out[0] = (in[0] != 0) | (in[Parts<From>::kCount - 1] != 0);
    } else if constexpr (std::integral<To> && !std::integral<From>) {
      out[0] = truncate<To>(in[0]);
    } else {
      out[0] = static_cast<Out>(in[0]);  // NOLINT(bugprone-signed-char-misuse): it is a number
    }
    if constexpr (kIsComplex<To>) out[1] = kIsComplex<From> ? static_cast<Out>(in[1]) : Out{0};
  }
}

template <class Narrow>
void convert_vector(float* out, const Narrow* in) {
  store(out, load(in));
}

template <class Narrow>
void convert_vector(Narrow* out, const float* in) {
  const Words bits =
      std::is_same_v<Narrow, Half> ? math::to_float16(load(in)) : math::to_bfloat16(load(in));
  hn::StoreU(hn::DemoteTo(HalfTag(), Vector<std::int32_t>::from_bits(bits).raw), HalfTag(),
             &out->bits);
}

#ifdef __F16C__
// Without this instruction, Highway 1.0 turns infinity and NaN into finite numbers.
using Float16Tag = hn::Rebind<hwy::float16_t, Floats::Tag>;

void convert_vector(Half* out, const float* in) {
  hn::StoreU(hn::BitCast(HalfTag(), hn::DemoteTo(Float16Tag(), load(in).raw)), HalfTag(),
             &out->bits);
}
#endif

template <class From, class To>
[[gnu::flatten]] void convert_by_vectors(void* destination, const void* source,
                                         std::int64_t count) {
  auto* out = static_cast<To*>(destination);
  const auto* in = static_cast<const From*>(source);
#pragma GCC unroll 4
  for (; count >= Floats::kLanes; count -= Floats::kLanes) {
    convert_vector(out, in);
    in += Floats::kLanes;
    out += Floats::kLanes;
  }
  if (count == 0) return;
  From last_in[Floats::kLanes] = {};
  To last_out[Floats::kLanes];
  std::memcpy(last_in, in, count * sizeof(From));
  convert_vector(last_out, last_in);
  std::memcpy(out, last_out, count * sizeof(To));
}

template <class From, class To>
constexpr Converter converter();

template <class From, class To>
void convert_through_float(void* destination, const void* source, std::int64_t count) {
  constexpr std::int64_t kBlock = 512;
  float middle[kBlock];
  for (std::int64_t done = 0; done < count; done += kBlock) {
    const std::int64_t size = count - done < kBlock ? count - done : kBlock;
    converter<From, float>()(middle, static_cast<const From*>(source) + done, size);
    converter<float, To>()(static_cast<To*>(destination) + done, middle, size);
  }
}

template <std::size_t kSize>
void copy_bits(void* destination, const void* source, std::int64_t count) {
  std::memcpy(destination, source, count * kSize);
}

template <class From, class To>
constexpr Converter converter() {
  if constexpr (std::is_same_v<From, To>) {
    return copy_bits<sizeof(To)>;
  } else if constexpr (!kIsHalf<From> && !kIsHalf<To>) {
    return convert_plain<From, To>;
  } else if constexpr (std::is_same_v<From, float> || std::is_same_v<To, float>) {
    return convert_by_vectors<From, To>;
  } else {
    return convert_through_float<From, To>;
  }
}

}  // namespace

Converter find_converter(ScalarType from, ScalarType to) {
  return visit_dtype(from, [to]<class From>(std::type_identity<From>) {
    return visit_dtype(to, []<class To>(std::type_identity<To>) { return converter<From, To>(); });
  });
}

}  // namespace rushlight::cpu::RUSHLIGHT_SET
