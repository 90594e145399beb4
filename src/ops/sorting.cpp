#include "ops/sorting.h"

#include <limits>

#include "core/backend.h"
#include "core/fail.h"
#include "core/plans/sort.h"
#include "generated/sorting_parts.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {
namespace {

using Wanted = SortPlan::Wanted;
using ValuesAndIndices = std::array<TensorSpec, 2>;

/// A 0-d tensor is one row of one element.
std::int64_t length_along(const Tensor& self, std::int64_t dim) {
  dim = wrap_dim(dim, self.dim());
  return self.dim() == 0 ? 1 : self.sizes()[dim];
}

/// A view whose rows lie along `dim`.
Tensor with_last(const Tensor& tensor, std::int64_t dim) {
  if (dim >= tensor.dim() - 1) return tensor;
  DimVector sizes = tensor.sizes();
  DimVector strides = tensor.strides();
  for (DimVector* list : {&sizes, &strides}) {
    list->push_back((*list)[dim]);
    list->erase(dim);
  }
  return restride(tensor, sizes, strides, tensor.storage_offset());
}

/// The contiguous rows that a kernel writes for a result, which may be undefined.
class ResultRows {
 public:
  ResultRows(const Tensor& result, std::int64_t dim, std::int64_t length) {
    if (!result.defined()) return;
    // Rows of one element are in order already, whether or not the result keeps `dim`.
    rows_ = length == 1 ? result : with_last(result, dim);
    written_ = rows_.is_contiguous()
                   ? rows_
                   : allocate_tensor(rows_.sizes(), rows_.dtype(), rows_.device());
  }

  std::byte* data() const { return written_.defined() ? elements_of(written_).data : nullptr; }
  void commit() const {
    if (!written_.is_same(rows_)) copy_elements(rows_, written_);
  }

 private:
  Tensor rows_;
  Tensor written_;
};

/// Completes and runs a plan that says what is wanted. Either result may be undefined.
void sort_along(const Tensor& values, const Tensor& indices, const Tensor& self, std::int64_t dim,
                SortPlan plan) {
  dim = wrap_dim(dim, self.dim());
  const Tensor rows = plain_contiguous(with_last(self, dim));
  const ResultRows value_rows(values, dim, plan.count);
  const ResultRows index_rows(indices, dim, plan.count);
  plan.input = elements_of(rows);
  plan.length = length_along(self, dim);
  plan.rows = self.numel() / plan.length;
  plan.values = value_rows.data();
  plan.indices = index_rows.data();
  backend_of(self).sort(plan);
  value_rows.commit();
  index_rows.commit();
}

TensorSpec sorted_spec(const Tensor& self, std::int64_t dim, ScalarType dtype) {
  wrap_dim(dim, self.dim());
  return {self.sizes(), strides_like(self), dtype, self.device()};
}

ValuesAndIndices contiguous_specs(const Tensor& self, IntArrayRef shape) {
  return {TensorSpec(shape, self.dtype(), self.device()), TensorSpec(shape, kLong, self.device())};
}

/// For one element of each row.
ValuesAndIndices statistic_specs(const Tensor& self, std::int64_t dim, bool keepdim) {
  if (length_along(self, dim) == 0) {
    fail<IndexError>("input has shape {}; expected at least one element along dimension {}",
                     self.sizes(), dim);
  }
  DimVector shape = self.sizes();
  if (self.dim() > 0) {
    dim = wrap_dim(dim, self.dim());
    shape[dim] = 1;
    if (!keepdim) shape.erase(dim);
  }
  return contiguous_specs(self, shape);
}

void check_k(std::int64_t k, std::int64_t least, std::int64_t length) {
  if (k < least || k > length) {
    fail("k is {}; expected from {} to the size of the dimension, {}", k, least, length);
  }
}

void median_along(const Tensor& values, const Tensor& indices, const Tensor& self, std::int64_t dim,
                  Wanted if_floating) {
  const SortPlan middle = {.first = (length_along(self, dim) - 1) / 2};
  sort_along(values, indices, self, dim,
             self.is_floating_point() ? SortPlan{.wanted = if_floating} : middle);
}

TensorSpec median_of_all_spec(const Tensor& self) {
  if (self.numel() == 0 && !self.is_floating_point()) {
    fail("input has shape {} and dtype {}, which has no NaN; expected at least one element",
         self.sizes(), self.dtype());
  }
  return {{}, self.dtype(), self.device()};
}

void median_of_all(const Tensor& out, const Tensor& self, Wanted if_floating) {
  if (self.numel() == 0) {
    fill_elements(out, std::numeric_limits<double>::quiet_NaN());
    return;
  }
  const Tensor dense = is_dense(self) ? self : plain_contiguous(self);
  median_along(out, {}, restride(dense, {dense.numel()}, {1}, dense.storage_offset()), 0,
               if_floating);
}

}  // namespace

void check_has_order(const char* name, ScalarType dtype) {
  if (is_complex(dtype)) {
    fail<NotImplementedError>("{} has dtype {}, which has no order; expected a real one", name,
                              dtype);
  }
}

Tensor ascending(const Tensor& self, std::int64_t dim) {
  return self.requires_grad() ? std::get<0>(self.sort(dim)) : _sort_values(self, dim);
}

ValuesAndIndices sort_with_indices_meta(const Tensor& self, std::int64_t dim, bool /*descending*/) {
  return {sorted_spec(self, dim, self.dtype()), sorted_spec(self, dim, kLong)};
}

void sort_with_indices_kernel(const Tensor& values, const Tensor& indices, const Tensor& self,
                              std::int64_t dim, bool descending) {
  sort_along(values, indices, self, dim,
             {.descending = descending, .count = length_along(self, dim)});
}

std::tuple<Tensor, Tensor> sort_composite(const Tensor& self, std::int64_t dim, bool descending) {
  return _sort_with_indices(self, dim, descending);
}

std::tuple<Tensor, Tensor> sort_stable_composite(const Tensor& self, std::optional<bool> /*stable*/,
                                                 std::int64_t dim, bool descending) {
  return _sort_with_indices(self, dim, descending);
}

TensorSpec argsort_meta(const Tensor& self, std::int64_t dim, bool /*descending*/) {
  return sorted_spec(self, dim, kLong);
}

void argsort_kernel(const Tensor& out, const Tensor& self, std::int64_t dim, bool descending) {
  sort_along({}, out, self, dim, {.descending = descending, .count = length_along(self, dim)});
}

Tensor argsort_stable_composite(const Tensor& self, bool /*stable*/, std::int64_t dim,
                                bool descending) {
  return self.argsort(dim, descending);
}

Tensor msort_composite(const Tensor& self) { return ascending(self, 0); }

TensorSpec sort_values_meta(const Tensor& self, std::int64_t dim) {
  return sorted_spec(self, dim, self.dtype());
}

void sort_values_kernel(const Tensor& out, const Tensor& self, std::int64_t dim) {
  sort_along(out, {}, self, dim, {.count = length_along(self, dim)});
}

ValuesAndIndices topk_meta(const Tensor& self, std::int64_t k, std::int64_t dim, bool /*largest*/,
                           bool /*sorted*/) {
  check_k(k, 0, length_along(self, dim));
  DimVector shape = self.sizes();
  if (self.dim() > 0) shape[wrap_dim(dim, self.dim())] = k;
  return contiguous_specs(self, shape);
}

void topk_kernel(const Tensor& values, const Tensor& indices, const Tensor& self,
                 std::int64_t /*k*/, std::int64_t dim, bool largest, bool /*sorted*/) {
  sort_along(values, indices, self, dim,
             {.descending = largest, .count = length_along(values, dim)});
}

ValuesAndIndices kthvalue_meta(const Tensor& self, std::int64_t k, std::int64_t dim, bool keepdim) {
  ValuesAndIndices specs = statistic_specs(self, dim, keepdim);
  check_k(k, 1, length_along(self, dim));
  return specs;
}

void kthvalue_kernel(const Tensor& values, const Tensor& indices, const Tensor& self,
                     std::int64_t k, std::int64_t dim, bool /*keepdim*/) {
  sort_along(values, indices, self, dim, {.first = k - 1});
}

TensorSpec median_meta(const Tensor& self) { return median_of_all_spec(self); }

void median_kernel(const Tensor& out, const Tensor& self) {
  median_of_all(out, self, Wanted::Median);
}

TensorSpec nanmedian_meta(const Tensor& self) { return median_of_all_spec(self); }

void nanmedian_kernel(const Tensor& out, const Tensor& self) {
  median_of_all(out, self, Wanted::MedianOfNumbers);
}

ValuesAndIndices median_dim_meta(const Tensor& self, std::int64_t dim, bool keepdim) {
  return statistic_specs(self, dim, keepdim);
}

void median_dim_kernel(const Tensor& values, const Tensor& indices, const Tensor& self,
                       std::int64_t dim, bool /*keepdim*/) {
  median_along(values, indices, self, dim, Wanted::Median);
}

ValuesAndIndices nanmedian_dim_meta(const Tensor& self, std::int64_t dim, bool keepdim) {
  return statistic_specs(self, dim, keepdim);
}

void nanmedian_dim_kernel(const Tensor& values, const Tensor& indices, const Tensor& self,
                          std::int64_t dim, bool /*keepdim*/) {
  median_along(values, indices, self, dim, Wanted::MedianOfNumbers);
}

ValuesAndIndices mode_meta(const Tensor& self, std::int64_t dim, bool keepdim) {
  return statistic_specs(self, dim, keepdim);
}

void mode_kernel(const Tensor& values, const Tensor& indices, const Tensor& self, std::int64_t dim,
                 bool /*keepdim*/) {
  sort_along(values, indices, self, dim, {.wanted = Wanted::Mode});
}

}  // namespace rushlight::ops
