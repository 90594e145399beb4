#pragma once

// The loops of the map functions. The generator writes a source file for each family of them.

#include <utility>

#include "cpu/map_kernel.h"
#include "cpu/simd/map_tails.h"
#include "cpu/simd/vector.h"

namespace rushlight::cpu::RUSHLIGHT_SET {

using Bytes = Vector<std::uint8_t>;

template <>
inline constexpr int kLanes<bool> = Bytes::kLanes;

/// Bools compute as 0 and 1, whatever bytes foreign memory or a sum holds.
RUSHLIGHT_INLINE Bytes load(const bool* source) {
  return Bytes::smaller(load(reinterpret_cast<const std::uint8_t*>(source)), 1);
}
RUSHLIGHT_INLINE void store(bool* destination, Bytes value) {
  store(reinterpret_cast<std::uint8_t*>(destination), Bytes::smaller(value, 1));
}

template <class T>
RUSHLIGHT_INLINE void store(bool* destination, VectorMask<T> mask) {
  using U = Vector<hwy::UnsignedFromSize<sizeof(T)>>;
  const U truths = U::select(mask, U(1), U(0));
  auto* bytes = reinterpret_cast<std::uint8_t*>(destination);
  if constexpr (sizeof(T) == 1) {
    store(bytes, truths);
  } else {
    const hn::Rebind<std::uint8_t, typename U::Tag> narrow;
    hn::StoreU(hn::TruncateTo(narrow, truths.raw), narrow, bytes);
  }
}

/// The C++ type of the elements that `store` makes of a function's result.
template <class T>
T stored_as(Vector<T>);
template <class T>
std::complex<T> stored_as(math::Complex<Vector<T>>);
template <class T>
bool stored_as(VectorMask<T>);

/// The only place where a function's code is, so that no result depends on its element's position.
template <class Body, class T, std::size_t... kInput>
struct Loop {
  using Lanes = decltype(load(std::declval<const T*>()));
  using Computed = decltype(stored_as(Body::apply((static_cast<void>(kInput), Lanes())...)));
  using Result = std::conditional_t<std::is_same_v<T, bool>, bool, Computed>;

  [[gnu::flatten]] static void run(std::byte* output, const MapCursor* inputs,
                                   std::int64_t vectors) {
    const std::byte* next[] = {inputs[kInput].start...};
    const std::int64_t steps[] = {inputs[kInput].step...};
    for (; vectors > 0; --vectors, output += kLanes<T> * sizeof(Result)) {
      store(reinterpret_cast<Result*>(output),
            Body::apply(load(reinterpret_cast<const T*>(next[kInput]))...));
      ((next[kInput] += steps[kInput]), ...);
    }
  }
};

template <class T>
struct UnitOf {
  using Type = hwy::UnsignedFromSize<sizeof(T)>;
};
template <class T>
struct UnitOf<std::complex<T>> {
  using Type = std::complex<T>;
};

template <class Body, class T, std::size_t... kInput>
constexpr MapKernel make_kernel(std::index_sequence<kInput...> /*inputs*/) {
  using Result = typename Loop<Body, T, kInput...>::Result;
  return {.driver = run_with_tail<typename UnitOf<T>::Type>,
          .loop = Loop<Body, T, kInput...>::run,
          .inputs = sizeof...(kInput),
          .result_size = sizeof(Result),
          .result = dtype_of<Result>};
}

template <class Body, class T, class... Others>
RUSHLIGHT_INLINE void add_kernels_of(MapKernelRow& row) {
  if constexpr (Body::kComputes.contains(dtype_of<T>) || Body::kNarrow.contains(dtype_of<T>)) {
    constexpr MapKernel kKernel = make_kernel<Body, T>(std::make_index_sequence<Body::kInputs>());
    row[static_cast<int>(dtype_of<T>)] = kKernel;
  }
  if constexpr (sizeof...(Others) > 0) add_kernels_of<Body, Others...>(row);
}

template <class Family>
void add_map_kernels(MapKernelRow* rows) {
  Family::for_each([rows]<class Body>(Body) {
    add_kernels_of<Body, bool, std::uint8_t, std::int8_t, std::int16_t, std::int32_t, std::int64_t,
                   std::uint64_t, float, double, std::complex<float>, std::complex<double>>(
        rows[Body::kIndex]);
  });
}

}  // namespace rushlight::cpu::RUSHLIGHT_SET
