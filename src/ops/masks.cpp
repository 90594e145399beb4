#include <vector>

#include "core/backend.h"
#include "core/call.h"
#include "core/plans/compact.h"
#include "core/trace_hook.h"
#include "generated/masks_parts.h"
#include "ops/checks.h"
#include "ops/conversions.h"
#include "ops/deferred.h"
#include "ops/indexed.h"
#include "ops/operands.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

using Job = CompactPlan::Job;

void run(const CompactPlan& plan) {
  // Otherwise the count of the mask decides the result's shape.
  if (!plan.packed.defined()) expose_to_host(plan.mask, Exposure::Values);
  if (plan.mask.numel() > 0) return backend_of(plan.mask).compact(plan);
  if (!plan.packed.defined()) plan.packed = allocate_packed(plan, 0);
}

/// The shape that both broadcast to.
DimVector check_mask(const Tensor& self, const Tensor& mask) {
  check_is_mask({"mask", mask});
  check_same_device({"mask", mask}, {"input", self});
  return common_shape({"input", self}, {"mask", mask});
}

void source_too_short(Fault fault) {
  fail("source has {} elements; expected one for each true element of mask", fault.limit);
}

}  // namespace

void fail_if_any(const Tensor& flags, Complaint complain) {
  if (flags.is_meta()) return;
  // It passes for an operator, so that a trace repeats the check and not all of its caller.
  static constexpr ParameterInfo kParameters[] = {{"flags", ParameterType::Tensor},
                                                  {"complain", ParameterType::Int}};
  static constexpr auto kInvoke = [](const Call& call, std::vector<Tensor>& /*results*/) {
    fail_if_any(call.argument<Tensor>(0), std::bit_cast<Complaint>(call.argument<std::int64_t>(1)));
  };
  static constexpr OperatorInfo kInfo = {"check",     "",      CallForm::Functional,
                                         kParameters, kInvoke, true};
  const auto complaint = std::bit_cast<std::int64_t>(complain);
  const void* const arguments[] = {&flags, &complaint};
  const CallScope call(kInfo, arguments);
  Tensor no_rows = allocate_tensor({0, 0}, kLong, flags.device());
  run({Job::Coordinates, laid_out(flags, kBool), {}, no_rows, complain});
}

Tensor nonzero_primitive(const Tensor& self) {
  check_has_data({"input", self});
  Tensor coordinates;
  run({Job::Coordinates, laid_out(self, kBool), {}, coordinates});
  return coordinates;
}

std::vector<Tensor> nonzero_numpy_composite(const Tensor& self) {
  const Tensor coordinates = nonzero(self.dim() == 0 ? self.unsqueeze(0) : self);
  std::vector<Tensor> columns(coordinates.size(1));
  for (std::int64_t dim = 0; dim < std::ssize(columns); ++dim) {
    columns[dim] = coordinates.select(1, dim);
  }
  return columns;
}

Tensor argwhere_composite(const Tensor& self) { return nonzero(self); }

TensorSpec nonzero_static_meta(const Tensor& self, std::int64_t size, std::int64_t /*fill_value*/) {
  if (size < 0) fail("size is {}; expected at least 0", size);
  return {{size, self.dim()}, kLong, self.device()};
}
void nonzero_static_kernel(const Tensor& out, const Tensor& self, std::int64_t /*size*/,
                           std::int64_t fill_value) {
  fill_elements(out, fill_value);
  Tensor coordinates = out;
  run({Job::Coordinates, laid_out(self, kBool), {}, coordinates});
}

Tensor masked_select_primitive(const Tensor& self, const Tensor& mask) {
  const DimVector shape = check_mask(self, mask);
  check_has_data({"mask", mask});
  Tensor selected;
  run({Job::Pack, laid_out(mask, shape, kBool), laid_out(self, shape, self.dtype()), selected});
  return selected;
}

TensorSpec masked_scatter_meta(const Tensor& self, const Tensor& mask, const Tensor& source) {
  check_same_dtype_and_device({"source", source}, {"input", self});
  return {check_mask(self, mask), self.dtype(), self.device()};
}
void masked_scatter_kernel(const Tensor& out, const Tensor& self, const Tensor& mask,
                           const Tensor& source) {
  if (!out.is_same(self)) copy_elements(out, self);
  Tensor rows = as_vector(plain_contiguous(source));
  run({Job::Unpack, laid_out(mask, out.sizes(), kBool), out, rows, source_too_short});
}

}  // namespace rushlight::ops
