#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "core/small_vector.h"
#include "core/storage.h"
#include "rushlight/tensor.h"

namespace rushlight {

namespace autograd {
struct TensorState;
}
struct SparseParts;

/// What a `Tensor` handle points to.
class TensorImpl : public detail::TensorFields {
 public:
  /// The caller vouches that the sizes are checked and that the tensor lies inside its storage.
  static Tensor make(StorageRef storage, Device device, ScalarType dtype, IntArrayRef sizes,
                     IntArrayRef strides, std::int64_t offset);
  /// Its dtype, device and storage are those of the values; core/sparse_parts.h has the rest.
  static Tensor make_sparse(Layout layout, IntArrayRef sizes,
                            std::shared_ptr<const SparseParts> parts);

  /// Throws if the tensor is undefined.
  static TensorImpl& of(const Tensor& tensor) {
    if (tensor.fields_ == nullptr) detail::throw_undefined_tensor();
    return *static_cast<TensorImpl*>(tensor.fields_);
  }

  TensorImpl(const TensorImpl&) = delete;
  TensorImpl& operator=(const TensorImpl&) = delete;

  const StorageRef& storage() const { return storage_; }
  /// The first element; null if there is none. Throws for a sparse tensor.
  std::byte* data() const {
    if (layout != kStrided) detail::throw_wrong_layout(layout, kStrided);
    std::byte* start = storage_->data();
    return start == nullptr || numel == 0 ? nullptr : start + storage_offset * element_size(dtype);
  }

  /// Null for a strided tensor.
  const std::shared_ptr<const SparseParts>& sparse_parts() const { return sparse_parts_; }

  /// The arguments must not be this tensor's own.
  void set_geometry(IntArrayRef new_sizes, IntArrayRef new_strides);

  const Tensor& base() const { return base_; }
  /// Records this tensor as a view of `source`, or of what `source` is a view of.
  void set_base(const Tensor& source);
  void forget_base() {
    follows_base = false;
    base_ = Tensor();
  }
  /// Makes this another handle to the elements of `source`, which is not this tensor.
  void take_elements_of(const Tensor& source);

  /// Whether it needs a gradient as a part of its base, which may have come to need one only later.
  bool inherits_grad() const { return follows_base && of(base_).requires_grad; }

  void retain() noexcept;
  void release() noexcept;
  std::int64_t use_count() const;

  /// See rushlight/binding.h.
  void* wrapper() const { return wrapper_; }
  void attach_wrapper(void* wrapper);
  void detach_wrapper();

  /// Whether it has an edge in the graph, in `autograd_state`.
  bool requires_grad = false;
  /// Whether it is a view that was made, like each between it and its base, with grad mode on.
  bool follows_base = false;
  /// Whether writes through it raise the storage's version.
  bool counts_writes = true;
  std::shared_ptr<autograd::TensorState> autograd_state;

 private:
  /// The count of handles and the wrapper's presence share a word, so they change in one order.
  static constexpr std::uint64_t kHasWrapper = 1;
  static constexpr std::uint64_t kOneHandle = 2;

  explicit TensorImpl(StorageRef storage) : storage_(std::move(storage)) {}
  ~TensorImpl() = default;

  std::atomic<std::uint64_t> owners_ = kOneHandle;
  void* wrapper_ = nullptr;
  StorageRef storage_;
  Tensor base_;
  std::shared_ptr<const SparseParts> sparse_parts_;
  /// The sizes, then the strides.
  SmallVector<std::int64_t, 2 * kInlineRank> geometry_;
};

}  // namespace rushlight
