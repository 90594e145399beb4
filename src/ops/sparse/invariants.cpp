#include "ops/sparse/invariants.h"

#include <vector>

#include "core/fail.h"
#include "ops/sparse/structure.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

void check_index(const char* name, std::int64_t index, std::int64_t dim, const Tensor& self) {
  if (index >= 0 && index < self.size(dim)) return;
  fail("{} has the index {} for dimension {} of shape {}; expected at least 0 and less than {}",
       name, index, dim, self.sizes(), self.size(dim));
}

void check_coordinates(const Tensor& self) {
  const Tensor& indices = parts_of(self).indices;
  if (indices.numel() == 0) return;
  const std::int64_t count = indices.size(0);
  const Tensor ends = empty({2, count}, indices.options());
  aminmax_out(ends[0], ends[1], indices, 1);
  const std::vector<std::int64_t> found = ends.to_vector<std::int64_t>();
  for (std::int64_t i = 0; i < 2 * count; ++i) check_index("indices", found[i], i % count, self);
}

void check_compressed(const Tensor& self) {
  const SparseParts& parts = parts_of(self);
  const Tensor& starts = parts.starts;
  if (starts.numel() == 0) return;
  const std::int64_t entries = parts.indices.size(-1);

  // One wait fetches the least and greatest first start, last start, index and fall of a start.
  const Tensor ends = zeros({4, 2}, starts.options());
  const Tensor falls = (starts.slice(-1, 1) < starts.slice(-1, 0, -1)).to(starts.dtype());
  const Tensor checked[] = {starts.select(-1, 0), starts.select(-1, -1), parts.indices, falls};
  for (std::int64_t i = 0; i < 4; ++i) {
    if (checked[i].numel() > 0) aminmax_out(ends[i][0], ends[i][1], checked[i]);
  }
  const std::vector<std::int64_t> found = ends.to_vector<std::int64_t>();

  const bool by_rows = self.is_sparse_csr();
  const char* name = by_rows ? "crow_indices" : "ccol_indices";
  for (const int end : {0, 1}) {
    if (found[end] != 0) fail("{} begins with {}; expected 0", name, found[end]);
    if (found[2 + end] != entries) {
      fail("{} ends with {}; expected the number of entries, {}", name, found[2 + end], entries);
    }
  }
  if (found[7] != 0) fail("{} has an element below the one before; expected none to fall", name);
  if (entries == 0) return;
  const std::int64_t dim = starts.dim() - (by_rows ? 0 : 1);
  for (const int end : {4, 5}) {
    check_index(by_rows ? "col_indices" : "row_indices", found[end], dim, self);
  }
}

}  // namespace

void check_indices_in_range(const Tensor& self) {
  if (self.is_meta()) return;
  self.is_sparse() ? check_coordinates(self) : check_compressed(self);
}

void check_indices_rise(const Tensor& self) {
  const SparseParts& parts = parts_of(self);
  if (self.is_meta() || parts.indices.size(-1) < 2) return;
  const Tensor keys =
      self.is_sparse() ? keys_of(parts.indices, indexed_sizes(self)) : parts.indices;
  const Tensor falls = keys.slice(-1, 1) <= keys.slice(-1, 0, -1);
  if (self.is_sparse()) {
    if (!falls.any().item<bool>()) return;
    fail("is_coalesced is true, but indices repeat or are out of order; expected it to be false");
  }
  // The first entry of a line may be below the last of the line before.
  if (!constant_pad_nd(falls, {1, 1}).scatter_(-1, parts.starts, false).any().item<bool>()) return;
  fail("{} repeat or are out of order within a {}; expected them to rise",
       self.is_sparse_csr() ? "col_indices" : "row_indices",
       self.is_sparse_csr() ? "row" : "column");
}

}  // namespace rushlight::ops
