#include "core/tensors.h"

#include "core/backend.h"
#include "core/changing.h"
#include "core/dtypes.h"
#include "core/fail.h"
#include "core/iteration.h"
#include "core/shapes.h"
#include "core/tensor_impl.h"
#include "core/trace_hook.h"
#include "core/workload.h"

namespace rushlight {
namespace {

bool has_work(const Tensor& destination) {
  check_workload(destination);
  return destination.numel() > 0 && !destination.is_meta();
}

/// What to store so that a tensor with these flags shows `value`.
Scalar undo_flags(const Scalar& value, const Tensor& tensor) {
  std::complex<double> number = value.toComplexDouble();
  if (tensor.is_conj()) number = std::conj(number);
  return tensor.is_neg() ? -number : number;
}

}  // namespace

Tensor allocate_tensor(IntArrayRef sizes, ScalarType dtype, Device device) {
  return allocate_tensor(sizes, contiguous_strides(sizes), dtype, device);
}

Tensor allocate_tensor(IntArrayRef sizes, IntArrayRef strides, ScalarType dtype, Device device) {
  device = resolve(device);
  const std::int64_t bytes = checked_storage_bytes(sizes, strides, 0, dtype);
  if (device.has_index()) check_device_holds(backend_for(device), dtype);
  return TensorImpl::make(Storage::allocate(device, bytes), device, dtype, sizes, strides, 0);
}

Tensor allocate_twin(const Tensor& dense) {
  return TensorImpl::make(Storage::allocate(dense.device(), dense.nbytes()), dense.device(),
                          dense.dtype(), dense.sizes(), dense.strides(), 0);
}

Tensor restride(const Tensor& source, IntArrayRef sizes, IntArrayRef strides, std::int64_t offset) {
  note_use(source);
  const TensorImpl& from = TensorImpl::of(source);
  Tensor view = TensorImpl::make(from.storage(), from.device, from.dtype, sizes, strides, offset);
  TensorImpl::of(view).conj = from.conj;
  TensorImpl::of(view).neg = from.neg;
  TensorImpl::of(view).counts_writes = from.counts_writes;
  return view;
}

Tensor alias(const Tensor& source) {
  if (const auto& parts = TensorImpl::of(source).sparse_parts()) {
    return TensorImpl::make_sparse(source.layout(), source.sizes(), parts);
  }
  return restride(source, source.sizes(), source.strides(), source.storage_offset());
}

void resize_tensor(const Tensor& tensor, IntArrayRef sizes, IntArrayRef strides) {
  TensorImpl& impl = TensorImpl::of(tensor);
  const std::int64_t bytes = checked_storage_bytes(sizes, strides, impl.storage_offset, impl.dtype);
  const bool moves_others = bytes > impl.storage()->bytes() && impl.storage()->use_count() > 1;
  const Changing changing(tensor, moves_others ? detail::Change::Storage : detail::Change::Form);
  impl.storage()->grow(bytes);
  // Copied, since they may be the tensor's own.
  impl.set_geometry(DimVector(sizes), DimVector(strides));
}

void check_device_holds(const Backend& backend, ScalarType dtype) {
  if (!backend.holds(dtype)) {
    fail<NotImplementedError>("{} ({}) has no float64, so it cannot hold {}; use {}",
                              backend.device(), backend.properties().name, dtype,
                              is_complex(dtype) ? kComplexFloat : kFloat);
  }
}

Backend& backend_of(const Tensor& tensor) {
  if (TraceHook* hook = trace_hook()) hook->worked();
  return *TensorImpl::of(tensor).storage()->backend();
}

void run_map(const Tensor& out, MapFunction function, const MapPlan& plan) {
  Backend& backend = *TensorImpl::of(out).storage()->backend();
  if (TraceHook* hook = trace_hook()) [[unlikely]] {
    hook->mapped(out.device(), function, plan);
    const Untraced untraced;
    return backend.map(function, plan);
  }
  backend.map(function, plan);
}

void run_reduction(const Tensor& out, Reduction reduction, const ReducePlan& plan) {
  Backend& backend = *TensorImpl::of(out).storage()->backend();
  if (TraceHook* hook = trace_hook()) [[unlikely]] {
    hook->reduced(out.device(), reduction, plan);
    const Untraced untraced;
    return backend.reduce(reduction, plan);
  }
  backend.reduce(reduction, plan);
}

std::uintptr_t address_number(const Tensor& tensor) {
  return reinterpret_cast<std::uintptr_t>(TensorImpl::of(tensor).data());
}

Elements elements_of(const Tensor& tensor) {
  const TensorImpl& impl = TensorImpl::of(tensor);
  return {impl.data(), impl.dtype, impl.conj, impl.neg};
}

void copy_elements(const Tensor& destination, const Tensor& source) {
  if (!has_work(destination)) return;
  if (has_lazy_flag(destination) && source.dtype() != destination.dtype()) {
    const Tensor converted = allocate_tensor(source.sizes(), destination.dtype(), source.device());
    copy_elements(converted, source);
    copy_elements(destination, converted);
    return;
  }
  MapPlanner planner(destination, compute_dtype(source.dtype()), 1);
  planner.add(source);
  MapPlan& plan = planner.finish();
  // Kernels write plain memory, so the destination's flags are applied to what they read.
  plan.operands[1].conj ^= std::exchange(plan.operands[0].conj, false);
  plan.operands[1].neg ^= std::exchange(plan.operands[0].neg, false);
  run_map(destination, kCopyFunction, plan);
}

void fill_elements(const Tensor& destination, const Scalar& value) {
  if (!has_work(destination)) return;
  Scalar stored = has_lazy_flag(destination) ? undo_flags(value, destination) : value;
  // On its way through the integers that bool computes in, 0.5 would become false.
  if (destination.dtype() == kBool) stored = value.toBool();
  MapPlanner planner(destination, compute_dtype(destination.dtype()), 1);
  planner.add(stored);
  MapPlan& plan = planner.finish();
  plan.operands[0].conj = plan.operands[0].neg = false;
  run_map(destination, kCopyFunction, plan);
}

Tensor plain_contiguous(const Tensor& tensor) {
  if (tensor.is_contiguous() && !has_lazy_flag(tensor)) return tensor;
  Tensor copy = allocate_tensor(tensor.sizes(), tensor.dtype(), tensor.device());
  copy_elements(copy, tensor);
  return copy;
}

}  // namespace rushlight
