#include "gpu/kernels/elements.h"

#include <type_traits>

#include "core/dtypes.h"
#include "math/half.h"

namespace rushlight::gpu {
namespace {

/// Returns `make(std::type_identity<V>())` for the alternative of `Number` with this dtype.
template <std::size_t kIndex = 0, class Make>
Number make_number(ScalarType compute, const Make& make) {
  using V = std::variant_alternative_t<kIndex, Number>;
  if constexpr (kIndex + 1 < std::variant_size_v<Number>) {
    if (kDTypeIn<V> != compute) return make_number<kIndex + 1>(compute, make);
  }
  return make(std::type_identity<V>());
}

template <class To, class From>
To convert_to(const From& x) {
  if constexpr (!math::Lanes<To> && !math::Lanes<From>) {
    return {convert_to<decltype(To::re)>(x.re), convert_to<decltype(To::re)>(x.im)};
  } else if constexpr (!math::Lanes<To>) {
    return {convert_to<decltype(To::re)>(x), 0};
  } else if constexpr (!math::Lanes<From>) {
    return convert_to<To>(x.re);
  } else {
    return To::from_value(x);
  }
}

/// Tests the bits, since a device may compare a subnormal number as zero.
template <class V>
Condition is_not_zero(const V& x) {
  if constexpr (!math::Lanes<V>) {
    return is_not_zero(x.re) | is_not_zero(x.im);
  } else if constexpr (math::RealLanes<V>) {
    return math::Unsigned<V>::from_bits(x) << 1 != 0;
  } else {
    return x != 0;
  }
}

Words bits_of(const Number& number) {
  Words bits;
  std::visit([&](const auto& value) { append_words(bits, value); }, number);
  return bits;
}

}  // namespace

Words resolve_flags(Encoding encoding, Words bits) {
  const ScalarType dtype = encoding.dtype;
  if (kind_of(dtype) < NumberKind::Floating) {
    if (!encoding.neg) return bits;
    const I64 number = std::get<I64>(convert(decode(dtype, bits), kLong));
    return encode(dtype, -number);
  }
  const U32 sign = element_size(dtype) == 2 ? 0x8000U : 0x80000000U;
  U32& real_top = bits[words_in(to_real(dtype)) - 1];
  if (encoding.neg) real_top = real_top ^ sign;
  if (is_complex(dtype) && encoding.neg != encoding.conj) bits.back() = bits.back() ^ sign;
  return bits;
}

Number decode(ScalarType dtype, std::span<const U32> bits) {
  const I32 first = I32::from_bits(bits[0]);
  switch (dtype) {
    case kBool: return select(first != 0, I32(1), 0);
    case kInt8: return (first << 24) >> 24;
    case kInt16: return (first << 16) >> 16;
    case kUInt32: return cast<std::int64_t>(bits[0]);
    case kHalf: return from_float16(bits[0]);
    case kBFloat16: return math::from_bfloat16<F32>(bits[0]);
    default:
      return make_number(compute_dtype(dtype),
                         [&]<class V>(std::type_identity<V>) { return from_words<V>(bits); });
  }
}

Number convert(const Number& number, ScalarType compute) {
  return make_number(compute, [&]<class To>(std::type_identity<To>) {
    return std::visit([](const auto& value) { return convert_to<To>(value); }, number);
  });
}

Words encode(ScalarType dtype, const Number& number) {
  if (dtype == kBool) {
    const Condition truth = std::visit([](const auto& x) { return is_not_zero(x); }, number);
    return {select(truth, U32(1), 0)};
  }
  const Number wide = convert(number, compute_dtype(dtype));
  if (dtype == kHalf) return {to_float16(std::get<F32>(wide))};
  if (dtype == kBFloat16) return {math::to_bfloat16(std::get<F32>(wide))};
  Words bits = bits_of(wide);
  bits.resize(words_in(dtype));
  if (element_size(dtype) < 4) bits[0] = bits[0] & (element_size(dtype) == 1 ? 0xFF : 0xFFFF);
  return bits;
}

std::vector<Words> ElementPointer::load_run(int count) const {
  const Words words = load_words(address_, bytes(), count);
  const int step = words_in(encoding_.dtype);
  std::vector<Words> elements;
  for (auto first = words.begin(); first != words.end(); first += step) {
    elements.push_back(resolve_flags(encoding_, {first, first + step}));
  }
  return elements;
}

void ElementPointer::store_run(std::span<const Words> elements) const {
  Words words;
  for (const Words& element : elements) words.insert(words.end(), element.begin(), element.end());
  store_words(address_, bytes(), words);
}

void ElementPointer::store_clipped(std::span<const Words> elements, U32 room, bool aligned) const {
  const auto count = static_cast<std::uint32_t>(elements.size());
  const auto store_each = [&] {
    store(elements[0]);
    for (std::uint32_t i = 1; i < (aligned ? count - 1 : count); ++i) {
      when(i < room, [&] { (*this + i).store(elements[i]); });
    }
  };
  when(aligned & (room >= count), [&] { store_run(elements); }, store_each);
}

}  // namespace rushlight::gpu
