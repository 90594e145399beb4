#include <algorithm>

#include "core/fail.h"
#include "core/overlap.h"
#include "core/trace_hook.h"
#include "generated/copies_parts.h"
#include "ops/memory_format.h"
#include "ops/output.h"
#include "ops/transfer.h"
#include "rushlight/binding.h"
#include "rushlight/streams.h"

namespace rushlight {
namespace ops {

void copy_inplace_primitive(const Tensor& self, const Tensor& other, bool non_blocking) {
  const Named destination{"input", self};
  check_broadcasts_to({"other", other}, self.sizes());
  if (self.is_same(other)) return;
  check_writable(destination);
  const bool may_clobber = check_overlap(destination, {"other", other, true});
  if (may_clobber) {
    transfer(self, other.clone());
  } else {
    transfer(self, other, non_blocking);
  }
  count_write(self);
}

void copy_number_inplace_composite(const Tensor& self, const Scalar& other, bool /*non_blocking*/) {
  self.fill_(other);
}

Tensor fill_composite(const Tensor& self, const Operand& value) {
  return allocate(clone_meta(self, std::nullopt)).fill_(value);
}

void fill_inplace_primitive(const Tensor& self, const Operand& value) {
  if (value.is_tensor()) {
    check_rank({"value", value.tensor()}, 0);
  } else {
    check_fill_value(value.scalar(), self.dtype());
  }
  // Elements that share a place all get the same value, so only the memory has to be writable.
  check_not_read_only({"input", self});
  if (!value.is_tensor()) {
    fill_elements(self, value.scalar());
  } else if (overlap(self, value.tensor()) == Overlap::None) {
    transfer(self, value.tensor());
  } else {
    transfer(self, value.tensor().clone());
  }
  count_write(self);
}

void zero_inplace_composite(const Tensor& self) { self.fill_(0); }

void resize_inplace_composite(const Tensor& self, IntArrayRef size,
                              std::optional<MemoryFormat> memory_format) {
  if (self.sizes() == size && (!memory_format || self.is_contiguous(*memory_format))) return;
  if (self.requires_grad()) fail("input requires grad; cannot resize variables that require grad");
  resize_tensor(self, size, strides_in(memory_format.value_or(MemoryFormat::Contiguous), size));
  count_write(self);
}

TensorSpec clone_meta(const Tensor& self, std::optional<MemoryFormat> memory_format) {
  return {self.sizes(), strides_of_copy(self, memory_format), self.dtype(), self.device()};
}
void clone_kernel(const Tensor& out, const Tensor& self, std::optional<MemoryFormat>) {
  copy_elements(out, self);
}

Tensor contiguous_primitive(const Tensor& self, std::optional<MemoryFormat> memory_format) {
  const MemoryFormat format = memory_format.value_or(MemoryFormat::Contiguous);
  if (self.is_contiguous(format)) return self;
  Tensor copy =
      allocate_tensor(self.sizes(), strides_in(format, self.sizes()), self.dtype(), self.device());
  copy_elements(copy, self);
  return copy;
}

Tensor to_primitive(const Tensor& self, std::optional<Device> device,
                    std::optional<ScalarType> dtype, bool non_blocking, bool copy,
                    std::optional<MemoryFormat> memory_format) {
  const Device new_device = device ? resolve(*device) : self.device();
  const ScalarType new_dtype = dtype.value_or(self.dtype());
  const bool has_format = !memory_format || memory_format == MemoryFormat::Preserve ||
                          memory_format == self.suggest_memory_format();
  if (!copy && has_format && new_device == self.device() && new_dtype == self.dtype()) return self;
  const DimVector strides = strides_of_copy(self, memory_format);
  const bool is_download = new_device.is_cpu() && (self.is_cuda() || self.is_vulkan());
  Tensor result = non_blocking && is_download && may_leave_queued()
                      ? empty_pinned(self.sizes(), strides, new_dtype)
                      : allocate_tensor(self.sizes(), strides, new_dtype, new_device);
  transfer(result, self, non_blocking);
  return result;
}

Tensor to_dtype_composite(const Tensor& self, ScalarType dtype, bool non_blocking, bool copy,
                          std::optional<MemoryFormat> memory_format) {
  return self.to(std::nullopt, dtype, non_blocking, copy, memory_format);
}

Tensor to_other_composite(const Tensor& self, const Tensor& other, bool non_blocking, bool copy,
                          std::optional<MemoryFormat> memory_format) {
  return self.to(other.device(), other.dtype(), non_blocking, copy, memory_format);
}

Tensor cpu_composite(const Tensor& self, std::optional<MemoryFormat> memory_format) {
  return self.to(kCPU, std::nullopt, /*non_blocking=*/false, /*copy=*/false, memory_format);
}

Tensor resolve_conj_composite(const Tensor& self) { return self.is_conj() ? self.clone() : self; }

Tensor resolve_neg_composite(const Tensor& self) { return self.is_neg() ? self.clone() : self; }

}  // namespace ops

Tensor& Tensor::operator=(const Operand& values) && {
  if (values.is_tensor()) {
    copy_(values.tensor());
  } else {
    fill_(values.scalar());
  }
  return *this;
}

Tensor Tensor::plain_host_copy(ScalarType dtype) const {
  const detail::ErrorContext context("to_vector");
  expose_to_host(*this, Exposure::Values);
  Tensor host = allocate_tensor(sizes(), dtype, kCPU);
  const Untraced untraced;
  ops::transfer(host, *this);
  if (dtype == kBool) {
    // Foreign memory may hold any byte in a bool.
    std::byte* const bytes = elements_of(host).data;
    for (std::int64_t i = 0; i < host.numel(); ++i) bytes[i] = std::min(bytes[i], std::byte{1});
  }
  return host;
}

Scalar Tensor::item() const {
  const detail::ErrorContext context("item");
  if (numel() != 1)
    fail<ShapeError>("the tensor has shape {}; expected exactly one element", sizes());
  ops::check_has_data({"the tensor", *this});
  if (layout() != kStrided) return to_dense().item();
  if (!is_cpu() || has_lazy_flag(*this)) return plain_host_copy(dtype()).item();
  expose_to_host(*this, Exposure::Values);
  return Scalar::load(elements_of(*this).data, dtype());
}

}  // namespace rushlight
