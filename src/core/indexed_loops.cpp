#include "core/indexed_loops.h"

#include <complex>
#include <limits>

#include "core/dtypes.h"
#include "core/shapes.h"
#include "core/tensors.h"

namespace rushlight {
namespace {

Scalar extreme_of(ScalarType dtype, bool lowest) {
  if (is_floating_point(dtype)) return (lowest ? -1 : 1) * std::numeric_limits<double>::infinity();
  return visit_dtype(dtype, [lowest]<class T>(std::type_identity<T>) -> Scalar {
    return lowest ? std::numeric_limits<T>::lowest() : std::numeric_limits<T>::max();
  });
}

}  // namespace

Scalar identity_of(Combine combine, ScalarType dtype) {
  if (combine == Combine::Product) return 1;
  if (combine != Combine::Sum) return extreme_of(dtype, /*lowest=*/combine == Combine::Max);
  // Adding +0 would change -0.
  return is_complex(dtype) ? Scalar(std::complex(-0.0, -0.0)) : Scalar(-0.0);
}

IndexedLoops::IndexedLoops(const GatherPlan& plan)
    : IndexedLoops(plan.table, plan.selection, &plan.out) {}

IndexedLoops::IndexedLoops(const ScatterPlan& plan)
    : IndexedLoops(plan.table, plan.selection,
                   plan.values.is_tensor() ? &plan.values.tensor() : nullptr) {
  if (plan.values.is_tensor()) return;
  values.dtype = plan.combine == Combine::Replace || !is_floating_point(table.dtype)
                     ? table.dtype
                     : compute_dtype(table.dtype);
  plan.values.scalar().store(constant.data(), values.dtype);
  const auto bytes = static_cast<std::size_t>(element_size(values.dtype));
  for (std::size_t i = bytes; i < constant.size(); ++i) constant[i] = constant[i - bytes];
}

IndexedLoops::IndexedLoops(const Tensor& whole, const Selection& selection, const Tensor* moved)
    : table(elements_of(whole)),
      values(moved != nullptr ? elements_of(*moved) : Elements()),
      is_constant(moved == nullptr),
      index_dtype(selection.indices[0].tensor->dtype()),
      rules(selection.rules) {
  const auto table_stride = [&](std::int64_t dim) {
    return dim == Selection::kNone || indexed_size(whole, dim) == 1 ? 0 : whole.strides()[dim];
  };
  for (const Selection::Index& index : selection.indices) {
    indices.push_back({elements_of(*index.tensor).data, indexed_size(whole, index.dim),
                       table_stride(index.dim), index.dim});
  }
  const std::int64_t shape_rank = std::ssize(selection.shape);
  for (std::int64_t dim = shape_rank - 1; dim >= 0; --dim) {
    if (selection.shape[dim] == 1) continue;
    sizes.push_back(selection.shape[dim]);
    strides.push_back(table_stride(selection.table_dims[dim]));
    strides.push_back(moved != nullptr ? broadcast_stride(*moved, shape_rank, dim) : 0);
    for (const Selection::Index& index : selection.indices) {
      strides.push_back(dim < index.rank ? broadcast_stride(*index.tensor, index.rank, dim) : 0);
    }
    if (rank() > 1) merge_last_loop();
  }
  if (sizes.empty()) {
    sizes.push_back(1);
    strides.resize(operand_count(), 0);
  }
}

void IndexedLoops::merge_last_loop() {
  const std::size_t inner = rank() - 2;
  for (std::size_t operand = 0; operand < operand_count(); ++operand) {
    if (stride(operand, inner) * sizes[inner] != stride(operand, inner + 1)) return;
  }
  sizes[inner] *= sizes.back();
  sizes.pop_back();
  strides.resize(rank() * operand_count());
}

std::int64_t IndexedLoops::numel() const {
  std::int64_t count = 1;
  for (const std::int64_t size : sizes) count *= size;
  return count;
}

bool IndexedLoops::is_run(std::size_t loop) const {
  for (std::size_t operand = kFirstIndex; operand < operand_count(); ++operand) {
    if (stride(operand, loop) != 0) return false;
  }
  return stride(kTable, loop) != 0;
}

std::int64_t IndexedLoops::index_reach() const {
  std::int64_t reach = 1;
  for (const Index& index : indices) reach += (index.size - 1) * index.stride;
  return reach;
}

IndexedLoops IndexedLoops::part(std::size_t loop, std::int64_t begin, std::int64_t end) const {
  IndexedLoops result = *this;
  result.sizes[loop] = end - begin;
  result.table.data += begin * stride(kTable, loop) * element_size(table.dtype);
  result.values.data += begin * stride(kValues, loop) * element_size(values.dtype);
  for (std::size_t i = 0; i < indices.size(); ++i) {
    result.indices[i].data += begin * stride(kFirstIndex + i, loop) * element_size(index_dtype);
  }
  return result;
}

}  // namespace rushlight
