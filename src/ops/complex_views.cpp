// Views between complex numbers and their parts, and of the same bytes as another dtype.

#include "core/fail.h"
#include "core/tensors.h"
#include "generated/views_parts.h"
#include "ops/checks.h"
#include "ops/view.h"

namespace rushlight::ops {
namespace {

/// The real (0) or imaginary (1) parts of a complex tensor, or with `pairs` both, as in memory.
Tensor stored_parts(const Tensor& self, std::int64_t part, bool pairs = false) {
  check_dtype("input", self.dtype(), {kComplexFloat, kComplexDouble});
  DimVector sizes = self.sizes();
  DimVector strides = self.strides();
  for (std::int64_t& stride : strides) stride = scale_stride(stride, 2);
  if (pairs) {
    sizes.push_back(2);
    strides.push_back(1);
    checked_numel(sizes);
  }
  Tensor view = make_view(self, sizes, strides, scale_stride(self.storage_offset(), 2) + part);
  TensorImpl::of(view).dtype = to_real(self.dtype());
  TensorImpl::of(view).conj = false;
  return view;
}

}  // namespace

Tensor conj_view(const Tensor& self) {
  if (!self.is_complex()) return self;
  Tensor view = make_view(self, self.sizes(), self.strides());
  TensorImpl::of(view).conj = !self.is_conj();
  return view;
}

Tensor real_view(const Tensor& self) { return self.is_complex() ? stored_parts(self, 0) : self; }

Tensor imag_view(const Tensor& self) {
  Tensor view = stored_parts(self, 1);
  TensorImpl::of(view).neg = self.is_neg() != self.is_conj();
  return view;
}

Tensor view_as_real_view(const Tensor& self) {
  if (self.is_conj())
    fail("input is a conjugate view; expected plain memory, so call resolve_conj first");
  return stored_parts(self, 0, /*pairs=*/true);
}

Tensor view_as_complex_view(const Tensor& self) {
  check_dtype("input", self.dtype(), {kFloat, kDouble});
  if (self.dim() == 0 || self.size(-1) != 2 || self.stride(-1) != 1) {
    fail<ShapeError>(
        "input has shape {} and strides {}; expected a last dimension of size 2 and stride 1",
        self.sizes(), self.strides());
  }
  const IntArrayRef sizes = self.sizes().slice(0, self.dim() - 1);
  DimVector strides = self.strides().slice(0, self.dim() - 1);
  const ScalarType dtype = to_complex(self.dtype());
  bool is_even = self.storage_offset() % 2 == 0;
  for (std::size_t dim = 0; dim < sizes.size(); ++dim) {
    is_even &= sizes[dim] == 1 || strides[dim] % 2 == 0;
    strides[dim] /= 2;
  }
  // Memory borrowed on a GPU may be aligned for the parts and not for the whole.
  is_even &= self.is_cpu() || address_number(self) % element_size(dtype) == 0;
  if (!is_even) {
    fail<ShapeError>(
        "input has strides {} and storage offset {}; expected every pair to start at an even "
        "position",
        self.strides(), self.storage_offset());
  }
  Tensor view = make_view(self, sizes, strides, self.storage_offset() / 2);
  TensorImpl::of(view).dtype = dtype;
  return view;
}

Tensor view_dtype_primitive(const Tensor& self, ScalarType dtype) {
  if (has_lazy_flag(self) && dtype != self.dtype()) {
    fail("input is a lazy view whose memory holds other values; call {} first",
         self.is_conj() ? "resolve_conj" : "resolve_neg");
  }
  if (self.device().has_index()) check_device_holds(backend_of(self), dtype);
  const std::int64_t size = element_size(dtype);
  bool fits = size == self.element_size() || (self.dim() > 0 && self.stride(-1) == 1);
  const auto recount = [&](std::int64_t elements) {
    const std::int64_t bytes = scale_stride(elements, self.element_size());
    fits &= bytes % size == 0;
    return bytes / size;
  };
  DimVector sizes = self.sizes();
  DimVector strides = self.strides();
  if (fits && size != self.element_size()) {
    sizes.back() = recount(sizes.back());
    for (std::size_t dim = 0; dim + 1 < strides.size(); ++dim) strides[dim] = recount(strides[dim]);
  }
  const std::int64_t offset = recount(self.storage_offset());
  // Borrowed memory need not be aligned for more than its own dtype.
  const std::int64_t alignment = self.is_cpu() ? element_size(to_real(dtype)) : size;
  if (!fits || address_number(self) % alignment != 0) {
    fail<ShapeError>(
        "input is {} of shape {} with strides {} at offset {}; expected a last dimension of stride "
        "1 whose runs are whole, aligned elements of {}",
        self.dtype(), self.sizes(), self.strides(), self.storage_offset(), dtype);
  }
  checked_numel(sizes);
  Tensor view = restride(self, sizes, strides, offset);
  TensorImpl::of(view).dtype = dtype;
  return view;
}

}  // namespace rushlight::ops
