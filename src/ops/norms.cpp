#include <algorithm>
#include <cmath>

#include "core/backend.h"
#include "core/dtypes.h"
#include "core/fail.h"
#include "generated/norms_parts.h"
#include "ops/checks.h"
#include "ops/operands.h"
#include "ops/promotion.h"
#include "ops/reduce.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

/// Beyond this order and its reciprocal no norm changes, and float32 holds both.
constexpr double kHighestOrder = 1e30;

/// With fewer rows or coordinates, `cdist` gains nothing from a matrix product.
constexpr std::int64_t kFewestRowsForProduct = 26;
constexpr std::int64_t kFewestColumnsForProduct = 5;

double real_number(const char* name, const Scalar& value) {
  if (value.kind() == NumberKind::Complex || std::isnan(value.toDouble())) {
    fail("{} is {}; expected a real number", name, value);
  }
  return value.toDouble();
}

void check_has_norm(IntArrayRef shape, DimSet dims, double p) {
  if (count_terms(shape, dims) == 0 && (p < 0 || std::isinf(p))) {
    fail<ShapeError>("the shape is {}; expected no size of 0 in a vector for the norm of order {}",
                     shape, p);
  }
}

/// The norm of real terms, which are `input` less the subtrahend if there is one.
void reduce_norm(const Tensor& out, const Tensor& input, const Tensor* subtrahend, DimSet dims,
                 double p, bool mends = false) {
  const Tensor* outputs[ReducePlan::kMostResults] = {};
  Reduction reduction = Reduction::NormP;
  ScalarType compute = compute_dtype(out.dtype());
  if (p == 1 || std::isinf(p)) {
    reduction = Reduction::Magnitudes;
    outputs[p == 1 ? 2 : static_cast<int>(p > 0)] = &out;
  } else {
    if (p == 2) reduction = Reduction::Norm2;
    if (p == 0) {
      reduction = Reduction::Nonzero;
      compute = counting_dtype(compute, count_terms(input.sizes(), dims));
    }
    outputs[0] = &out;
  }
  ReducePlan plan = plan_reduction(outputs, input, dims, compute, subtrahend);
  plan.parameter = std::copysign(std::clamp(std::abs(p), 1 / kHighestOrder, kHighestOrder), p);
  plan.mends = mends;
  run_reduction(out, reduction, plan);
}

void find_norm(const Tensor& out, const Tensor& self, DimSet dims, double p) {
  if (self.numel() == 0) return fill_elements(out, 0);
  if (!self.is_complex()) return reduce_norm(out, self, nullptr, dims, p);
  if (p != 2) return reduce_norm(out, self.to(to_complex(out.dtype())).abs(), nullptr, dims, p);
  const Tensor parts = view_as_real(self.is_conj() ? self.conj() : self);
  reduce_norm(out.dim() == self.dim() ? out.unsqueeze(-1) : out, parts, nullptr,
              dims.set(self.dim()), p);
}

/// Whether the mode asks for a matrix product always, or never, or leaves it open.
std::optional<bool> wants_product(std::string_view mode) {
  if (mode == "use_mm_for_euclid_dist_if_necessary") return std::nullopt;
  if (mode == "use_mm_for_euclid_dist") return true;
  if (mode == "donot_use_mm_for_euclid_dist") return false;
  fail<ValueError>(
      "compute_mode is '{}'; expected 'use_mm_for_euclid_dist_if_necessary', "
      "'use_mm_for_euclid_dist' or 'donot_use_mm_for_euclid_dist'",
      mode);
}

/// Writes the Euclidean distances that a matrix product gives well, and NaN for the others.
void estimate_distances(const Tensor& out, const Tensor& x1, const Tensor& x2) {
  // Around their centre, fewer points are close to each other for their norms.
  const Tensor centre = x2.mean(-2, true);
  const Tensor a = x1 - centre;
  const Tensor b = x2 - centre;
  if (out.dim() == 2) {
    mm_out(out, a, b.mT());
  } else {
    matmul_out(out, a, b.mT());
  }
  _distance_from_product_out(out, out, linalg::vector_norm(a, 2, -1, true),
                             linalg::vector_norm(b, 2, -1, true).mT());
}

}  // namespace

TensorSpec linalg_vector_norm_meta(const Tensor& self, const Scalar& ord, OptionalIntArrayRef dim,
                                   bool keepdim, std::optional<ScalarType> dtype) {
  check_inexact("input", self.dtype());
  const ScalarType natural = to_real(self.dtype());
  const ScalarType result = dtype ? to_real(*dtype) : natural;
  if (promote_types(natural, result) != result ||
      (dtype && is_complex(*dtype) && !self.is_complex())) {
    fail<DTypeError>("dtype is {}; expected one of the kind of {}, and no narrower", *dtype,
                     self.dtype());
  }
  const DimSet dims = reduced_dims(dim, self.dim());
  check_has_norm(self.sizes(), dims, real_number("the order", ord));
  return reduced_spec(self, dims, keepdim, result);
}

void linalg_vector_norm_kernel(const Tensor& out, const Tensor& self, const Scalar& ord,
                               OptionalIntArrayRef dim, bool /*keepdim*/,
                               std::optional<ScalarType> /*dtype*/) {
  find_norm(out, self, reduced_dims(dim, self.dim()), ord.toDouble());
}

Tensor norm_composite(const Tensor& self, const std::optional<Scalar>& p, OptionalIntArrayRef dim,
                      bool keepdim, std::optional<ScalarType> dtype) {
  return linalg::vector_norm(self, p.value_or(2), dim, keepdim, dtype);
}

Tensor norm_named_composite(const Tensor& self, std::string_view p, OptionalIntArrayRef dim,
                            bool keepdim, std::optional<ScalarType> dtype) {
  if (p == "nuc") return linalg::norm(self, p, dim, keepdim, dtype);
  if (p != "fro") fail("p is '{}'; expected 'fro', 'nuc' or a number", p);
  if (dim && dim->size() > 2) fail("dim is {}; expected at most 2 dimensions for 'fro'", *dim);
  return linalg::vector_norm(self, 2, dim, keepdim, dtype);
}

TensorSpec dist_meta(const Tensor& self, const Tensor& other, const Scalar& p) {
  if (!is_host_number(self) && !is_host_number(other)) {
    check_same_device({"other", other}, {"input", self});
  }
  Promotion promotion;
  promotion.add(self);
  promotion.add(other);
  check_inexact("the difference", promotion.result());
  check_has_norm(common_shape({"input", self}, {"other", other}), DimSet().set(),
                 real_number("p", p));
  return {{}, to_real(promotion.result()), (is_host_number(self) ? other : self).device()};
}

void dist_kernel(const Tensor& out, const Tensor& self, const Tensor& other, const Scalar& p) {
  const bool is_fused = !self.is_complex() && !other.is_complex() && self.numel() > 0 &&
                        self.device() == other.device() && self.sizes() == other.sizes();
  if (is_fused) return reduce_norm(out, self, &other, DimSet().set(), p.toDouble());
  find_norm(out, self - other, DimSet().set(), p.toDouble());
}

TensorSpec cdist_meta(const Tensor& x1, const Tensor& x2, double p, std::string_view compute_mode) {
  wants_product(compute_mode);
  check_min_rank({"x1", x1}, 2);
  check_min_rank({"x2", x2}, 2);
  if (!x1.is_floating_point()) {
    fail<DTypeError>("x1 has dtype {}; expected a floating-point one", x1.dtype());
  }
  check_same_dtype_and_device({"x2", x2}, {"x1", x1});
  if (x1.size(-1) != x2.size(-1)) {
    fail<ShapeError>("x2 has shape {}; expected {} columns, as x1 has", x2.sizes(), x1.size(-1));
  }
  if (p < 0 || std::isnan(p)) fail("p is {}; expected at least 0", p);
  DimVector shape = common_shape({"x1", x1}, {"x2", x2}, 2);
  shape.append({x1.size(-2), x2.size(-2)});
  return {shape, x1.dtype(), x1.device()};
}

void cdist_kernel(const Tensor& out, const Tensor& x1, const Tensor& x2, double p,
                  std::string_view compute_mode) {
  const std::int64_t columns = x1.size(-1);
  if (columns == 0) return fill_elements(out, 0);
  const bool has_many_rows = std::min(out.size(-2), out.size(-1)) >= kFewestRowsForProduct;
  const bool pays = has_many_rows && columns >= kFewestColumnsForProduct;
  const bool by_product = p == 2 && compute_dtype(out.dtype()) == out.dtype() &&
                          wants_product(compute_mode).value_or(pays);
  if (by_product) estimate_distances(out, x1, x2);

  // Where all distances are to be found, they are faster a coordinate at a time, side by side.
  const bool transposes = !by_product && has_many_rows;
  DimVector pairs = out.sizes();
  pairs.push_back(columns);
  const Tensor points = transposes ? x2.mT().contiguous().mT() : x2;
  const Tensor origins = x1.unsqueeze(-2).expand(pairs);
  reduce_norm(out, points.unsqueeze(-3).expand(pairs), &origins, DimSet().set(out.dim()), p,
              by_product);
}

Tensor renorm_composite(const Tensor& self, const Scalar& p, std::int64_t dim,
                        const Scalar& maxnorm) {
  if (real_number("p", p) <= 0) fail("p is {}; expected a positive number", p);
  if (real_number("maxnorm", maxnorm) < 0) fail("maxnorm is {}; expected at least 0", maxnorm);
  check_min_rank({"input", self}, 2);
  check_inexact("input", self.dtype());
  const std::int64_t sliced = wrap_dim(dim, self.dim());
  DimVector others;
  for (std::int64_t each = 0; each < self.dim(); ++each) {
    if (each != sliced) others.push_back(each);
  }
  const Tensor norms = linalg::vector_norm(self, p, others, true, compute_dtype(self.dtype()));
  return _limit_norm(self, norms, maxnorm).to(self.dtype());
}

}  // namespace rushlight::ops
