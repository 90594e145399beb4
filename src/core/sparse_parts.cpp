#include "core/sparse_parts.h"

#include "core/fail.h"
#include "core/plans/sparse.h"
#include "core/tensor_impl.h"
#include "rushlight/binding.h"

namespace rushlight {

std::string_view to_string(Layout layout) {
  constexpr std::string_view kNames[] = {"strided", "sparse_coo", "sparse_csr", "sparse_csc"};
  return kNames[static_cast<int>(layout)];
}

const SparseParts& parts_of(const Tensor& sparse) {
  if (sparse.layout() == kStrided) {
    fail<NotImplementedError>("the tensor is strided; expected a sparse one, as to_sparse() gives");
  }
  return *TensorImpl::of(sparse).sparse_parts();
}

void complain_of_sparse_index(Fault /*fault*/) {
  fail(
      "an index of the sparse tensor is out of range; expected indices that its constructor's "
      "check_invariants accepts");
}

std::int64_t Tensor::_nnz() const {
  const detail::ErrorContext context("_nnz");
  return parts_of(*this).indices.size(-1);
}

std::int64_t Tensor::sparse_dim() const {
  if (layout() == kStrided) return 0;
  return is_sparse() ? parts_of(*this).indices.size(0) : 2;
}

std::int64_t Tensor::dense_dim() const {
  if (layout() == kStrided) return dim();
  const SparseParts& parts = parts_of(*this);
  return parts.values.dim() - (is_sparse() ? 1 : parts.indices.dim());
}

bool Tensor::is_coalesced() const {
  const detail::ErrorContext context("is_coalesced");
  if (!is_sparse()) detail::throw_wrong_layout(layout(), kSparse);
  return parts_of(*this).is_coalesced;
}

}  // namespace rushlight
