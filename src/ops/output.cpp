#include "ops/output.h"

#include <algorithm>

#include "core/changing.h"
#include "core/fail.h"
#include "core/overlap.h"
#include "core/tensor_impl.h"
#include "core/trace_hook.h"

namespace rushlight::ops {
namespace {

void check_type(Named out, const TensorSpec& spec) {
  const Device device = resolve(spec.device);
  if (out.tensor.device() != device) {
    fail<DeviceError>("{} is on {}; expected the same device as the result, {}", out.name,
                      out.tensor.device(), device);
  }
  const ScalarType dtype = out.tensor.dtype();
  if (dtype == spec.dtype) return;
  if (!spec.converts) fail<DTypeError>("{} has dtype {}; expected {}", out.name, dtype, spec.dtype);
  if (!can_cast(spec.dtype, dtype)) {
    fail<DTypeError>("{} has dtype {}; expected one that the result's {} can be cast to", out.name,
                     dtype, spec.dtype);
  }
}

void resize_output(Named out, CallForm form, const TensorSpec& spec,
                   ArrayRef<Neighbour> neighbours) {
  if (form == CallForm::Inplace) {
    fail<ShapeError>("{} has shape {}; expected the result's, {}", out.name, out.tensor.sizes(),
                     spec.sizes);
  }
  check_writable(out);
  for (const Neighbour& neighbour : neighbours) {
    const auto is_on_storage = [&](const Tensor& other) {
      return other.defined() && shares_storage(other, out.tensor);
    };
    if (std::ranges::any_of(neighbour.tensors, is_on_storage)) {
      fail<ShapeError>(
          "{} has shape {} and overlaps the storage of {}, so it cannot be resized; expected shape "
          "{}",
          out.name, out.tensor.sizes(), neighbour.name, spec.sizes);
    }
  }
  resize_tensor(out.tensor, spec.sizes, spec.strides);
}

/// Makes `out` fit for a result, or throws and leaves it as it was.
void prepare(Named out, CallForm form, const TensorSpec& spec, ArrayRef<Neighbour> neighbours) {
  check_type(out, spec);
  if (out.tensor.sizes() != spec.sizes) resize_output(out, form, spec, neighbours);
  check_writable(out);
}

TensorSpec convertible_spec(const Tensor& result) {
  const DimVector strides =
      has_sparse(result) ? contiguous_strides(result.sizes()) : strides_like(result);
  TensorSpec spec(result.sizes(), strides, result.dtype(), result.device());
  spec.converts = true;
  return spec;
}

/// A sparse `out` takes the result's shape and entries, and keeps its layout and dtype.
void write_sparse(const Tensor& out, const Tensor& result) {
  check_type({"out", out}, convertible_spec(result));
  if (!has_sparse(result)) {
    fail<NotImplementedError>("out has layout {}; expected strided, as the result has",
                              out.layout());
  }
  const Tensor copy =
      result.to_sparse(out.layout()).to(out.dtype(), /*non_blocking=*/false, /*copy=*/true);
  const Changing changing(out, detail::Change::Form);
  TensorImpl::of(out).take_elements_of(copy);
}

}  // namespace

Output::Output(const Tensor& out, CallForm form, const TensorSpec& spec,
               ArrayRef<Neighbour> neighbours)
    : out_(out) {
  const Named named{form == CallForm::Inplace ? "input" : "out", out};
  prepare(named, form, spec, neighbours);

  bool is_direct =
      out.dtype() == spec.dtype && !has_lazy_flag(out) &&
      (!spec.may_fail || form != CallForm::Out) &&
      (spec.takes_any_strides || equivalent_strides(spec.sizes, spec.strides, out.strides()));
  for (const Neighbour& neighbour : neighbours) is_direct &= !check_overlap(named, neighbour);
  if (!is_direct) stand_in_ = allocate(spec);
}

void Output::commit() const {
  if (stand_in_.defined()) copy_elements(out_, stand_in_);
  count_write(out_);
}

void check_not_read_only(Named destination) {
  if (TensorImpl::of(destination.tensor).storage()->is_read_only()) {
    fail("{} borrows read-only memory; expected a writable tensor, such as its clone()",
         destination.name);
  }
}

void check_writable(Named destination) {
  check_not_read_only(destination);
  const Tensor& tensor = destination.tensor;
  if (may_overlap_itself(tensor)) {
    fail(
        "{} has shape {} and strides {}, so its elements overlap; expected a memory location for "
        "each, as in its clone()",
        destination.name, tensor.sizes(), tensor.strides());
  }
}

bool check_overlap(Named destination, const Neighbour& neighbour) {
  bool might_clobber = false;
  for (const Tensor& tensor : neighbour.tensors) {
    if (!tensor.defined()) continue;
    const Overlap found = overlap(destination.tensor, tensor);
    if (found == Overlap::Partial || (found == Overlap::Same && !neighbour.may_be_output)) {
      fail(
          "the written tensor {} overlaps {} in memory; expected separate memory, so clone() one "
          "of them",
          destination.name, neighbour.name);
    }
    might_clobber |= found == Overlap::Unknown;
  }
  return might_clobber;
}

void count_write(const Tensor& tensor) {
  const TensorImpl& impl = TensorImpl::of(tensor);
  if (impl.counts_writes) impl.storage()->count_write();
  if (TraceHook* hook = trace_hook()) hook->written(tensor);
}

void write_result(const Tensor& out, const Tensor& result) {
  if (has_sparse(out)) return write_sparse(out, result);
  if (has_sparse(result)) return write_result(out, result.to_dense());
  // A composite may give a view of its input, and that may be `out` too.
  const Tensor values = shares_storage(result, out) ? result.clone() : result;
  prepare({"out", out}, CallForm::Out, convertible_spec(values), {});
  copy_elements(out, values);
  count_write(out);
}

void write_in_place(const Tensor& self, const Tensor& result) {
  if (has_sparse(self)) {
    check_type({"input", self}, convertible_spec(result));
  } else {
    prepare({"input", self}, CallForm::Inplace, convertible_spec(result), {});
  }
  self.copy_(result);
}

}  // namespace rushlight::ops
