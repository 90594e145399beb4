#include "ops/output.h"

#include "core/fail.h"
#include "core/overlap.h"
#include "core/tensor_impl.h"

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
  check_not_read_only(out);
  for (const Neighbour& neighbour : neighbours) {
    if (shares_storage(*neighbour.tensor, out.tensor)) {
      fail<ShapeError>(
          "{} has shape {} and overlaps the storage of {}, so it cannot be resized; expected shape "
          "{}",
          out.name, out.tensor.sizes(), neighbour.name, spec.sizes);
    }
  }
  resize_tensor(out.tensor, spec.sizes, spec.strides);
}

}  // namespace

Output::Output(const Tensor& out, CallForm form, const TensorSpec& spec,
               ArrayRef<Neighbour> neighbours, Strides strides)
    : out_(out) {
  const Named named{form == CallForm::Inplace ? "input" : "out", out};
  check_type(named, spec);
  if (out.sizes() != spec.sizes) resize_output(named, form, spec, neighbours);
  check_writable(named);

  bool is_direct =
      out.dtype() == spec.dtype && !has_lazy_flag(out) &&
      (strides == Strides::Any || equivalent_strides(spec.sizes, spec.strides, out.strides()));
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
  const Overlap found = overlap(destination.tensor, *neighbour.tensor);
  if (found == Overlap::Partial || (found == Overlap::Same && !neighbour.may_be_output)) {
    fail(
        "the written tensor {} overlaps {} in memory; expected separate memory, so clone() one of "
        "them",
        destination.name, neighbour.name);
  }
  return found == Overlap::Unknown;
}

void count_write(const Tensor& tensor) {
  const TensorImpl& impl = TensorImpl::of(tensor);
  if (impl.counts_writes) impl.storage()->count_write();
}

void write_result(const Tensor& out, const Tensor& result) {
  TensorSpec spec(result.sizes(), strides_like(result), result.dtype(), result.device());
  spec.converts = true;
  const Named named{"out", out};
  check_type(named, spec);
  if (out.sizes() != spec.sizes) resize_output(named, CallForm::Out, spec, {});
  check_writable(named);
  copy_elements(out, result);
  count_write(out);
}

}  // namespace rushlight::ops
