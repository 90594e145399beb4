#pragma once

// Putting sparse tensors together and changing their layout. Autograd sees nothing of this.

#include <cstdint>

#include "core/sparse_parts.h"
#include "rushlight/tensor.h"

namespace rushlight::ops {

inline bool is_strided(const Tensor& tensor) { return tensor.layout() == kStrided; }

/// The dimensions in front of the dense ones, which in a compressed layout include the batch.
inline IntArrayRef indexed_sizes(const Tensor& self) {
  return self.sizes().slice(0, self.dim() - self.dense_dim());
}

/// The caller vouches for the shapes of the parts.
Tensor assemble(Layout layout, IntArrayRef sizes, SparseParts parts);
/// The caller also vouches that the indices are in range.
Tensor assemble_checked(Layout layout, IntArrayRef sizes, SparseParts parts);
Tensor assemble_coo(IntArrayRef sizes, const Tensor& coordinates, const Tensor& values,
                    bool is_coalesced);
Tensor replace_values(const Tensor& self, const Tensor& values);
/// The values as a tensor that a user may have.
Tensor stored_values(const Tensor& self);
/// A tensor without entries.
Tensor sparse_zeros(IntArrayRef sizes, std::int64_t dense_dim, const TensorOptions& options);

/// Whether the indices were found to be in range, and cannot have been overwritten since.
bool is_checked(const SparseParts& parts);
/// Whether they were in order and distinct, and no write has been counted since.
bool is_in_order(const SparseParts& parts);
/// Whether the two have the very same indices, none of which repeats.
bool have_same_entries(const Tensor& first, const Tensor& second);

/// Each entry's position in row-major order within the leading dimensions, which have these sizes.
Tensor keys_of(const Tensor& coordinates, IntArrayRef sizes);
/// Where each of `count` rows begins among entries whose rows are sorted, and where the last ends.
Tensor starts_of(const Tensor& rows, std::int64_t count);

/// The row or column of each entry of a compressed tensor, counted through the whole batch.
Tensor lines_of(const Tensor& self);

/// Throws unless the indices are in range. It waits for the device unless they are checked.
void ensure_in_range(const Tensor& self);
/// The same entries in the same order, as a COO tensor whose indices are checked.
Tensor as_coo(const Tensor& self);
/// A COO tensor whose entries are sorted and distinct.
Tensor coalesced(const Tensor& self);
/// An equal tensor in any sparse layout; itself if it has that.
Tensor in_layout(const Tensor& self, Layout layout);
/// The same for the layout of `model` and, where they fit, the dtype of its indices.
Tensor in_layout_of(const Tensor& model, const Tensor& self);
/// `dims` are counted from 0.
Tensor permuted(const Tensor& self, IntArrayRef dims);
Tensor transposed(const Tensor& self, std::int64_t first, std::int64_t second);

/// Where the entries of a COO tensor are among those of a coalesced one that has some.
struct Matches {
  Tensor positions;
  Tensor found;
};
Matches find_entries(const Tensor& wanted, const Tensor& among);

}  // namespace rushlight::ops
