#include "rushlight/combining.h"

#include <algorithm>

#include "core/fail.h"
#include "core/shapes.h"
#include "ops/promotion.h"
#include "rushlight/binding.h"

namespace rushlight {

ScalarType result_type(const Operand& first, const Operand& second) {
  const detail::ErrorContext context("result_type");
  ops::Promotion promotion;
  for (const Operand& operand : {first, second}) {
    operand.is_tensor() ? promotion.add(operand.tensor()) : promotion.add(operand.scalar());
  }
  return promotion.result();
}

std::vector<std::int64_t> broadcast_shapes(ArrayRef<IntArrayRef> shapes) {
  const detail::ErrorContext context("broadcast_shapes");
  DimVector common;
  for (const IntArrayRef shape : shapes) {
    if (std::ranges::any_of(shape, [](std::int64_t size) { return size < 0; })) {
      fail<ValueError>("a shape is {}; expected no negative size", shape);
    }
    DimVector widened = common;
    if (!broadcast_into(widened, shape)) {
      fail<ShapeError>("a shape is {}; expected one that broadcasts with {}", shape, common);
    }
    common = widened;
  }
  return {common.begin(), common.end()};
}

}  // namespace rushlight
