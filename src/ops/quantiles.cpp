#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "generated/summaries_parts.h"
#include "ops/checks.h"
#include "ops/conversions.h"
#include "ops/deferred.h"
#include "ops/sorting.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

enum class Nans : bool { Spread, Skip };

struct Request {
  std::optional<std::int64_t> dim;
  bool keepdim;
  std::string_view interpolation;
  Nans nans;
};

void check_input(const Tensor& self) {
  check_dtype("input", self.dtype(), {kFloat, kDouble});
  if (self.numel() == 0) {
    fail<ShapeError>("input has shape {}; expected at least one element", self.sizes());
  }
}

/// The rows in ascending order, along the first dimension.
Tensor sorted_first(const Tensor& self, std::optional<std::int64_t> dim) {
  if (dim) dim = wrap_dim(*dim, self.dim());
  if (!dim || self.dim() == 0) return ascending(self.reshape({-1}), 0);
  return ascending(self.movedim(*dim, -1).contiguous(), -1).movedim(-1, 0);
}

/// The fractional rank of each of `q` in each row. A row that is to give NaN gets one that holds
/// it.
Tensor find_ranks(const Tensor& sorted, const Operand& q, Nans nans) {
  const std::int64_t last = sorted.size(0) - 1;
  // PyTorch's rounding of ranks decides which element is 'lower', so it is kept while it is exact.
  const ScalarType dtype = last > std::int64_t{1} << 24 ? kDouble : sorted.dtype();
  // Rows that long are few, so a device without float64 can leave their ranks to the host.
  const Device place =
      dtype == kDouble && widest_real(sorted.device()) != kDouble ? Device(kCPU) : sorted.device();
  const Tensor shares = q.is_tensor()
                            ? q.tensor().to(place, dtype)
                            : scalar_tensor(q.scalar(), TensorOptions(dtype).device(place));
  if (nans == Nans::Skip) {
    const Tensor last_number = (last - sorted.isnan().sum(0, true)).clamp_min(0);
    return last_number.to(place, dtype) * shares;
  }
  return where(sorted.narrow(0, last, 1).isnan().to(place), 1, shares) * last;
}

Tensor interpolate(const Tensor& sorted, const Tensor& ranks, std::string_view how) {
  const auto at = [&](const Tensor& whole_ranks) {
    return sorted.gather(0, whole_ranks.to(sorted.device(), kLong));
  };
  const Tensor fixed = ranks.detach();
  if (how == "lower") return at(fixed);
  if (how == "higher") return at(fixed.ceil());
  if (how == "nearest") return at(fixed.round());
  if (how == "midpoint") return _between(at(fixed), at(fixed.ceil()), 0.5);
  if (how == "linear")
    return _between(at(fixed), at(fixed.ceil()), ranks.frac().to(sorted.device(), sorted.dtype()));
  fail("interpolation is '{}'; expected 'linear', 'lower', 'higher', 'midpoint' or 'nearest'", how);
}

/// `leading` is the shape of the caller's `q`. As a tensor, `q` has a dimension for each of the
/// sorted rows', and its values along the first.
Tensor quantiles(const Tensor& self, const Operand& q, IntArrayRef leading,
                 const Request& request) {
  const Tensor sorted = sorted_first(self, request.dim);
  DimVector shape = leading;
  for (std::int64_t dim = 0; dim < self.dim(); ++dim) {
    const bool reduced = !request.dim || dim == wrap_dim(*request.dim, self.dim());
    if (!reduced || request.keepdim) shape.push_back(reduced ? 1 : self.size(dim));
  }
  return interpolate(sorted, find_ranks(sorted, q, request.nans), request.interpolation)
      .reshape(shape);
}

Tensor for_tensor(const Tensor& self, const Tensor& q, const Request& request) {
  check_input(self);
  check_same_dtype_and_device({"q", q}, {"input", self});
  if (q.dim() > 1) fail<ShapeError>("q has shape {}; expected at most one dimension", q.sizes());
  DimVector column(request.dim ? std::max<std::int64_t>(self.dim(), 1) : 1, 1);
  column[0] = q.numel();
  fail_if_any(q.detach().clamp(0, 1).ne(q),
              [](Fault) { fail("q has a value outside [0, 1]; expected all inside"); });
  return quantiles(self, q.reshape(column), q.sizes(), request);
}

Tensor for_number(const Tensor& self, double q, const Request& request) {
  check_input(self);
  if (std::isnan(q) || q < 0 || q > 1) fail("q is {}; expected a value in [0, 1]", q);
  return quantiles(self, q, {}, request);
}

}  // namespace

Tensor quantile_composite(const Tensor& self, const Tensor& q, std::optional<std::int64_t> dim,
                          bool keepdim, std::string_view interpolation) {
  return for_tensor(self, q, {dim, keepdim, interpolation, Nans::Spread});
}

Tensor quantile_scalar_composite(const Tensor& self, double q, std::optional<std::int64_t> dim,
                                 bool keepdim, std::string_view interpolation) {
  return for_number(self, q, {dim, keepdim, interpolation, Nans::Spread});
}

Tensor nanquantile_composite(const Tensor& self, const Tensor& q, std::optional<std::int64_t> dim,
                             bool keepdim, std::string_view interpolation) {
  return for_tensor(self, q, {dim, keepdim, interpolation, Nans::Skip});
}

Tensor nanquantile_scalar_composite(const Tensor& self, double q, std::optional<std::int64_t> dim,
                                    bool keepdim, std::string_view interpolation) {
  return for_number(self, q, {dim, keepdim, interpolation, Nans::Skip});
}

}  // namespace rushlight::ops
