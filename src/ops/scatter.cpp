#include <algorithm>
#include <limits>
#include <string_view>

#include "core/fail.h"
#include "generated/scatter_parts.h"
#include "ops/indexed.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

struct Reduce {
  std::string_view name;
  Combine combine;
};

constexpr Reduce kOldReduces[] = {{"add", Combine::Sum}, {"multiply", Combine::Product}};
/// `index_reduce` takes all but the first, and PyTorch does not document the last two.
constexpr Reduce kReduces[] = {{"sum", Combine::Sum},  {"prod", Combine::Product},
                               {"mean", Combine::Sum}, {"amax", Combine::Max},
                               {"amin", Combine::Min}, {"max", Combine::Max},
                               {"min", Combine::Min}};

Combine find_combine(std::string_view reduce, ArrayRef<Reduce> choices, const char* expected) {
  const Reduce* found = std::ranges::find(choices, reduce, &Reduce::name);
  if (found == choices.end()) fail("reduce is \"{}\"; expected {}", reduce, expected);
  return found->combine;
}

Combine old_combine(std::string_view reduce) {
  return find_combine(reduce, kOldReduces, "add or multiply");
}

Combine new_combine(std::string_view reduce) {
  return find_combine(reduce, kReduces, "sum, prod, mean, amax or amin");
}

void check_reduces(const Tensor& self, std::string_view reduce, Combine combine) {
  const bool orders = combine == Combine::Max || combine == Combine::Min;
  if ((orders && self.is_complex()) || (reduce == "mean" && self.dtype() == kBool)) {
    fail<NotImplementedError>("input has dtype {}; expected one that has a \"{}\"", self.dtype(),
                              reduce);
  }
}

TensorSpec spec_of(const Tensor& self) { return indexed_spec(self.sizes(), self); }

/// Gives `out` the elements of `self`, and returns whether it is that tensor.
bool start_from(const Tensor& out, const Tensor& self) {
  if (out.is_same(self)) return true;
  copy_elements(out, self);
  return false;
}

void update(const Tensor& out, const Tensor& self, const Selection& selection,
            const Operand& values, Combine combine = Combine::Replace) {
  scatter_into(out, selection, values, combine, /*checks_first=*/start_from(out, self));
}

/// How many values meet in each element, or 1 if none do, in a tensor that broadcasts to the table.
Tensor count_values(const Tensor& table, Selection selection, bool include_self) {
  const Selection::Index& index = selection.indices[0];
  DimVector shape = table.sizes();
  for (std::int64_t dim = 0; dim < std::ssize(selection.shape); ++dim) {
    const bool is_still =
        dim >= index.rank || broadcast_stride(*index.tensor, index.rank, dim) == 0;
    if (dim != index.dim && is_still && selection.shape[dim] == shape[dim]) {
      shape[dim] = selection.shape[dim] = 1;
    }
  }
  const ScalarType dtype = index.tensor->numel() < std::numeric_limits<int>::max() ? kInt : kLong;
  Tensor counts = allocate_tensor(shape, dtype, table.device());
  fill_elements(counts, 1);
  if (!include_self) scatter_into(counts, selection, 0, Combine::Replace, false);
  scatter_into(counts, selection, 1, Combine::Sum, false);
  return counts;
}

void reduce_into(const Tensor& out, const Tensor& self, const Selection& selection,
                 const Tensor& values, std::string_view reduce, bool include_self) {
  if (checked_numel(selection.shape) == 0) return static_cast<void>(start_from(out, self));
  const Combine combine = new_combine(reduce);
  const bool is_mean = reduce == "mean";
  const bool is_integer = kind_of(out.dtype()) == NumberKind::Integer;
  // A sum may overflow a narrow dtype where the mean does not.
  const ScalarType wide = is_integer && out.element_size() < 8 ? kLong : compute_dtype(out.dtype());
  const Tensor total = is_mean && wide != out.dtype() ? empty_like(out, wide) : out;

  const bool in_place = start_from(total, self);
  if (!include_self) {
    scatter_into(total, selection, identity_of(combine, total.dtype()), Combine::Replace, in_place);
  }
  scatter_into(total, selection, values.to(total.dtype()), combine, in_place && include_self);
  if (!is_mean) return;
  const Tensor counts = count_values(total, selection, include_self);
  if (is_integer) {
    total.data().floor_divide_(counts.to(total.dtype()));
  } else {
    total.data().div_(counts);
  }
  if (!total.is_same(out)) copy_elements(out, total);
}

TensorSpec spec_for_source(const Tensor& self, std::int64_t dim, const Tensor& index,
                           const Tensor& src) {
  check_same_dtype_and_device({"src", src}, {"input", self});
  if (checked_numel(select_elements(self, dim, index).shape) == 0) return spec_of(self);
  bool fits = std::max<std::int64_t>(src.dim(), 1) == std::max<std::int64_t>(index.dim(), 1);
  for (std::int64_t d = 0; fits && d < std::max<std::int64_t>(src.dim(), 1); ++d) {
    fits = indexed_size(index, d) <= indexed_size(src, d);
  }
  if (!fits) {
    fail<ShapeError>("src has shape {}; expected at least index's {} in each dimension",
                     src.sizes(), index.sizes());
  }
  return spec_of(self);
}

/// `Miscount` is thrown if `source` has another number of slices than `index` names.
template <class Miscount = ShapeError>
TensorSpec spec_for_slices(const Tensor& self, std::int64_t dim, const Tensor& index,
                           const Tensor& source) {
  const Selection selection = select_slices(self, dim, index);
  check_same_dtype_and_device({"source", source}, {"input", self});
  dim = selection.indices[0].dim;
  const DimVector given = source.dim() == 0 ? DimVector{1} : DimVector(source.sizes());
  if (IntArrayRef(given) == selection.shape) return spec_of(self);
  if (given.size() == selection.shape.size() && given[dim] != index.numel()) {
    fail<Miscount>("source has {} slices along dimension {}; expected {}, one for each index",
                   given[dim], dim, index.numel());
  }
  fail<ShapeError>("source has shape {}; expected {}", source.sizes(), selection.shape);
}

}  // namespace

TensorSpec scatter_meta(const Tensor& self, std::int64_t dim, const Tensor& index,
                        const Tensor& src) {
  return spec_for_source(self, dim, index, src);
}
void scatter_kernel(const Tensor& out, const Tensor& self, std::int64_t dim, const Tensor& index,
                    const Tensor& src) {
  update(out, self, select_elements(self, dim, index), src);
}

TensorSpec scatter_value_meta(const Tensor& self, std::int64_t dim, const Tensor& index,
                              const Scalar& value) {
  select_elements(self, dim, index);
  check_fill_value(value, self.dtype());
  return spec_of(self);
}
void scatter_value_kernel(const Tensor& out, const Tensor& self, std::int64_t dim,
                          const Tensor& index, const Scalar& value) {
  update(out, self, select_elements(self, dim, index), value);
}

TensorSpec scatter_with_reduce_meta(const Tensor& self, std::int64_t dim, const Tensor& index,
                                    const Tensor& src, std::string_view reduce) {
  old_combine(reduce);
  return spec_for_source(self, dim, index, src);
}
void scatter_with_reduce_kernel(const Tensor& out, const Tensor& self, std::int64_t dim,
                                const Tensor& index, const Tensor& src, std::string_view reduce) {
  update(out, self, select_elements(self, dim, index), src, old_combine(reduce));
}

TensorSpec scatter_value_reduce_meta(const Tensor& self, std::int64_t dim, const Tensor& index,
                                     const Scalar& value, std::string_view reduce) {
  old_combine(reduce);
  return scatter_value_meta(self, dim, index, value);
}
void scatter_value_reduce_kernel(const Tensor& out, const Tensor& self, std::int64_t dim,
                                 const Tensor& index, const Scalar& value,
                                 std::string_view reduce) {
  update(out, self, select_elements(self, dim, index), value, old_combine(reduce));
}

TensorSpec scatter_add_meta(const Tensor& self, std::int64_t dim, const Tensor& index,
                            const Tensor& src) {
  return spec_for_source(self, dim, index, src);
}
void scatter_add_kernel(const Tensor& out, const Tensor& self, std::int64_t dim,
                        const Tensor& index, const Tensor& src) {
  update(out, self, select_elements(self, dim, index), src, Combine::Sum);
}

TensorSpec scatter_reduce_meta(const Tensor& self, std::int64_t dim, const Tensor& index,
                               const Tensor& src, std::string_view reduce, bool /*include_self*/) {
  check_reduces(self, reduce, new_combine(reduce));
  return spec_for_source(self, dim, index, src);
}
void scatter_reduce_kernel(const Tensor& out, const Tensor& self, std::int64_t dim,
                           const Tensor& index, const Tensor& src, std::string_view reduce,
                           bool include_self) {
  reduce_into(out, self, select_elements(self, dim, index), src, reduce, include_self);
}

TensorSpec index_add_meta(const Tensor& self, std::int64_t dim, const Tensor& index,
                          const Tensor& source, const Scalar& alpha) {
  if (alpha.kind() > std::max(kind_of(self.dtype()), NumberKind::Integer)) {
    fail<DTypeError>("alpha is {}; expected a number that suits {}", alpha, self.dtype());
  }
  return spec_for_slices(self, dim, index, source);
}
void index_add_kernel(const Tensor& out, const Tensor& self, std::int64_t dim, const Tensor& index,
                      const Tensor& source, const Scalar& alpha) {
  const Selection selection = select_slices(self, dim, index);
  if (alpha == 1) return update(out, self, selection, source, Combine::Sum);
  const Tensor terms =
      source.is_floating_point() ? source.to(compute_dtype(source.dtype())) : source;
  update(out, self, selection, terms * (source.dtype() == kBool ? Scalar(alpha.toBool()) : alpha),
         Combine::Sum);
}

TensorSpec index_copy_meta(const Tensor& self, std::int64_t dim, const Tensor& index,
                           const Tensor& source) {
  return spec_for_slices<IndexError>(self, dim, index, source);
}
void index_copy_kernel(const Tensor& out, const Tensor& self, std::int64_t dim, const Tensor& index,
                       const Tensor& source) {
  update(out, self, select_slices(self, dim, index), source);
}

TensorSpec index_fill_meta(const Tensor& self, std::int64_t dim, const Tensor& index,
                           const Operand& value) {
  if (index.dim() > 1) fail<ShapeError>("index has shape {}; expected a vector", index.sizes());
  select_slices(self, dim, index);
  if (!value.is_tensor()) {
    check_fill_value(value.scalar(), self.dtype());
  } else if (value.tensor().is_complex() && !self.is_complex()) {
    fail<DTypeError>("value has dtype {}; expected a real one, like input's",
                     value.tensor().dtype());
  } else {
    check_rank({"value", value.tensor()}, 0);
  }
  // PyTorch keeps the order in memory for this one alone.
  TensorSpec spec = spec_of(self);
  spec.strides = strides_like(self);
  return spec;
}
void index_fill_kernel(const Tensor& out, const Tensor& self, std::int64_t dim, const Tensor& index,
                       const Operand& value) {
  const Selection selection = select_slices(self, dim, index, kFromEitherEnd);
  if (!value.is_tensor()) return update(out, self, selection, value);
  update(out, self, selection, value.tensor().to(out.device(), out.dtype()));
}

TensorSpec index_reduce_meta(const Tensor& self, std::int64_t dim, const Tensor& index,
                             const Tensor& source, std::string_view reduce, bool /*include_self*/) {
  const ArrayRef<Reduce> choices = ArrayRef<Reduce>(kReduces).slice(1);
  check_reduces(self, reduce, find_combine(reduce, choices, "prod, mean, amax or amin"));
  return spec_for_slices(self, dim, index, source);
}
void index_reduce_kernel(const Tensor& out, const Tensor& self, std::int64_t dim,
                         const Tensor& index, const Tensor& source, std::string_view reduce,
                         bool include_self) {
  reduce_into(out, self, select_slices(self, dim, index), source, reduce, include_self);
}

TensorSpec put_meta(const Tensor& self, const Tensor& index, const Tensor& source,
                    bool /*accumulate*/) {
  select_flat(self, index);
  check_same_dtype_and_device({"source", source}, {"input", self});
  if (source.numel() != index.numel()) {
    fail<IndexError>("source has {} elements; expected {}, one for each index", source.numel(),
                     index.numel());
  }
  return {self.sizes(), self.dtype(), self.device()};
}
void put_kernel(const Tensor& out, const Tensor& self, const Tensor& index, const Tensor& source,
                bool accumulate) {
  const bool in_place = start_from(out, self);
  scatter_into(as_vector(out), select_flat(self, index), source.reshape(index.sizes()),
               accumulate ? Combine::Sum : Combine::Replace, in_place);
}

}  // namespace rushlight::ops
