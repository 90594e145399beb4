#include <limits>

#include "core/backend.h"
#include "core/fail.h"
#include "generated/reductions_parts.h"
#include "ops/checks.h"
#include "ops/reduce.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

ScalarType total_dtype(const Tensor& self, std::optional<ScalarType> dtype) {
  return dtype.value_or(is_integral(self.dtype()) ? kLong : self.dtype());
}

/// Sums and products of all integer dtypes wrap as those of int64 do.
void accumulate(Reduction reduction, const Tensor& out, const Tensor& self, DimSet dims) {
  // Only uint64 holds real numbers that int64 does not.
  const bool converts = out.dtype() == kUInt64 && !is_integral(self.dtype());
  reduce(reduction, &out, converts ? self.to(kUInt64) : self, dims,
         is_integral(out.dtype()) ? kLong : compute_dtype(out.dtype()));
}

/// Here, unlike elsewhere in PyTorch, an empty list means no dimension.
DimSet listed_dims(OptionalIntArrayRef dim, std::int64_t rank) {
  return dim ? wrap_dims(*dim, rank) : DimSet().set();
}

enum class Tally : std::uint8_t { Count, Any, All };

void tally_nonzero(Tally tally, const Tensor& out, const Tensor& self, DimSet dims) {
  if (self.numel() == 0) return fill_elements(out, tally == Tally::All);
  if (self.is_complex()) return tally_nonzero(tally, out, self.to(kBool), dims);
  const ScalarType dtype = self.dtype() == kUInt64 ? kLong : self.dtype();
  const bool all = tally == Tally::All;
  ReducePlan plan = plan_reduction({all ? nullptr : &out, all ? &out : nullptr}, self, dims,
                                   counting_dtype(dtype, count_terms(self.sizes(), dims)));
  // A result of uint8 must be 1 as well, and not the count.
  if (tally == Tally::Any) plan.outputs[0]->dtype = kBool;
  run_reduction(out, Reduction::Nonzero, plan);
}

void complex_logsumexp(const Tensor& out, const Tensor& self, IntArrayRef dim) {
  const Tensor top = self.real().amax(dim, true);
  const Tensor shift = top.masked_fill(top.isinf(), 0);
  const Tensor total = (self - shift).exp().sum(dim, true).log() + shift;
  copy_elements(out, total.reshape(out.sizes()));
}

}  // namespace

TensorSpec sum_meta(const Tensor& self, OptionalIntArrayRef dim, bool keepdim,
                    std::optional<ScalarType> dtype) {
  return reduced_spec(self, reduced_dims(dim, self.dim()), keepdim, total_dtype(self, dtype));
}

void sum_kernel(const Tensor& out, const Tensor& self, OptionalIntArrayRef dim, bool /*keepdim*/,
                std::optional<ScalarType> /*dtype*/) {
  const DimSet dims = reduced_dims(dim, self.dim());
  if (out.dtype() == kBool) return tally_nonzero(Tally::Any, out, self, dims);
  if (self.dtype() == kBool) return tally_nonzero(Tally::Count, out, self, dims);
  if (self.numel() == 0) return fill_elements(out, 0);
  accumulate(Reduction::Sum, out, self, dims);
}

Tensor sum_all_composite(const Tensor& self, ScalarType dtype) {
  return self.sum(std::nullopt, false, dtype);
}

TensorSpec nansum_meta(const Tensor& self, OptionalIntArrayRef dim, bool keepdim,
                       std::optional<ScalarType> dtype) {
  return sum_meta(self, dim, keepdim, dtype);
}

void nansum_kernel(const Tensor& out, const Tensor& self, OptionalIntArrayRef dim, bool keepdim,
                   std::optional<ScalarType> dtype) {
  if (is_integral(self.dtype()) || self.numel() == 0) {
    return sum_kernel(out, self, dim, keepdim, dtype);
  }
  if (is_integral(out.dtype())) {
    return sum_kernel(out, self.masked_fill(self.isnan(), 0), dim, keepdim, dtype);
  }
  reduce(Reduction::NanSum, &out, self, reduced_dims(dim, self.dim()), compute_dtype(out.dtype()));
}

TensorSpec mean_meta(const Tensor& self, OptionalIntArrayRef dim, bool keepdim,
                     std::optional<ScalarType> dtype) {
  check_inexact("the result", dtype.value_or(self.dtype()));
  return sum_meta(self, dim, keepdim, dtype);
}

void mean_kernel(const Tensor& out, const Tensor& self, OptionalIntArrayRef dim, bool /*keepdim*/,
                 std::optional<ScalarType> /*dtype*/) {
  if (self.numel() == 0) return fill_undefined(out);
  const DimSet dims = reduced_dims(dim, self.dim());
  reduce(Reduction::Mean, &out, self, dims, compute_dtype(out.dtype()),
         static_cast<double>(count_terms(self.sizes(), dims)));
}

Tensor mean_all_composite(const Tensor& self, ScalarType dtype) {
  return self.mean(std::nullopt, false, dtype);
}

TensorSpec sum_over_meta(const Tensor& self, std::int64_t dim, double /*divisor*/) {
  return mean_meta(self, dim, false, std::nullopt);
}

void sum_over_kernel(const Tensor& out, const Tensor& self, std::int64_t dim, double divisor) {
  if (self.numel() == 0) return fill_elements(out, 0);
  reduce(Reduction::Mean, &out, self, reduced_dim(dim, self.dim()), compute_dtype(out.dtype()),
         divisor);
}

TensorSpec nanmean_meta(const Tensor& self, OptionalIntArrayRef dim, bool keepdim,
                        std::optional<ScalarType> dtype) {
  check_inexact("input", self.dtype());
  return mean_meta(self, dim, keepdim, dtype);
}

void nanmean_kernel(const Tensor& out, const Tensor& self, OptionalIntArrayRef dim,
                    bool /*keepdim*/, std::optional<ScalarType> /*dtype*/) {
  if (self.numel() == 0) return fill_undefined(out);
  const DimSet dims = reduced_dims(dim, self.dim());
  reduce(Reduction::NanMean, &out, self, dims, compute_dtype(out.dtype()),
         static_cast<double>(count_terms(self.sizes(), dims)));
}

TensorSpec prod_meta(const Tensor& self, std::optional<std::int64_t> dim, bool keepdim,
                     std::optional<ScalarType> dtype) {
  return reduced_spec(self, reduced_dim(dim, self.dim()), keepdim, total_dtype(self, dtype));
}

void prod_kernel(const Tensor& out, const Tensor& self, std::optional<std::int64_t> dim,
                 bool /*keepdim*/, std::optional<ScalarType> /*dtype*/) {
  const DimSet dims = reduced_dim(dim, self.dim());
  if (out.dtype() == kBool || self.numel() == 0) return tally_nonzero(Tally::All, out, self, dims);
  accumulate(Reduction::Product, out, self, dims);
}

Tensor prod_all_composite(const Tensor& self, ScalarType dtype) {
  return self.prod(std::nullopt, false, dtype);
}

TensorSpec all_meta(const Tensor& self, OptionalIntArrayRef dim, bool keepdim) {
  TensorSpec spec = reduced_spec(self, listed_dims(dim, self.dim()), keepdim,
                                 self.dtype() == kUInt8 ? kUInt8 : kBool);
  spec.converts = true;
  return spec;
}

void all_kernel(const Tensor& out, const Tensor& self, OptionalIntArrayRef dim, bool /*keepdim*/) {
  tally_nonzero(Tally::All, out, self, listed_dims(dim, self.dim()));
}

TensorSpec any_meta(const Tensor& self, OptionalIntArrayRef dim, bool keepdim) {
  return all_meta(self, dim, keepdim);
}

void any_kernel(const Tensor& out, const Tensor& self, OptionalIntArrayRef dim, bool /*keepdim*/) {
  tally_nonzero(Tally::Any, out, self, listed_dims(dim, self.dim()));
}

TensorSpec count_nonzero_meta(const Tensor& self, OptionalIntArrayRef dim) {
  return reduced_spec(self, reduced_dims(dim, self.dim()), false, kLong);
}

void count_nonzero_kernel(const Tensor& out, const Tensor& self, OptionalIntArrayRef dim) {
  tally_nonzero(Tally::Count, out, self, reduced_dims(dim, self.dim()));
}

TensorSpec logsumexp_meta(const Tensor& self, IntArrayRef dim, bool keepdim) {
  TensorSpec spec =
      reduced_spec(self, reduced_dims(dim, self.dim()), keepdim, inexact_dtype(self.dtype()));
  spec.converts = true;
  return spec;
}

void logsumexp_kernel(const Tensor& out, const Tensor& self, IntArrayRef dim, bool /*keepdim*/) {
  if (self.numel() == 0) return fill_elements(out, -kInfinity);
  if (self.is_complex()) return complex_logsumexp(out, self, dim);
  reduce(Reduction::LogSumExp, &out, self, reduced_dims(dim, self.dim()),
         compute_dtype(out.dtype()));
}

Tensor sum_to_size_composite(const Tensor& self, IntArrayRef size) {
  if (!broadcasts_to(size, self.sizes())) {
    fail<ShapeError>("size is {}; expected one that broadcasts to the shape of input, {}", size,
                     self.sizes());
  }
  if (size.empty()) return self.sum();
  const std::int64_t leading = self.dim() - std::ssize(size);
  DimVector dims;
  for (std::int64_t dim = 0; dim < self.dim(); ++dim) {
    if (dim < leading || size[dim - leading] != self.size(dim)) dims.push_back(dim);
  }
  if (dims.empty()) return self;
  const Tensor total = self.sum(dims, true);
  return leading > 0 ? total.view(size) : total;
}

Tensor trace_composite(const Tensor& self) {
  check_rank({"input", self}, 2);
  return self.diagonal().sum();
}

}  // namespace rushlight::ops
