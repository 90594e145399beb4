#include "core/overlap.h"

#include "core/shapes.h"
#include "core/tensor_impl.h"
#include "core/tensors.h"

namespace rushlight {
namespace {

struct AddressRange {
  std::uintptr_t begin;
  std::uintptr_t end;
};

AddressRange range_of(const Tensor& tensor) {
  std::int64_t last = 0;
  for (std::int64_t dim = 0; dim < tensor.dim(); ++dim) {
    last += (tensor.sizes()[dim] - 1) * tensor.strides()[dim];
  }
  const std::uintptr_t begin = address_number(tensor);
  return {begin, begin + (last + 1) * tensor.element_size()};
}

}  // namespace

Overlap overlap(const Tensor& first, const Tensor& second) {
  if (first.numel() == 0 || second.numel() == 0) return Overlap::None;
  if (first.device() != second.device() || first.is_meta()) return Overlap::None;
  if (first.is_same(second)) return Overlap::Same;

  const AddressRange one = range_of(first);
  const AddressRange other = range_of(second);
  if (one.end <= other.begin || other.end <= one.begin) return Overlap::None;

  if (one.begin == other.begin && one.end == other.end) {
    const bool both_in_order =
        first.is_contiguous() && second.is_contiguous() && first.numel() == second.numel();
    if (both_in_order || (first.sizes() == second.sizes() &&
                          equivalent_strides(first.sizes(), first.strides(), second.strides()))) {
      return Overlap::Same;
    }
  }
  return is_dense(first) && is_dense(second) ? Overlap::Partial : Overlap::Unknown;
}

bool shares_storage(const Tensor& first, const Tensor& second) {
  return &*TensorImpl::of(first).storage() == &*TensorImpl::of(second).storage();
}

bool may_overlap_itself(const Tensor& tensor) {
  if (tensor.is_contiguous()) return false;
  std::int64_t inner_reach = 0;
  for (const std::int64_t dim : innermost_first(tensor.strides())) {
    if (tensor.sizes()[dim] == 1) continue;
    if (tensor.strides()[dim] <= inner_reach) return true;
    inner_reach += (tensor.sizes()[dim] - 1) * tensor.strides()[dim];
  }
  return false;
}

}  // namespace rushlight
