// Makes whole vectors of repeated elements and of the last few, so that a function needs one loop.

#include "cpu/simd/map_tails.h"

#include "cpu/map.h"
#include "cpu/simd/vector.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

constexpr std::size_t kVectorBytes = kLanes<std::uint8_t>;

/// Copies fewer than `2 * kMost` bytes as two blocks that may overlap, without calling `memcpy`.
template <std::size_t kMost>
RUSHLIGHT_INLINE void copy_few(std::byte* destination, const std::byte* source, std::size_t size) {
  if constexpr (kMost > 0) {
    if (size < kMost) return copy_few<kMost / 2>(destination, source, size);
    __builtin_memcpy(destination, source, kMost);
    __builtin_memcpy(destination + size - kMost, source + size - kMost, kMost);
  }
}

/// One vector's worth of elements. Spare lanes repeat a real element, since anything else might
/// send the vector down a function's slow path.
template <class T>
struct alignas(64) Padded {
  RUSHLIGHT_INLINE const std::byte* fill(const std::byte* from, int count) {
    const auto* source = reinterpret_cast<const T*>(from);
    T* elements = reinterpret_cast<T*>(bytes);
    if constexpr (!std::is_arithmetic_v<T>) {
      store(elements, LanesOf<T>{source[0].real(), source[0].imag()});
      for (int i = 1; i < count; ++i) elements[i] = source[i];
    } else if constexpr (sizeof(T) < 4) {
      store(elements, Vector<T>(source[0]));
      if (count > 1) copy_few<kVectorBytes / 2>(bytes, from, count * sizeof(T));
    } else {
      // Built in a register: a vector load would have to wait for narrower stores to retire.
      using V = Vector<T>;
      V lanes = source[0];
      for (int i = 1; i < count; ++i) {
        lanes = V::select(V::lane_numbers() == V(static_cast<T>(i)), source[i], lanes);
      }
      store(elements, lanes);
    }
    return bytes;
  }

  std::byte bytes[sizeof(T) * kLanes<T>];
};

}  // namespace

std::int64_t map_lanes(ScalarType dtype) {
  return std::int64_t{kVectorBytes} * (is_complex(dtype) ? 2 : 1) / element_size(dtype);
}

template <class Unit>
void run_with_tail(const MapKernel& kernel, std::byte* output, const MapInput* inputs,
                   std::int64_t count) {
  const auto tail = static_cast<int>(count & (kLanes<Unit> - 1));
  const std::int64_t whole = count - tail;
  Padded<Unit> padded[kMaxMapInputs];
  MapCursor body[kMaxMapInputs];
  MapCursor last[kMaxMapInputs];
  for (std::size_t i = 0, input_count = kernel.inputs; i < input_count; ++i) {
    const std::byte* data = inputs[i].data;
    if (inputs[i].repeated) {
      const std::byte* everywhere = padded[i].fill(data, 1);
      body[i] = {everywhere, 0};
      last[i] = {everywhere, 0};
    } else {
      body[i] = {data, sizeof(Padded<Unit>::bytes)};
      last[i] = {tail > 0 ? padded[i].fill(data + whole * sizeof(Unit), tail) : nullptr, 0};
    }
  }
  if (whole > 0) kernel.loop(output, body, whole / kLanes<Unit>);
  if (tail > 0) {
    alignas(64) std::byte results[2 * kVectorBytes];
    kernel.loop(results, last, 1);
    copy_few<kVectorBytes>(output + whole * kernel.result_size, results, tail * kernel.result_size);
  }
}

template MapKernel::Driver run_with_tail<std::uint8_t>;
template MapKernel::Driver run_with_tail<std::uint16_t>;
template MapKernel::Driver run_with_tail<std::uint32_t>;
template MapKernel::Driver run_with_tail<std::uint64_t>;
template MapKernel::Driver run_with_tail<std::complex<float>>;
template MapKernel::Driver run_with_tail<std::complex<double>>;

}  // namespace rushlight::cpu::RUSHLIGHT_SET
