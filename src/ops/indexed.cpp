#include "ops/indexed.h"

#include <algorithm>
#include <vector>

#include "core/backend.h"
#include "core/fail.h"
#include "core/overlap.h"
#include "core/shapes.h"
#include "core/tensor_impl.h"
#include "core/tensors.h"
#include "core/workload.h"
#include "ops/conversions.h"

namespace rushlight::ops {
namespace {

template <class Exception>
void out_of_bounds(Fault fault) {
  fail<Exception>("index {} is out of bounds for dimension {} with size {}", fault.value, fault.dim,
                  fault.limit);
}

void beyond_elements(Fault fault) {
  fail<IndexError>("index {} is out of bounds for a tensor of {} elements", fault.value,
                   fault.limit);
}

/// Calls `use` with the selection, or with one whose indices are plain and of one dtype.
template <class Use>
void with_plain_indices(const Selection& selection, const Use& use) {
  const ScalarType dtype = selection.indices[0].tensor->dtype();
  if (std::ranges::all_of(selection.indices, [dtype](const Selection::Index& index) {
        return index.tensor->dtype() == dtype && !index.tensor->is_neg();
      })) {
    return use(selection);
  }
  Selection plain = selection;
  std::vector<Tensor> copies;
  copies.reserve(plain.indices.size());
  for (Selection::Index& index : plain.indices) {
    index.tensor = &copies.emplace_back(laid_out(*index.tensor, kLong));
  }
  use(plain);
}

}  // namespace

const IndexRules kScatterRules = {.wraps = false, .complain = out_of_bounds<Error>};
const IndexRules kFromStart = {.wraps = false, .complain = out_of_bounds<IndexError>};
const IndexRules kFromEitherEnd = {.wraps = true, .complain = out_of_bounds<IndexError>};

void check_index(Named index, const Tensor& self) {
  const ScalarType dtype = index.tensor.dtype();
  if (dtype != kLong && dtype != kInt && index.tensor.numel() > 0) {
    fail<DTypeError>("{} has dtype {}; expected int32 or int64", index.name, dtype);
  }
  check_same_device(index, {"input", self});
}

void check_has_choice(const Tensor& index, const Tensor& self, std::int64_t dim) {
  if (index.numel() == 0 || indexed_size(self, dim) > 0) return;
  fail<IndexError>("every index is out of bounds for dimension {} with size 0", dim);
}

TensorSpec indexed_spec(IntArrayRef shape, const Tensor& self) {
  TensorSpec spec(shape, self.dtype(), self.device());
  spec.takes_any_strides = true;
  spec.may_fail = self.is_cpu();
  return spec;
}

Selection select_along(IntArrayRef shape, std::int64_t dim, const Tensor& index,
                       const IndexRules& rules) {
  const std::int64_t rank = std::ssize(shape);
  Selection selection = {shape, {}, {{&index, rank, dim}}, rules};
  for (std::int64_t d = 0; d < rank; ++d) {
    selection.table_dims.push_back(d == dim ? Selection::kNone : d);
  }
  return selection;
}

Selection select_elements(const Tensor& self, std::int64_t dim, const Tensor& index) {
  dim = wrap_dim(dim, self.dim());
  check_index({"index", index}, self);
  if (index.numel() > 0) {
    if (std::max<std::int64_t>(index.dim(), 1) != std::max<std::int64_t>(self.dim(), 1)) {
      fail<ShapeError>("index has shape {}; expected as many dimensions as input's {}",
                       index.sizes(), self.sizes());
    }
    for (std::int64_t d = 0; d < index.dim(); ++d) {
      if (d == dim || index.sizes()[d] <= self.sizes()[d]) continue;
      fail<ShapeError>("index has shape {}; expected at most input's {}, apart from dimension {}",
                       index.sizes(), self.sizes(), dim);
    }
    if (indexed_size(self, dim) == 0) {
      fail("every index is out of bounds for dimension {} with size 0", dim);
    }
  }
  return select_along(index.sizes(), dim, index, kScatterRules);
}

Selection select_slices(const Tensor& self, std::int64_t dim, const Tensor& index,
                        const IndexRules& rules) {
  dim = wrap_dim(dim, self.dim());
  if (index.dim() > 1) fail<IndexError>("index has shape {}; expected a vector", index.sizes());
  check_index({"index", index}, self);
  check_has_choice(index, self, dim);
  DimVector shape = self.dim() == 0 ? DimVector{1} : DimVector(self.sizes());
  shape[dim] = index.numel();
  Selection selection = select_along(shape, dim, index, rules);
  selection.indices[0].rank = dim + 1;
  return selection;
}

Selection select_flat(const Tensor& self, const Tensor& index) {
  check_index({"index", index}, self);
  if (self.numel() == 0 && index.numel() > 0) {
    fail<IndexError>("every index is out of bounds for a tensor of 0 elements");
  }
  return {index.sizes(),
          DimVector(index.dim(), Selection::kNone),
          {{&index, index.dim(), 0}},
          {.wraps = true, .complain = beyond_elements}};
}

Tensor safe_from(const Tensor& written, const Tensor& tensor) {
  return overlap(written, tensor) == Overlap::None ? tensor : tensor.clone();
}

Tensor as_vector(const Tensor& tensor) {
  const Tensor run = tensor.is_contiguous() ? tensor : plain_contiguous(tensor);
  return restride(run, {run.numel()}, {1}, run.storage_offset());
}

void gather_into(const Tensor& out, const Tensor& table, const Selection& selection) {
  const auto gather_bits = [&](const Tensor& source) {
    with_plain_indices(
        selection, [&](const Selection& plain) { backend_of(out).gather({out, source, plain}); });
  };
  if (!has_lazy_flag(table)) return gather_bits(table);
  // The result may be far smaller than the table, so the flags are applied to that.
  const Tensor bits = alias(table);
  const Tensor flagged = alias(out);
  std::swap(TensorImpl::of(bits).conj, TensorImpl::of(flagged).conj);
  std::swap(TensorImpl::of(bits).neg, TensorImpl::of(flagged).neg);
  gather_bits(bits);
  copy_elements(out, flagged);
}

void scatter_into(const Tensor& table, const Selection& selection, const Operand& values,
                  Combine combine, bool checks_first) {
  if (table.is_meta() || checked_numel(selection.shape) == 0) return;
  if (values.is_tensor() && has_lazy_flag(values.tensor())) {
    return scatter_into(table, selection, plain_contiguous(values.tensor()), combine, checks_first);
  }
  check_workload(checked_numel(selection.shape));
  if (table.dtype() == kBool && combine == Combine::Sum) combine = Combine::Max;
  if (table.dtype() == kBool && combine == Combine::Product) combine = Combine::Min;
  with_plain_indices(selection, [&](const Selection& plain) {
    backend_of(table).scatter({table, plain, values, combine, checks_first});
  });
}

}  // namespace rushlight::ops
