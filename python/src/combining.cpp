// The rules by which dtypes and shapes combine.

#include "rushlight/combining.h"

#include <vector>

#include "containers.h"
#include "module.h"
#include "numbers.h"
#include "size.h"
#include "types.h"

namespace rushlight::python {
namespace {

using namespace nb::literals;

Operand require_operand(nb::handle object) {
  if (const std::optional<Operand> operand = as_operand(object)) return *operand;
  throw TypeError("result_type: expected a tensor or a number; got " + name_of_type(object));
}

std::vector<std::int64_t> read_shape(nb::handle shape) {
  std::vector<std::int64_t> sizes;
  for (const nb::handle item : is_tuple_or_list(shape) ? nb::tuple(shape) : nb::make_tuple(shape)) {
    const std::optional<std::int64_t> size = as_integer(item);
    if (!size) throw TypeError("broadcast_shapes: expected sizes; got " + name_of_type(item));
    sizes.push_back(*size);
  }
  return sizes;
}

nb::object common_shape(const nb::args& given) {
  std::vector<std::vector<std::int64_t>> sizes;
  for (const nb::handle shape : given) sizes.push_back(read_shape(shape));
  return size_object(broadcast_shapes(std::vector<IntArrayRef>(sizes.begin(), sizes.end())));
}

}  // namespace

void bind_combining(nb::module_& module) {
  module.def(
      "promote_types",
      [](nb::handle first, nb::handle second) {
        return dtype_object(promote_types(require_dtype(first), require_dtype(second)));
      },
      "type1"_a, "type2"_a, "The dtype in which tensors of these two dtypes are combined.");
  module.def(
      "result_type",
      [](nb::handle first, nb::handle second) {
        return dtype_object(result_type(require_operand(first), require_operand(second)));
      },
      "tensor"_a, "other"_a, "The dtype of the sum of two tensors or numbers.");
  module.def(
      "can_cast",
      [](nb::handle from, nb::handle to) {
        return can_cast(require_dtype(from), require_dtype(to));
      },
      "from_"_a, "to"_a, "Whether a result of one dtype may be written to an `out` of the other.");
  module.def("broadcast_shapes", common_shape, "The shape to which all of these shapes broadcast.");
}

}  // namespace rushlight::python
