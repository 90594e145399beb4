#include "gpu/kernels/map_function.h"

#include <optional>
#include <utility>

#include "core/fail.h"
#include "generated/map_bodies.h"

namespace rushlight::gpu {
namespace {

Number as_number(Condition truth) { return select(truth, I32(1), 0); }
Number as_number(const Number& number) { return number; }

template <class Body, class V, std::size_t... kInput>
Number apply_body(std::span<const Number> inputs, std::index_sequence<kInput...> /*positions*/) {
  return as_number(Body::apply(std::get<V>(inputs[kInput])...));
}

template <class V>
Number apply_in(MapFunction function, std::span<const Number> inputs) {
  std::optional<Number> result;
  math::for_each_map_body([&]<class Body>(Body /*body*/) {
    if constexpr (Body::kComputes.contains(kComputeDType<V>)) {
      if (Body::kFunction != function) return;
      result = apply_body<Body, V>(inputs, std::make_index_sequence<Body::kInputs>());
    }
  });
  if (!result) {
    fail<NotImplementedError>("{} has no kernel for {}", to_string(function), kComputeDType<V>);
  }
  return *result;
}

}  // namespace

Number apply_function(MapFunction function, std::span<const Number> inputs) {
  return std::visit([&]<class V>(const V& /*first*/) { return apply_in<V>(function, inputs); },
                    inputs[0]);
}

}  // namespace rushlight::gpu
