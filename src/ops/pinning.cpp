// The functions of rushlight/streams.h that concern tensors.

#include "core/backend.h"
#include "core/fail.h"
#include "core/pinned_memory.h"
#include "core/shapes.h"
#include "core/sparse_parts.h"
#include "core/stream_uses.h"
#include "core/tensor_impl.h"
#include "core/trace_hook.h"
#include "ops/memory_format.h"
#include "ops/sparse/structure.h"
#include "rushlight/binding.h"
#include "rushlight/streams.h"

namespace rushlight {
namespace {

Tensor pin_sparse(const Tensor& tensor) {
  if (tensor.requires_grad() && thread_modes.grad_enabled)
    fail<NotImplementedError>("the sparse tensor requires grad; expected its detach()");
  const SparseParts& parts = parts_of(tensor);
  const auto pinned = [](const Tensor& part) { return part.defined() ? pin_memory(part) : part; };
  return ops::assemble(
      tensor.layout(), tensor.sizes(),
      {pinned(parts.starts), pinned(parts.indices), pinned(parts.values), ops::is_in_order(parts)});
}

}  // namespace

void record_stream(const Tensor& tensor, const Stream& stream) {
  const detail::ErrorContext context("record_stream");
  if (tensor.device() != stream.device()) {
    fail<DeviceError>("the tensor is on {} and the stream on {}; expected one device",
                      tensor.device(), stream.device());
  }
  obstruct_trace("calls record_stream");
  if (tensor.layout() != kStrided) {
    const SparseParts& parts = parts_of(tensor);
    for (const Tensor* part : {&parts.starts, &parts.indices, &parts.values}) {
      if (part->defined()) record_stream(*part, stream);
    }
    return;
  }
  const Storage& storage = *TensorImpl::of(tensor).storage();
  // Borrowed memory is given back only after a wait for the whole device.
  if (storage.block() == nullptr || tensor.is_cpu()) return;
  const auto id = static_cast<StreamId>(stream.id());
  if (id != stream_of(*storage.block()))
    StreamUses::of(*storage.block()).add(*storage.backend()->streams(), id, nullptr);
}

Tensor empty_pinned(IntArrayRef sizes, IntArrayRef strides, ScalarType dtype) {
  const detail::ErrorContext context("empty_pinned");
  obstruct_trace("pins memory");
  const std::int64_t bytes = checked_storage_bytes(sizes, strides, 0, dtype);
  return TensorImpl::make(PinnedBlock::allocate(bytes), kCPU, dtype, sizes, strides, 0);
}

Tensor empty_pinned(IntArrayRef sizes, ScalarType dtype) {
  const detail::ErrorContext context("empty_pinned");
  checked_numel(sizes);
  return empty_pinned(sizes, contiguous_strides(sizes), dtype);
}

Tensor pin_memory(const Tensor& tensor) {
  const detail::ErrorContext context("pin_memory");
  if (!tensor.is_cpu())
    fail<DeviceError>("the tensor is on {}; only CPU tensors can be pinned", tensor.device());
  if (is_pinned(tensor)) return tensor;
  if (tensor.layout() != kStrided) return pin_sparse(tensor);
  return empty_pinned(tensor.sizes(), ops::strides_of_copy(tensor, std::nullopt), tensor.dtype())
      .copy_(tensor);
}

bool is_pinned(const Tensor& tensor) {
  const Tensor& dense = tensor.layout() == kStrided ? tensor : parts_of(tensor).values;
  return PinnedBlock::of(*TensorImpl::of(dense).storage()) != nullptr;
}

}  // namespace rushlight
