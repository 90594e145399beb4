#include "cpu/lazy_flags.h"

#include <cstring>

#include "core/dtypes.h"

namespace rushlight::cpu {

void apply_flags(const Elements& operand, std::byte* to, const std::byte* from,
                 std::int64_t count) {
  if (kind_of(operand.dtype) < NumberKind::Floating) {
    std::memmove(to, from, count * element_size(operand.dtype));
    visit_dtype(operand.dtype, [&]<class T>(std::type_identity<T>) {
      if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
        auto* numbers = reinterpret_cast<std::make_unsigned_t<T>*>(to);
        for (std::int64_t i = 0; operand.neg && i < count; ++i) numbers[i] = -numbers[i];
      }
    });
    return;
  }
  constexpr std::int64_t kPeriod = element_size(kComplexDouble);
  std::byte signs[kPeriod] = {};
  const std::int64_t part = element_size(to_real(operand.dtype));
  const bool conj = operand.conj && is_complex(operand.dtype);
  for (std::int64_t end = part; end <= kPeriod; end += 2 * part) {
    if (operand.neg) signs[end - 1] = std::byte{0x80};
    if (operand.neg != conj) signs[end + part - 1] = std::byte{0x80};
  }
  const auto flip = [&](std::int64_t start, std::int64_t size) {
    std::byte bytes[kPeriod] = {};
    std::memcpy(bytes, from + start, size);
    for (std::int64_t i = 0; i < kPeriod; ++i) bytes[i] ^= signs[i];
    std::memcpy(to + start, bytes, size);
  };
  const std::int64_t total = count * element_size(operand.dtype);
  const std::int64_t whole = total - total % kPeriod;
  for (std::int64_t start = 0; start < whole; start += kPeriod) flip(start, kPeriod);
  flip(whole, total - whole);
}

}  // namespace rushlight::cpu
