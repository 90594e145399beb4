// What a tensor tells about itself without reading its elements.

#include <nanobind/stl/optional.h>

#include <cstdint>
#include <functional>

#include "module.h"
#include "numbers.h"
#include "rushlight/binding.h"
#include "rushlight/traced_reads.h"
#include "size.h"
#include "tensor_object.h"
#include "types.h"

namespace rushlight::python {
namespace {

using namespace nb::literals;

/// The getter, for what a compiled function may ask of a tensor that it gives to no operator.
template <class Getter>
auto noting_form(Getter getter) {
  return [getter](const Tensor& self) {
    detail::note_form_read(self);
    return std::invoke(getter, self);
  };
}

std::int64_t storage_offset(const Tensor& self) {
  detail::note_offset_read(self);
  return self.storage_offset();
}

std::int64_t require_dimension(nb::handle dim) {
  if (const std::optional<std::int64_t> value = as_integer(dim)) return *value;
  throw TypeError(detail::ErrorContext::label("dim must be an int; got " + name_of_type(dim)));
}

nb::object size(const Tensor& self, nb::handle dim) {
  detail::note_form_read(self);
  const detail::ErrorContext context("size");
  return dim.is_none() ? size_object(self.sizes()) : nb::int_(self.size(require_dimension(dim)));
}

nb::object stride(const Tensor& self, nb::handle dim) {
  detail::note_form_read(self);
  const detail::ErrorContext context("stride");
  return dim.is_none() ? tuple_of(self.strides()) : nb::int_(self.stride(require_dimension(dim)));
}

std::int64_t length(const Tensor& self) {
  detail::note_form_read(self);
  if (self.dim() == 0) throw TypeError("a 0-d tensor has no length and cannot be iterated over");
  return self.size(0);
}

nb::object iterate(nb::handle_t<Tensor> self) {
  const nb::object positions = nb::handle(&PyRange_Type)(length(unwrap(self)));
  return nb::handle(&PyMap_Type)(self.attr("__getitem__"), positions);
}

bool is_contiguous(const Tensor& self, nb::handle memory_format) {
  detail::note_form_read(self);
  const std::optional<MemoryFormat> format = optional_memory_format(memory_format);
  return format ? self.is_contiguous(*format) : self.is_contiguous();
}

nb::object base(const Tensor& self) { return self.is_view() ? wrap(self._base()) : nb::none(); }

void bind_shape() {
  def_property("shape", noting_form([](const Tensor& self) { return size_object(self.sizes()); }),
               "The size of each dimension.");
  def_property("ndim", noting_form(&Tensor::dim), "The number of dimensions.");
  def_method("size", size, "dim"_a = nb::none(), "The shape, or the size of one dimension.");
  def_method("stride", stride, "dim"_a = nb::none(),
             "The step, in elements, along each dimension or along one.");
  for (const char* name : {"dim", "ndimension"}) {
    def_method(name, noting_form(&Tensor::dim), "The number of dimensions.");
  }
  for (const char* name : {"numel", "nelement"}) {
    def_method(name, noting_form(&Tensor::numel), "The number of elements.");
  }
  def_method("__len__", length);
  def_method("__iter__", iterate);
}

void bind_dtype() {
  def_property("dtype", noting_form([](const Tensor& self) { return dtype_object(self.dtype()); }),
               "The type of the elements.");
  def_property("itemsize", noting_form(&Tensor::element_size), "The bytes in one element.");
  def_property("nbytes", noting_form(&Tensor::nbytes), "The bytes in all elements.");
  def_method("element_size", noting_form(&Tensor::element_size), "The bytes in one element.");
  def_method("is_complex", noting_form(&Tensor::is_complex), "Whether the dtype is complex.");
  def_method("is_floating_point", noting_form(&Tensor::is_floating_point),
             "Whether the dtype is a real floating-point type.");
  def_method("is_signed", noting_form([](const Tensor& self) { return is_signed(self.dtype()); }),
             "Whether the dtype holds negative numbers.");
}

void bind_device() {
  def_property("device",
               noting_form([](const Tensor& self) { return device_object(self.device()); }),
               "Where the tensor lives.");
  def_property("is_cpu", noting_form(&Tensor::is_cpu), "Whether the tensor is on the CPU.");
  def_property("is_cuda", noting_form(&Tensor::is_cuda), "Whether the tensor is on a CUDA device.");
  def_property("is_vulkan", noting_form(&Tensor::is_vulkan),
               "Whether the tensor is on a Vulkan device.");
  def_property("is_meta", noting_form(&Tensor::is_meta),
               "Whether the tensor has a shape but no data.");
  def_method("get_device", noting_form([](const Tensor& self) { return self.device().index(); }),
             "The index of the tensor's GPU, or -1.");
}

void bind_storage() {
  def_property(
      "layout", [](const Tensor& self) { return layout_object(self.layout()); },
      "How the elements are stored.");
  def_method("storage_offset", storage_offset,
             "Where the first element lies in the storage, in elements.");
  for (const char* name : {"data_ptr", "const_data_ptr"}) {
    def_method(
        name, [](const Tensor& self) { return reinterpret_cast<std::uintptr_t>(self.data_ptr()); },
        "The address of the first element, on the tensor's device.");
  }
  def_method("is_contiguous", is_contiguous, "memory_format"_a = nb::none(),
             "Whether the elements lie without gaps in row-major order, or in `memory_format`.");
  def_method("is_conj", noting_form(&Tensor::is_conj),
             "Whether the elements are the conjugates of what is in memory.");
  def_method("is_neg", noting_form(&Tensor::is_neg),
             "Whether the elements are the negatives of what is in memory.");
  def_method("_is_view", &Tensor::is_view, "Whether the tensor is a view of another.");
  def_property("_base", base, "The tensor that this is a view of, or None.");
  def_property("_version", &Tensor::_version, "The number of in-place writes to the storage.");
}

void bind_sparsity() {
  def_property("is_sparse", &Tensor::is_sparse, "Whether the layout is `sparse_coo`.");
  def_property("is_sparse_csr", &Tensor::is_sparse_csr, "Whether the layout is `sparse_csr`.");
  def_method("_nnz", &Tensor::_nnz,
             "The number of entries that a sparse tensor stores, in each matrix of a batch.");
  def_method("sparse_dim", &Tensor::sparse_dim, "The number of dimensions that indices stand for.");
  def_method("dense_dim", &Tensor::dense_dim,
             "The number of trailing dimensions that are stored in full.");
  def_method("is_coalesced", &Tensor::is_coalesced,
             "Whether a COO tensor is known to have sorted indices without repeats.");
}

}  // namespace

void bind_tensor_attributes() {
  bind_shape();
  bind_dtype();
  bind_device();
  bind_storage();
  bind_sparsity();
}

}  // namespace rushlight::python
