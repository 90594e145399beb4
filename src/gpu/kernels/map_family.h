#pragma once

// Traces the functions of one family of maps. The generator writes a source file for each.

#include <utility>

#include "gpu/kernels/map_function.h"

namespace rushlight::gpu {

inline Number as_number(Condition truth) { return select(truth, I32(1), 0); }
inline Number as_number(const Number& number) { return number; }

template <class Body, class V, std::size_t... kInput>
Number apply_body(std::span<const Number> inputs, std::index_sequence<kInput...> /*positions*/) {
  return as_number(Body::apply(std::get<V>(inputs[kInput])...));
}

template <class Family>
std::optional<Number> apply_member(std::size_t index, std::span<const Number> inputs) {
  std::optional<Number> result;
  const auto apply_in = [&]<class V>(const V& /*first*/) {
    Family::for_each([&]<class Body>(Body /*body*/) {
      if constexpr (Body::kComputes.contains(kDTypeIn<V>)) {
        if (Body::kIndex != index) return;
        result = apply_body<Body, V>(inputs, std::make_index_sequence<Body::kInputs>());
      }
    });
  };
  std::visit(apply_in, inputs[0]);
  return result;
}

}  // namespace rushlight::gpu
