#include "gpu/kernels/map_function.h"

#include "core/fail.h"
#include "generated/map_function.h"

namespace rushlight::gpu {

Number apply_function(MapFunction function, std::span<const Number> inputs) {
  std::optional<Number> result;
  for_each_map_family([&]<class Family>(MapFunction first, std::size_t count) {
    const auto index = static_cast<std::size_t>(function) - static_cast<std::size_t>(first);
    if (index < count) result = apply_member<Family>(index, inputs);
  });
  if (!result) {
    const auto dtype_of_value = []<class V>(const V& /*value*/) { return kDTypeIn<V>; };
    fail<NotImplementedError>("{} has no kernel for {}", to_string(function),
                              std::visit(dtype_of_value, inputs[0]));
  }
  return *result;
}

}  // namespace rushlight::gpu
