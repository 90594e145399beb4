#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "generated/matrix_norms_parts.h"
#include "ops/matrix_checks.h"
#include "ops/operands.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

/// The dimensions of the rows and of the columns, counted from the first.
std::array<std::int64_t, 2> matrix_dims(const Tensor& self, IntArrayRef dim) {
  check_min_rank({"input", self}, 2);
  if (dim.size() != 2) fail("dim is {}; expected 2 dimensions", dim);
  const std::array dims = {wrap_dim(dim[0], self.dim()), wrap_dim(dim[1], self.dim())};
  if (dims[0] == dims[1]) fail("dim is {}; expected 2 different dimensions", dim);
  return dims;
}

/// Throws an `Exception` unless it is the order of a matrix norm.
template <class Exception>
double matrix_order(const char* name, const Scalar& order) {
  const double size = order.kind() == NumberKind::Complex ? 0 : std::abs(order.toDouble());
  if (size != 1 && size != 2 && !std::isinf(size)) {
    fail<Exception>("{} is {}; expected 1, 2, inf, their negatives, 'fro' or 'nuc'", name, order);
  }
  return order.toDouble();
}

/// The singular values in the place of the first of `dims`, with size 1 in that of the second.
Tensor singular_values(const Tensor& self, IntArrayRef dims, std::optional<ScalarType> dtype) {
  const ScalarType wanted = dtype.value_or(self.dtype());
  const ScalarType wide = promote_types(self.dtype(), wanted);
  if (to_real(wide) != to_real(wanted) || is_complex(wide) != self.is_complex() ||
      kind_of(self.dtype()) < NumberKind::Floating) {
    fail<DTypeError>(
        "input has dtype {} and dtype is {}; expected floating-point or complex input, "
        "and a dtype of its kind that is no narrower",
        self.dtype(), wanted);
  }
  const Tensor matrices = self.to(wide).movedim(dims, {-2, -1});
  check_matrices({"input", matrices});
  return linalg::svdvals(matrices).unsqueeze(-1).movedim({-2, -1}, dims);
}

/// The largest of no lengths is zero.
Tensor extreme(const Tensor& lengths, IntArrayRef dims, bool keepdim, bool largest) {
  if (!largest) return lengths.amin(dims, keepdim);
  return lengths.numel() > 0 ? lengths.amax(dims, keepdim) : lengths.sum(dims, keepdim);
}

/// `linalg.norm` takes all dimensions unless it is told which.
DimVector norm_dims(const Tensor& self, OptionalIntArrayRef dim) {
  if (dim && (dim->empty() || dim->size() > 2)) fail("dim is {}; expected 1 or 2 dimensions", *dim);
  if (dim) return *dim;
  if (self.dim() == 0 || self.dim() > 2) {
    fail<ShapeError>("input has shape {}; expected 1 or 2 dimensions if ord is given without dim",
                     self.sizes());
  }
  return self.dim() == 1 ? DimVector{0} : DimVector{0, 1};
}

Tensor zero_for_each(const Tensor& matrices) {
  return zeros(leading_sizes(matrices, 2), matrices.options().dtype(to_real(matrices.dtype())));
}

template <class Order>
Tensor condition_by_inverse(const Tensor& A, const Order& order) {
  check_square({"input", A});
  const auto [inverse, info] = linalg::inv_ex(A);
  const Tensor norm = linalg::matrix_norm(A, order);
  const Tensor product = norm * linalg::matrix_norm(inverse, order);
  // The inverse of a finite matrix has NaN only if it has overflowed.
  return where(((info != 0) | product.isnan()) & norm.isfinite(), INFINITY, product);
}

}  // namespace

Tensor linalg_matrix_norm_composite(const Tensor& self, const Scalar& ord, IntArrayRef dim,
                                    bool keepdim, std::optional<ScalarType> dtype) {
  const std::array dims = matrix_dims(self, dim);
  const double order = matrix_order<Error>("ord", ord);
  const Tensor lengths =
      std::abs(order) == 2
          ? singular_values(self, dims, dtype)
          : linalg::vector_norm(self, 1, dims[std::isinf(order) ? 1 : 0], true, dtype);
  return extreme(lengths, dims, keepdim, order > 0);
}

Tensor linalg_matrix_norm_named_composite(const Tensor& self, std::string_view ord, IntArrayRef dim,
                                          bool keepdim, std::optional<ScalarType> dtype) {
  const std::array dims = matrix_dims(self, dim);
  if (ord == "fro") return linalg::vector_norm(self, 2, dim, keepdim, dtype);
  if (ord != "nuc") fail("ord is '{}'; expected 'fro', 'nuc' or a number", ord);
  return singular_values(self, dims, dtype).sum(dim, keepdim);
}

Tensor linalg_norm_composite(const Tensor& self, const std::optional<Scalar>& ord,
                             OptionalIntArrayRef dim, bool keepdim,
                             std::optional<ScalarType> dtype) {
  if (!ord && !dim) return linalg::vector_norm(self, 2, dim, keepdim, dtype);
  const DimVector dims = norm_dims(self, dim);
  if (ord && dims.size() == 2) return linalg::matrix_norm(self, *ord, dims, keepdim, dtype);
  return linalg::vector_norm(self, ord.value_or(2), dims, keepdim, dtype);
}

Tensor linalg_norm_named_composite(const Tensor& self, std::string_view ord,
                                   OptionalIntArrayRef dim, bool keepdim,
                                   std::optional<ScalarType> dtype) {
  return linalg::matrix_norm(self, ord, norm_dims(self, dim), keepdim, dtype);
}

Tensor frobenius_norm_composite(const Tensor& self, IntArrayRef dim, bool keepdim) {
  return norm(self, std::string_view("fro"), dim, keepdim);
}

Tensor nuclear_norm_composite(const Tensor& self, bool keepdim) {
  return nuclear_norm(self, {-2, -1}, keepdim);
}

Tensor nuclear_norm_dim_composite(const Tensor& self, IntArrayRef dim, bool keepdim) {
  return linalg::matrix_norm(self, std::string_view("nuc"), dim, keepdim);
}

Tensor linalg_cond_composite(const Tensor& self, const std::optional<Scalar>& p) {
  check_matrices({"input", self});
  const double order = matrix_order<ValueError>("p", p.value_or(2));
  if (self.numel() == 0) return zero_for_each(self);
  if (std::abs(order) != 2) return condition_by_inverse(self, order);
  const Tensor values = linalg::svdvals(self);
  const Tensor largest = values.select(-1, 0);
  const Tensor smallest = values.select(-1, -1);
  return order > 0 ? largest / smallest : smallest / largest;
}

Tensor linalg_cond_named_composite(const Tensor& self, std::string_view p) {
  if (p != "fro" && p != "nuc") fail<ValueError>("p is '{}'; expected 'fro', 'nuc' or a number", p);
  if (p == "fro") return condition_by_inverse(self, p);
  check_square({"input", self});
  const Tensor values = linalg::svdvals(self);
  return (values.sum(-1, true) / values).sum(-1);
}

}  // namespace rushlight::ops
