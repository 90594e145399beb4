#pragma once

#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "rushlight/array_ref.h"
#include "rushlight/device.h"
#include "rushlight/dtype.h"
#include "rushlight/error.h"
#include "rushlight/export.h"
#include "rushlight/optional_ref.h"
#include "rushlight/scalar.h"
#include "rushlight/tensor_options.h"

namespace rushlight {

class Generator;
class Tensor;

using TensorList = ArrayRef<Tensor>;

namespace autograd {
class Hook;
class Node;
}  // namespace autograd

namespace indexing {
class TensorIndex;
}  // namespace indexing

/// The most dimensions that a tensor can have.
inline constexpr int kMaxRank = 64;

namespace detail {

/// The part of a tensor that its inline accessors read. The rest is private to the library.
struct TensorFields {
  const std::int64_t* sizes = nullptr;
  const std::int64_t* strides = nullptr;
  std::int64_t numel = 0;
  std::int64_t storage_offset = 0;
  Device device = kCPU;
  std::uint8_t rank = 0;
  ScalarType dtype = kFloat;
  Layout layout = kStrided;
  bool contiguous = true;
  bool conj = false;
  bool neg = false;
};

RUSHLIGHT_API void retain(TensorFields* fields) noexcept;
RUSHLIGHT_API void release(TensorFields* fields) noexcept;
[[noreturn]] RUSHLIGHT_API void throw_undefined_tensor();
[[noreturn]] RUSHLIGHT_API void throw_bad_dimension(std::int64_t dim, std::int64_t rank);
[[noreturn]] RUSHLIGHT_API void throw_wrong_layout(Layout given, Layout expected);

}  // namespace detail

/// A parameter that takes a tensor or a number. It borrows the tensor, so do not keep one.
class Operand {
 public:
  constexpr Operand(const Tensor& tensor) : tensor_(&tensor) {}

  template <std::convertible_to<Scalar> T>
  constexpr Operand(const T& number) : scalar_(number) {}

  bool is_tensor() const { return tensor_ != nullptr; }
  const Tensor& tensor() const { return *tensor_; }
  const Scalar& scalar() const { return scalar_; }

 private:
  const Tensor* tensor_ = nullptr;
  Scalar scalar_;
};

/// A strided view of numbers on one device, or a sparse array of them. This is a counted handle:
/// copies refer to the same tensor, and `const` protects the handle, not the elements.
class RUSHLIGHT_API Tensor {
 public:
  /// An undefined tensor. Anything but `defined()` and assignment throws.
  Tensor() noexcept : fields_(nullptr) {}
  Tensor(const Tensor& other) noexcept : fields_(other.fields_) {
    if (fields_ != nullptr) detail::retain(fields_);
  }
  Tensor(Tensor&& other) noexcept : fields_(std::exchange(other.fields_, nullptr)) {}
  ~Tensor() {
    if (fields_ != nullptr) detail::release(fields_);
  }

  /// Makes this handle refer to another tensor.
  Tensor& operator=(Tensor other) & noexcept {
    std::swap(fields_, other.fields_);
    return *this;
  }
  /// Assigning to a temporary, as in `x[0] = y`, writes its elements.
  Tensor& operator=(const Operand& values) &&;

  bool defined() const { return fields_ != nullptr; }
  bool is_same(const Tensor& other) const { return fields_ == other.fields_; }

  std::int64_t dim() const { return fields().rank; }
  std::int64_t numel() const { return fields().numel; }
  IntArrayRef sizes() const { return {fields().sizes, fields().rank}; }
  /// In elements; never negative. A sparse tensor has no strides, offset or address, and throws.
  IntArrayRef strides() const { return {strided_fields().strides, fields().rank}; }
  /// A negative dimension counts from the end.
  std::int64_t size(std::int64_t dim) const { return fields().sizes[position_of(dim)]; }
  std::int64_t stride(std::int64_t dim) const { return strided_fields().strides[position_of(dim)]; }
  std::int64_t storage_offset() const { return strided_fields().storage_offset; }
  bool is_contiguous() const { return fields().contiguous; }
  bool is_contiguous(MemoryFormat format) const;
  /// The format that the order of its strides resembles.
  MemoryFormat suggest_memory_format() const;

  ScalarType dtype() const { return fields().dtype; }
  ScalarType scalar_type() const { return dtype(); }
  std::int64_t element_size() const { return rushlight::element_size(dtype()); }
  /// Throws if they are 2^63 or more, as those of an expanded tensor can be.
  std::int64_t nbytes() const;
  bool is_complex() const { return rushlight::is_complex(dtype()); }
  bool is_floating_point() const { return rushlight::is_floating_point(dtype()); }

  Device device() const { return fields().device; }
  bool is_cpu() const { return device().is_cpu(); }
  bool is_cuda() const { return device().is_cuda(); }
  bool is_vulkan() const { return device().is_vulkan(); }
  bool is_meta() const { return device().is_meta(); }

  Layout layout() const { return fields().layout; }
  TensorOptions options() const { return TensorOptions(dtype()).device(device()).layout(layout()); }

  /// Whether the layout is `kSparse`, which is only one of the sparse layouts.
  bool is_sparse() const { return layout() == kSparse; }
  bool is_sparse_csr() const { return layout() == kSparseCsr; }
  /// The number of entries that a sparse tensor stores, in each matrix if it has a batch of them.
  std::int64_t _nnz() const;
  /// The dimensions that indices stand for, and the trailing ones that each entry stores in full.
  std::int64_t sparse_dim() const;
  std::int64_t dense_dim() const;
  /// Whether a `kSparse` tensor is known to have sorted indices without repeats.
  bool is_coalesced() const;

  /// Whether the elements are the conjugates, or the negatives, of what is in memory.
  bool is_conj() const { return fields().conj; }
  bool is_neg() const { return fields().neg; }

  bool is_view() const { return _base().defined(); }
  /// The tensor that this is a view of, or an undefined one.
  const Tensor& _base() const;
  /// Counts the in-place writes to this tensor and to those that share its storage.
  std::int64_t _version() const;

  /// The address of the first element, on the tensor's device.
  void* data_ptr() const;
  /// The same, after checking that the elements are stored as plain values of type `T`.
  template <class T>
  T* data_ptr() const {
    return static_cast<T*>(checked_data_ptr(dtype_of<T>));
  }

  /// The only element. Waits for the device.
  Scalar item() const;
  template <class T>
  T item() const {
    return item().to<T>();
  }

  /// All elements in row-major order, converted to `T`. Waits for the device.
  template <class T>
  std::vector<T> to_vector() const {
    const Tensor host = plain_host_copy(dtype_of<T>);
    const T* first = host.data_ptr<T>();
    return std::vector<T>(first, first + host.numel());
  }

  // Gradients; autograd.h has the rest.

  bool requires_grad() const;
  /// Makes this a leaf, whose gradient `backward` collects, or stops that.
  const Tensor& requires_grad_(bool requires_grad = true) const;
  const Tensor& set_requires_grad(bool requires_grad) const {
    return requires_grad_(requires_grad);
  }
  /// Whether it is not the result of a recorded operation.
  bool is_leaf() const;
  /// That operation, which the tensor keeps alive; null for a leaf.
  const autograd::Node* grad_fn() const;
  /// What `backward` has collected; undefined at first.
  Tensor grad() const;
  void set_grad(const Tensor& gradient) const;
  /// See `autograd::backward`.
  void backward(const Tensor& gradient = {}, std::optional<bool> retain_graph = std::nullopt,
                bool create_graph = false, const std::vector<Tensor>& inputs = {}) const;
  /// Makes `backward` collect the gradient although this is not a leaf.
  void retain_grad() const;
  bool retains_grad() const;
  /// Returns the number that `remove_hook` takes.
  unsigned register_hook(const autograd::Hook& hook) const;
  void remove_hook(unsigned number) const;
  /// Cuts the tensor off from the graph.
  const Tensor& detach_() const;
  /// Like `detach`, but autograd does not even notice writes through it.
  Tensor data() const;
  /// Makes the tensor refer to the elements of another, unnoticed by autograd.
  void set_data(const Tensor& data) const;

// The library's lowest layers are compiled without the operators: they must not call any, and then
// need no rebuilding when one is added.
#ifndef RUSHLIGHT_BENEATH_OPERATORS
  /// The same as `select(0, index)`.
  Tensor operator[](std::int64_t index) const { return select(0, index); }

  // Python's `x[...]` and `x[...] = value`; see indexing.h.
  Tensor index(ArrayRef<indexing::TensorIndex> indices) const;
  Tensor index(std::initializer_list<indexing::TensorIndex> indices) const;
  const Tensor& index_put_(ArrayRef<indexing::TensorIndex> indices, const Operand& values) const;
  const Tensor& index_put_(std::initializer_list<indexing::TensorIndex> indices,
                           const Tensor& values) const;
  const Tensor& index_put_(std::initializer_list<indexing::TensorIndex> indices,
                           const Scalar& value) const;

  // Without it, `view({})` would name a dtype.
  Tensor view(std::initializer_list<std::int64_t> size) const { return view(IntArrayRef(size)); }

  // A template, so that `to("cuda")` is not ambiguous.
  template <std::same_as<TensorOptions> Options>
  Tensor to(const Options& options, bool non_blocking = false, bool copy = false) const {
    if (options.layout_opt().value_or(layout()) != layout()) {
      detail::throw_wrong_layout(layout(), options.layout());
    }
    return to(options.device_opt(), options.dtype_opt(), non_blocking, copy);
  }

  // Without these, `var(1)` would mean `var(true)`.
  Tensor var(int dim) const { return var(IntArrayRef{dim}); }
  Tensor std(int dim) const { return std(IntArrayRef{dim}); }

#include "rushlight/generated/methods.inc"
#endif

 private:
  friend class TensorImpl;

  const detail::TensorFields& fields() const {
    if (fields_ == nullptr) detail::throw_undefined_tensor();
    return *fields_;
  }

  const detail::TensorFields& strided_fields() const {
    if (layout() != kStrided) detail::throw_wrong_layout(layout(), kStrided);
    return *fields_;
  }

  std::int64_t position_of(std::int64_t index) const {
    const std::int64_t rank = dim();
    if (index < -rank || index >= rank) detail::throw_bad_dimension(index, rank);
    return index < 0 ? index + rank : index;
  }

  void* checked_data_ptr(ScalarType expected) const;
  Tensor plain_host_copy(ScalarType dtype) const;

  detail::TensorFields* fields_;
};

/// The text that PyTorch prints for the same tensor.
RUSHLIGHT_API std::string to_string(const Tensor& tensor);
RUSHLIGHT_API std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

}  // namespace rushlight
