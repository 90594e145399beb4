#include "ops/sparse/structure.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/fail.h"
#include "core/shapes.h"
#include "core/tensor_impl.h"
#include "core/tensors.h"
#include "ops/huge_sizes.h"
#include "ops/matrix_batches.h"
#include "ops/sparse/invariants.h"
#include "ops/sparse/multiply.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

IntArrayRef dense_sizes(const Tensor& self) {
  return self.sizes().slice(self.dim() - self.dense_dim(), self.dense_dim());
}

Layout other_compressed(Layout layout) { return layout == kSparseCsr ? kSparseCsc : kSparseCsr; }

/// The coordinates of the entries of a compressed tensor whose indices are in range.
Tensor expand_lines(const Tensor& self) {
  const SparseParts& parts = parts_of(self);
  const std::int64_t batch_rank = parts.starts.dim() - 1;
  const std::int64_t total = parts.indices.numel();
  Tensor coordinates = empty({batch_rank + 2, total}, parts.indices.options().dtype(kLong));
  if (total == 0) return coordinates;

  const Tensor lines = lines_of(self);
  DimVector counts = parts.starts.sizes();
  --counts.back();
  const std::vector<Tensor> places =
      batch_rank == 0 ? std::vector{lines} : unravel_index(lines, counts);
  for (std::int64_t dim = 0; dim < batch_rank; ++dim) coordinates[dim].copy_(places[dim]);
  const bool by_rows = self.is_sparse_csr();
  coordinates[by_rows ? -2 : -1].copy_(places.back());
  coordinates[by_rows ? -1 : -2].copy_(parts.indices.flatten());
  return coordinates;
}

Tensor pick_entries(const Tensor& coo, const Tensor& positions) {
  const SparseParts& parts = parts_of(coo);
  return assemble_coo(coo.sizes(), parts.indices.index_select(1, positions),
                      parts.values.index_select(0, positions), /*is_coalesced=*/true);
}

/// The sums of `values[order]` between neighbouring bounds: a product with a matrix of ones.
Tensor sum_runs(const Tensor& values, const Tensor& order, const Tensor& bounds) {
  DimVector shape = values.sizes();
  shape[0] = bounds.numel() - 1;
  if (values.is_complex()) {
    // A complex product with 1 would turn an infinity into NaN.
    return view_as_complex(sum_runs(view_as_real(plain_contiguous(values)), order, bounds));
  }
  const Tensor terms = values.to(sparse_compute_dtype(values.dtype()));
  const Tensor sums = multiply_rows({bounds, order, ones(order.sizes(), terms.options())},
                                    terms.unsqueeze(-1).flatten(1));
  return sums.view(shape).to(values.dtype());
}

/// A coalesced COO tensor as compressed rows.
Tensor compress_rows(const Tensor& coo, ScalarType index_dtype) {
  const SparseParts& parts = parts_of(coo);
  const std::int64_t batch_rank = coo.sparse_dim() - 2;
  const IntArrayRef batch = coo.sizes().slice(0, batch_rank);
  const std::int64_t members = checked_numel(batch);
  const std::int64_t rows = coo.size(batch_rank);
  const std::int64_t bounds = add_sizes(rows, 1);
  const std::int64_t entries = members == 0 ? 0 : coo._nnz() / members;

  const Tensor flat_rows = keys_of(parts.indices, coo.sizes().slice(0, batch_rank + 1));
  Tensor starts = starts_of(flat_rows, members * rows);
  if (batch_rank > 0) {
    starts = starts.as_strided({members, bounds}, {rows, 1});
    starts = starts - starts.narrow(1, 0, 1);
    if (!coo.is_meta() && starts.select(1, -1).ne(entries).any().item<bool>()) {
      fail("the matrices of the batch have different numbers of entries; expected the same number");
    }
  }
  const DimVector per_entry = joined(batch, {entries});
  return assemble_checked(
      kSparseCsr, coo.sizes(),
      {.starts = starts.view(joined(batch, {bounds})).to(index_dtype),
       .indices = parts.indices[-1].view(per_entry).to(index_dtype, false, true),
       .values = parts.values.reshape(joined(per_entry, dense_sizes(coo))),
       .is_coalesced = true});
}

Tensor converted(const Tensor& self, Layout layout, ScalarType index_dtype) {
  if (self.layout() == layout) return self;
  if (layout == kSparse) return as_coo(self);
  const std::int64_t rank = std::ssize(indexed_sizes(self));
  if (rank < 2) {
    fail<ShapeError>("shape {} has {} sparse dimensions; expected at least 2 for layout {}",
                     self.sizes(), rank, layout);
  }
  if (layout == kSparseCsc) {
    const Tensor rows = converted(transposed(self, rank - 2, rank - 1), kSparseCsr, index_dtype);
    return transposed(rows, rank - 2, rank - 1);
  }
  const bool fits = std::in_range<std::int32_t>(std::max(self.size(rank - 1), self._nnz()));
  return compress_rows(coalesced(self), fits ? index_dtype : kLong);
}

Tensor permuted_coo(const Tensor& self, IntArrayRef dims) {
  const Tensor coo = as_coo(self);
  const SparseParts& parts = parts_of(coo);
  const std::int64_t count = coo.sparse_dim();
  DimVector sizes;
  DimVector value_dims = {0};
  std::vector<Tensor> rows;
  for (std::int64_t dim = 0; dim < self.dim(); ++dim) {
    if ((dims[dim] < count) != (dim < count)) {
      fail(
          "the order {} mixes the {} sparse dimensions with the dense ones; expected each kind to "
          "keep its place",
          dims, count);
    }
    sizes.push_back(self.size(dims[dim]));
    if (dim < count) {
      rows.push_back(parts.indices[dims[dim]]);
    } else {
      value_dims.push_back(dims[dim] - count + 1);
    }
  }
  const bool keeps_order = std::ranges::is_sorted(dims.slice(0, count));
  return assemble_coo(sizes, keeps_order ? parts.indices : stack(rows),
                      parts.values.permute(value_dims), keeps_order && parts.is_coalesced);
}

}  // namespace

Tensor assemble(Layout layout, IntArrayRef sizes, SparseParts parts) {
  parts.values = alias(parts.values);
  return TensorImpl::make_sparse(layout, sizes,
                                 std::make_shared<const SparseParts>(std::move(parts)));
}

Tensor assemble_checked(Layout layout, IntArrayRef sizes, SparseParts parts) {
  parts.checked_version = parts.index_version();
  return assemble(layout, sizes, std::move(parts));
}

Tensor assemble_coo(IntArrayRef sizes, const Tensor& coordinates, const Tensor& values,
                    bool is_coalesced) {
  return assemble_checked(kSparse, sizes,
                          {.indices = coordinates,
                           .values = values,
                           .is_coalesced = is_coalesced || values.size(0) < 2});
}

Tensor replace_values(const Tensor& self, const Tensor& values) {
  SparseParts parts = parts_of(self);
  parts.values = values;
  parts.masks_gradient = false;
  return assemble(self.layout(), self.sizes(), std::move(parts));
}

Tensor stored_values(const Tensor& self) {
  Tensor values = alias(parts_of(self).values);
  TensorImpl::of(values).counts_writes = TensorImpl::of(self).counts_writes;
  return values;
}

Tensor sparse_zeros(IntArrayRef sizes, std::int64_t dense_dim, const TensorOptions& options) {
  checked_numel(sizes);
  const std::int64_t count = std::ssize(sizes) - dense_dim;
  const Tensor values = allocate_tensor(joined({0}, sizes.slice(count, dense_dim)), options.dtype(),
                                        options.device());
  const Tensor coo =
      assemble_coo(sizes, allocate_tensor({count, 0}, kLong, values.device()), values,
                   /*is_coalesced=*/true);
  return in_layout(coo, options.layout());
}

bool is_checked(const SparseParts& parts) {
  const auto is_watched = [](const Tensor& part) {
    return !part.defined() || TensorImpl::of(part).storage()->counts_all_writes();
  };
  return parts.checked_version == parts.index_version() && is_watched(parts.indices) &&
         is_watched(parts.starts);
}

bool is_in_order(const SparseParts& parts) {
  const bool is_claimed = parts.checked_version < 0;
  return parts.is_coalesced && (is_claimed || parts.checked_version == parts.index_version());
}

bool have_same_entries(const Tensor& first, const Tensor& second) {
  if (first.layout() != second.layout() || first.sizes() != second.sizes()) return false;
  const SparseParts& one = parts_of(first);
  const SparseParts& other = parts_of(second);
  return one.indices.is_same(other.indices) && one.starts.is_same(other.starts) &&
         (!first.is_sparse() || is_in_order(one));
}

Tensor keys_of(const Tensor& coordinates, IntArrayRef sizes) {
  if (sizes.empty()) return zeros({coordinates.size(1)}, coordinates.options());
  Tensor keys = coordinates[0];
  for (std::int64_t dim = 1; dim < std::ssize(sizes); ++dim) {
    keys = add(coordinates[dim], keys, sizes[dim]);
  }
  return keys;
}

Tensor starts_of(const Tensor& rows, std::int64_t count) {
  return searchsorted(rows, arange(add_sizes(count, 1), rows.options()));
}

Tensor lines_of(const Tensor& self) {
  const SparseParts& parts = parts_of(self);
  const Tensor lengths = (parts.starts.slice(-1, 1) - parts.starts.slice(-1, 0, -1)).to(kLong);
  return repeat_interleave(lengths.flatten(), std::optional(parts.indices.numel()));
}

void ensure_in_range(const Tensor& self) {
  if (!is_checked(parts_of(self))) check_indices_in_range(self);
}

Tensor as_coo(const Tensor& self) {
  const SparseParts& parts = parts_of(self);
  ensure_in_range(self);
  if (self.is_sparse()) {
    return assemble_coo(self.sizes(), parts.indices, parts.values, is_in_order(parts));
  }
  return assemble_coo(self.sizes(), expand_lines(self),
                      parts.values.flatten(0, parts.indices.dim() - 1),
                      self.is_sparse_csr() && is_in_order(parts));
}

Tensor coalesced(const Tensor& self) {
  Tensor coo = as_coo(self);
  const SparseParts& parts = parts_of(coo);
  if (parts.is_coalesced) return coo;
  IntArrayRef sizes = indexed_sizes(coo);
  // Compressed columns are in the order of their last coordinate, which a stable sort keeps.
  const bool is_sorted_by_last = self.layout() == kSparseCsc && is_in_order(parts_of(self));
  if (is_sorted_by_last) sizes = sizes.slice(0, sizes.size() - 1);
  const auto [keys, order] = keys_of(parts.indices, sizes).sort(/*stable=*/true, 0, false);
  if (is_sorted_by_last || self.is_meta()) return pick_entries(coo, order);

  const Tensor is_bound = constant_pad_nd(keys.slice(0, 1) != keys.slice(0, 0, -1), {1, 1}, true);
  const Tensor bounds = is_bound.nonzero().view({-1});
  if (bounds.numel() == keys.numel() + 1) return pick_entries(coo, order);
  const Tensor firsts = order.index_select(0, bounds.slice(0, 0, -1));
  return assemble_coo(coo.sizes(), parts.indices.index_select(1, firsts),
                      sum_runs(parts.values, order, bounds), /*is_coalesced=*/true);
}

Tensor in_layout(const Tensor& self, Layout layout) {
  return converted(self, layout, parts_of(self).indices.dtype());
}

Tensor in_layout_of(const Tensor& model, const Tensor& self) {
  return converted(self, model.layout(), parts_of(model).indices.dtype());
}

Tensor permuted(const Tensor& self, IntArrayRef dims) {
  if (self.is_sparse()) return permuted_coo(self, dims);
  SparseParts parts = parts_of(self);
  parts.masks_gradient = false;
  const std::int64_t row_dim = parts.starts.dim() - 1;
  DimVector order = dims;
  const bool swaps = order[row_dim] > order[row_dim + 1];
  if (swaps) std::swap(order[row_dim], order[row_dim + 1]);
  if (!std::ranges::is_sorted(order)) {
    fail<NotImplementedError>(
        "input has layout {}, in which only rows and columns can change places; expected {}",
        self.layout(), kSparse);
  }
  DimVector sizes = self.sizes();
  if (swaps) std::swap(sizes[row_dim], sizes[row_dim + 1]);
  return assemble(swaps ? other_compressed(self.layout()) : self.layout(), sizes, std::move(parts));
}

Tensor transposed(const Tensor& self, std::int64_t first, std::int64_t second) {
  DimVector dims(self.dim(), 0);
  std::iota(dims.begin(), dims.end(), 0);
  if (first != second) std::swap(dims[first], dims[second]);
  return permuted(self, dims);
}

Matches find_entries(const Tensor& wanted, const Tensor& among) {
  const Tensor keys = keys_of(parts_of(among).indices, indexed_sizes(among));
  const Tensor sought = keys_of(parts_of(wanted).indices, indexed_sizes(wanted));
  const Tensor positions = searchsorted(keys, sought).clamp_max_(keys.numel() - 1);
  return {positions, keys.index_select(0, positions) == sought};
}

}  // namespace rushlight::ops
