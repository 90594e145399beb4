#include "core/tensor_impl.h"

#include "core/fail.h"
#include "core/modes.h"
#include "core/spare_blocks.h"
#include "core/sparse_parts.h"
#include "core/trace_hook.h"
#include "rushlight/binding.h"

namespace rushlight {
namespace {

detail::WrapperHooks wrapper_hooks;

/// No memory is this large.
constexpr std::int64_t kFarStride = std::int64_t{1} << 48;

/// Nothing steps along a dimension of size 1, so its stride may be any number. Kernels still scale
/// strides to bytes and to tiles, which must not overflow.
[[gnu::cold]] void shorten_idle_strides(IntArrayRef sizes, std::int64_t* strides) {
  for (std::size_t dim = 0; dim < sizes.size(); ++dim) {
    if (sizes[dim] == 1 && strides[dim] >= kFarStride) strides[dim] = 1;
  }
}

}  // namespace

Tensor TensorImpl::make(StorageRef storage, Device device, ScalarType dtype, IntArrayRef sizes,
                        IntArrayRef strides, std::int64_t offset) {
  Tensor tensor;
  auto* impl = new (SpareBlocks<sizeof(TensorImpl)>::take()) TensorImpl(std::move(storage));
  tensor.fields_ = impl;
  impl->device = device;
  impl->dtype = dtype;
  impl->storage_offset = offset;
  impl->set_geometry(sizes, strides);
  if (TraceHook* hook = trace_hook()) hook->made(*impl);
  return tensor;
}

Tensor TensorImpl::make_sparse(Layout layout, IntArrayRef sizes,
                               std::shared_ptr<const SparseParts> parts) {
  const TensorImpl& values = of(parts->values);
  Tensor tensor =
      make(values.storage_, values.device, values.dtype, sizes, DimVector(sizes.size(), 0), 0);
  TensorImpl& impl = of(tensor);
  impl.layout = layout;
  impl.contiguous = false;
  impl.sparse_parts_ = std::move(parts);
  return tensor;
}

void TensorImpl::set_geometry(IntArrayRef new_sizes, IntArrayRef new_strides) {
  const std::size_t count = new_sizes.size();
  std::int64_t* const geometry = geometry_.overwrite(2 * count);
  std::int64_t product = 1;
  std::int64_t stride_bits = 0;
  bool in_order = true;
  for (std::size_t dim = count; dim-- > 0;) {
    geometry[dim] = new_sizes[dim];
    geometry[count + dim] = new_strides[dim];
    in_order &= new_sizes[dim] == 1 || new_strides[dim] == product;
    product *= new_sizes[dim];
    stride_bits |= new_strides[dim];
  }
  if (stride_bits >= kFarStride && product > 0 && !device.is_meta()) [[unlikely]] {
    shorten_idle_strides({geometry, count}, geometry + count);
  }
  rank = static_cast<std::uint8_t>(count);
  sizes = geometry;
  strides = geometry + count;
  numel = product;
  contiguous = in_order || product == 0;
}

void TensorImpl::set_base(const Tensor& source) {
  const TensorImpl& from = of(source);
  const bool is_chained = from.base_.defined();
  follows_base = thread_modes.grad_enabled && (!is_chained || from.follows_base);
  base_ = is_chained ? from.base_ : source;
}

void TensorImpl::take_elements_of(const Tensor& source) {
  const TensorImpl& from = of(source);
  set_geometry(source.sizes(), {from.strides, from.rank});
  contiguous = from.contiguous;
  layout = from.layout;
  sparse_parts_ = from.sparse_parts_;
  storage_offset = from.storage_offset;
  device = from.device;
  dtype = from.dtype;
  conj = from.conj;
  neg = from.neg;
  storage_ = from.storage_;
  forget_base();
}

void TensorImpl::retain() noexcept {
  if (owners_.fetch_add(kOneHandle, std::memory_order_acquire) == (kOneHandle | kHasWrapper)) {
    wrapper_hooks.retain(wrapper_);
  }
}

void TensorImpl::release() noexcept {
  // A sole owner races with no one, and so skips the atomic write.
  std::uint64_t before = owners_.load(std::memory_order_acquire);
  if (before != kOneHandle) before = owners_.fetch_sub(kOneHandle, std::memory_order_acq_rel);

  if (before == kOneHandle) {
    if (TraceHook* hook = trace_hook()) hook->freed(*this);
    this->~TensorImpl();
    SpareBlocks<sizeof(TensorImpl)>::give(this);
  } else if (before == (2 * kOneHandle | kHasWrapper)) {
    wrapper_hooks.release(wrapper_);
  }
}

std::int64_t TensorImpl::use_count() const {
  return static_cast<std::int64_t>(owners_.load(std::memory_order_relaxed) / kOneHandle);
}

void TensorImpl::attach_wrapper(void* wrapper) {
  wrapper_ = wrapper;
  if (owners_.load(std::memory_order_acquire) == kOneHandle) {
    owners_.store(kOneHandle | kHasWrapper, std::memory_order_release);
  } else if (owners_.fetch_or(kHasWrapper, std::memory_order_acq_rel) > kOneHandle) {
    wrapper_hooks.retain(wrapper);
  }
}

void TensorImpl::detach_wrapper() {
  // The wrapper is dying, so its handle is the only one.
  owners_.store(kOneHandle, std::memory_order_relaxed);
  wrapper_ = nullptr;
}

const Tensor& Tensor::_base() const { return TensorImpl::of(*this).base(); }

std::int64_t Tensor::_version() const {
  const TensorImpl& impl = TensorImpl::of(*this);
  const std::int64_t of_indices = impl.sparse_parts() ? impl.sparse_parts()->index_version() : 0;
  return impl.storage()->version() + of_indices;
}

std::int64_t Tensor::nbytes() const {
  std::int64_t bytes = 0;
  if (__builtin_mul_overflow(strided_fields().numel, element_size(), &bytes)) {
    const detail::ErrorContext context("nbytes");
    fail<ShapeError>("{} of shape {} overflows; expected fewer than 2^63 bytes", dtype(), sizes());
  }
  return bytes;
}

void* Tensor::data_ptr() const {
  void* const first = TensorImpl::of(*this).data();
  expose_to_host(*this, Exposure::Address);
  return first;
}

void* Tensor::checked_data_ptr(ScalarType expected) const {
  const detail::ErrorContext context("data_ptr");
  if (dtype() != expected) fail<DTypeError>("the tensor is {}; expected {}", dtype(), expected);
  if (is_conj() || is_neg()) {
    fail("the tensor is a lazy view whose memory holds other values; call {} first",
         is_conj() ? "resolve_conj" : "resolve_neg");
  }
  return data_ptr();
}

namespace detail {

void retain(TensorFields* fields) noexcept { static_cast<TensorImpl*>(fields)->retain(); }
void release(TensorFields* fields) noexcept { static_cast<TensorImpl*>(fields)->release(); }

void throw_undefined_tensor() { fail("got an undefined tensor; expected one that was assigned"); }

void throw_bad_dimension(std::int64_t dim, std::int64_t rank) {
  if (rank == 0) fail<IndexError>("dimension {} is out of range; the tensor has none", dim);
  fail<IndexError>("dimension {} is out of range; expected {} to {}", dim, -rank, rank - 1);
}

void throw_wrong_layout(Layout given, Layout expected) {
  fail<NotImplementedError>("the tensor has layout {}; expected {}, as {} gives", given, expected,
                            expected == kStrided ? "to_dense()" : "to_sparse(layout=...)");
}

void set_wrapper_hooks(WrapperHooks hooks) { wrapper_hooks = hooks; }
void* wrapper_of(const Tensor& tensor) { return TensorImpl::of(tensor).wrapper(); }
void attach_wrapper(const Tensor& owned, void* wrapper) {
  TensorImpl::of(owned).attach_wrapper(wrapper);
}
void detach_wrapper(const Tensor& owned) { TensorImpl::of(owned).detach_wrapper(); }
std::int64_t use_count(const Tensor& tensor) { return TensorImpl::of(tensor).use_count(); }

void mark_read_only(const Tensor& tensor) { TensorImpl::of(tensor).storage()->mark_read_only(); }
bool is_read_only(const Tensor& tensor) { return TensorImpl::of(tensor).storage()->is_read_only(); }
void pin_address(const Tensor& tensor) { TensorImpl::of(tensor).storage()->pin_address(); }

}  // namespace detail
}  // namespace rushlight
