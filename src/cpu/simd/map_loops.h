#pragma once

// The loops of the map functions. The generator writes a source file for each family of them.

#include <utility>

#include "cpu/map_kernel.h"
#include "cpu/simd/vector.h"

namespace rushlight::cpu::RUSHLIGHT_SET {

template <class Real>
RUSHLIGHT_INLINE void store(bool* destination, VectorMask<Real> mask) {
  using U = math::Unsigned<Vector<Real>>;
  const hn::Rebind<std::uint8_t, typename U::Tag> bytes;
  hn::StoreU(hn::TruncateTo(bytes, U::select(mask, U(1), U(0)).raw), bytes,
             reinterpret_cast<std::uint8_t*>(destination));
}

/// The C++ type of the elements that `store` makes of a function's result.
template <class T>
T stored_as(Vector<T>);
template <class T>
std::complex<T> stored_as(math::Complex<Vector<T>>);
template <class Real>
bool stored_as(VectorMask<Real>);

/// Where an input's vectors are: each `step` elements after the last.
template <class T>
struct Cursor {
  const T* start;
  std::int64_t step;
};

template <class T, class Result>
using VectorLoop = void (*)(Result* output, const Cursor<T>* inputs, std::int64_t vectors);

/// The only place where a function's code is, so that no result depends on its element's position.
template <class Body, class T, class Result, std::size_t... kInput>
[[gnu::flatten]] void vector_loop(Result* output, const Cursor<T>* inputs, std::int64_t vectors) {
  const T* next[] = {inputs[kInput].start...};
  const std::int64_t steps[] = {inputs[kInput].step...};
  for (; vectors > 0; --vectors, output += kLanes<T>) {
    store(output, Body::apply(load(next[kInput])...));
    ((next[kInput] += steps[kInput]), ...);
  }
}

/// One vector's worth of elements. Spare lanes repeat a real element, since anything else might
/// send the vector down a function's slow path.
template <class T>
struct alignas(64) Padded {
  RUSHLIGHT_INLINE const T* fill(const T* source, int count) {
    T* elements = reinterpret_cast<T*>(bytes);
    if constexpr (std::is_arithmetic_v<T>) {
      // Built in a register: a vector load would have to wait for narrower stores to retire.
      using V = Vector<T>;
      V lanes = source[0];
      for (int i = 1; i < count; ++i) {
        lanes = V::select(V::lane_numbers() == V(static_cast<T>(i)), source[i], lanes);
      }
      store(elements, lanes);
    } else {
      store(elements, LanesOf<T>{source[0].real(), source[0].imag()});
      for (int i = 1; i < count; ++i) elements[i] = source[i];
    }
    return elements;
  }

  std::byte bytes[sizeof(T) * kLanes<T>];
};

/// Copies fewer than `2 * kMost` bytes, a multiple of `kLeast`, without calling `memcpy`.
template <std::size_t kMost, std::size_t kLeast>
RUSHLIGHT_INLINE void copy_few(std::byte* destination, const std::byte* source, std::size_t size) {
  if constexpr (kMost >= kLeast) {
    const std::size_t taken = size & kMost;
    if (taken != 0) __builtin_memcpy(destination, source, kMost);
    copy_few<kMost / 2, kLeast>(destination + taken, source + taken, size);
  }
}

/// Shared by all functions with these types.
template <class T, class Result, std::size_t kInputs>
[[gnu::noinline]] void run_with_tail(std::byte* output, const MapInput* inputs, std::int64_t count,
                                     VectorLoop<T, Result> loop) {
  const auto tail = static_cast<int>(count & (kLanes<T> - 1));
  const std::int64_t whole = count - tail;
  Padded<T> padded[kInputs];
  Cursor<T> body[kInputs];
  Cursor<T> last[kInputs];
#pragma GCC unroll 8
  for (std::size_t i = 0; i < kInputs; ++i) {
    const auto* data = reinterpret_cast<const T*>(inputs[i].data);
    if (inputs[i].repeated) {
      const T* everywhere = padded[i].fill(data, 1);
      body[i] = {everywhere, 0};
      last[i] = {everywhere, 0};
    } else {
      body[i] = {data, kLanes<T>};
      last[i] = {tail > 0 ? padded[i].fill(data + whole, tail) : nullptr, 0};
    }
  }
  if (whole > 0) loop(reinterpret_cast<Result*>(output), body, whole / kLanes<T>);
  if (tail > 0) {
    alignas(64) std::byte results[sizeof(Result) * kLanes<T>];
    loop(reinterpret_cast<Result*>(results), last, 1);
    copy_few<sizeof(results) / 2, sizeof(Result)>(output + whole * sizeof(Result), results,
                                                  tail * sizeof(Result));
  }
}

template <class Body, class T, std::size_t... kInput>
MapKernel make_kernel(std::index_sequence<kInput...> /*inputs*/) {
  using Result = decltype(stored_as(Body::apply((static_cast<void>(kInput), LanesOf<T>())...)));
  const auto run = [](std::byte* output, const MapInput* inputs, std::int64_t count) {
    run_with_tail<T, Result, Body::kInputs>(output, inputs, count,
                                            vector_loop<Body, T, Result, kInput...>);
  };
  return {run, dtype_of<Result>};
}

template <class Body, class T, class... Others>
void add_kernels_of(MapKernelRow& row) {
  if constexpr (Body::kComputes.contains(dtype_of<T>)) {
    row[static_cast<int>(dtype_of<T>)] =
        make_kernel<Body, T>(std::make_index_sequence<Body::kInputs>());
  }
  if constexpr (sizeof...(Others) > 0) add_kernels_of<Body, Others...>(row);
}

template <class Family>
void add_map_kernels(MapKernelRow* rows) {
  Family::for_each([rows]<class Body>(Body) {
    add_kernels_of<Body, std::int32_t, std::int64_t, std::uint64_t, float, double,
                   std::complex<float>, std::complex<double>>(rows[Body::kIndex]);
  });
}

}  // namespace rushlight::cpu::RUSHLIGHT_SET
