#include "ops/sparse/values.h"

#include <algorithm>

#include "core/fail.h"
#include "core/modes.h"
#include "generated/sparse_parts.h"
#include "ops/checks.h"
#include "ops/sparse/structure.h"
#include "rushlight/indexing.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

Tensor with_masked_gradient(const Tensor& self, const Tensor& values) {
  SparseParts parts = parts_of(self);
  parts.values = values;
  parts.masks_gradient = thread_modes.grad_enabled;
  return assemble(self.layout(), self.sizes(), std::move(parts));
}

/// It may be broadcast from far fewer elements, so it is not flattened.
Tensor gather_dense(const Tensor& dense, const Tensor& coordinates) {
  if (coordinates.size(0) == 0) {
    return dense.unsqueeze(0).index_select(0, keys_of(coordinates, {}));
  }
  const std::vector<Tensor> rows = coordinates.unbind(0);
  return dense.index(std::vector<indexing::TensorIndex>(rows.begin(), rows.end()));
}

Tensor gather_sparse(const Tensor& self, const Tensor& coo) {
  if (self.dense_dim() != coo.dense_dim()) {
    return gather_dense(_spread_entries(self), parts_of(coo).indices);
  }
  const Tensor source = coalesced(self);
  if (source._nnz() == 0)
    return zeros(parts_of(coo).values.sizes(), parts_of(source).values.options());
  const auto [positions, found] = find_entries(coo, source);
  DimVector column(coo.dense_dim() + 1, 1);
  column[0] = coo._nnz();
  return parts_of(source)
      .values.index_select(0, positions)
      .masked_fill_(found.logical_not().view(column), 0);
}

}  // namespace

Tensor values_at_primitive(const Tensor& self, const Tensor& pattern) {
  if (have_same_entries(self, pattern)) return stored_values(self);
  const Tensor coo = as_coo(pattern);
  const Tensor values =
      is_strided(self) ? gather_dense(self, parts_of(coo).indices) : gather_sparse(self, coo);
  return alias(values.reshape(parts_of(pattern).values.sizes()));
}

Tensor with_values_primitive(const Tensor& pattern, const Tensor& values) {
  return with_masked_gradient(pattern, values);
}

Tensor sparse_mask_composite(const Tensor& self, const Tensor& mask) {
  if (is_strided(mask)) fail("mask is strided; expected a sparse tensor");
  if (mask.sizes() != self.sizes()) {
    fail<ShapeError>("mask has shape {}; expected that of input, {}", mask.sizes(), self.sizes());
  }
  check_same_device({"mask", mask}, {"input", self});
  const Tensor pattern = mask.detach();
  const Tensor values = _values_at(self, pattern);
  return _with_values(pattern, have_same_entries(self, mask) ? values.clone() : values);
}

Tensor distinct(const Tensor& self) { return self.is_sparse() ? self.coalesce() : self; }

Tensor map_values(const Tensor& self, FunctionRef<Tensor(const Tensor&)> function) {
  // Compressed indices that are unchecked may repeat, and then their values add up.
  const bool may_repeat = !self.is_sparse() && !is_in_order(parts_of(self));
  const Tensor entries = may_repeat ? self.to_sparse().to_sparse(self.layout()) : distinct(self);
  return _with_values(entries, function(entries.values()));
}

Tensor masked(const Tensor& self) {
  if (is_strided(self) || !self.requires_grad() || !thread_modes.grad_enabled) return self;
  const Tensor entries = distinct(self);
  return _with_values(entries, entries.values());
}

bool needs_only_stored_gradient(const Tensor& self) {
  return !self.requires_grad() || (!self.is_leaf() && parts_of(self).masks_gradient);
}

Tensor with_gradient_needs_of(Tensor result, TensorList inputs) {
  const auto allows_it = [&](const Tensor& input) {
    return is_strided(input) || (!input.is_same(result) && needs_only_stored_gradient(input));
  };
  const bool is_masked = !is_strided(result) && std::ranges::all_of(inputs, allows_it) &&
                         std::ranges::any_of(inputs, &Tensor::requires_grad);
  return is_masked ? with_masked_gradient(result, parts_of(result).values) : result;
}

}  // namespace rushlight::ops
