#include "core/dtypes.h"
#include "core/fail.h"
#include "generated/extremes_parts.h"
#include "ops/reduce.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

enum class End : bool { Greatest, Least };

/// No element can be chosen from none. PyTorch's error is an `IndexError` if a dimension is named.
TensorSpec chosen_spec(const Tensor& self, DimSet dims, bool keepdim, bool is_named) {
  if (count_terms(self.sizes(), dims) == 0) {
    constexpr auto kText = "input has shape {}; expected no size of 0 among the reduced dimensions";
    is_named ? fail<IndexError>(kText, self.sizes()) : fail<ShapeError>(kText, self.sizes());
  }
  return reduced_spec(self, dims, keepdim, self.dtype());
}

void find_extremes(const Tensor* least, const Tensor* greatest, const Tensor& self, DimSet dims) {
  reduce(Reduction::Extremes, {least, greatest}, self, dims, compute_dtype(self.dtype()));
}

std::array<TensorSpec, 2> located_specs(const Tensor& self, std::optional<std::int64_t> dim,
                                        bool keepdim) {
  if (self.is_complex()) fail<DTypeError>("input has dtype {}; expected a real one", self.dtype());
  const TensorSpec values = chosen_spec(self, reduced_dim(dim, self.dim()), keepdim, true);
  return {values, TensorSpec(values.sizes, kLong, values.device)};
}

void locate(End end, const Tensor* values, const Tensor& indices, const Tensor& self,
            std::optional<std::int64_t> dim) {
  // A plan orders dimensions as memory does, so positions count along one only.
  const Tensor terms = dim || self.is_contiguous() ? self : self.reshape(-1);
  const DimSet dims = reduced_dim(dim, self.dim());
  reduce(Reduction::FirstExtreme, {values, &indices}, terms, dims,
         counting_dtype(self.dtype(), count_terms(self.sizes(), dims)), end == End::Least ? 1 : 0);
}

}  // namespace

TensorSpec amax_meta(const Tensor& self, OptionalIntArrayRef dim, bool keepdim) {
  return chosen_spec(self, reduced_dims(dim, self.dim()), keepdim, dim && !dim->empty());
}

void amax_kernel(const Tensor& out, const Tensor& self, OptionalIntArrayRef dim, bool /*keepdim*/) {
  find_extremes(nullptr, &out, self, reduced_dims(dim, self.dim()));
}

TensorSpec amin_meta(const Tensor& self, OptionalIntArrayRef dim, bool keepdim) {
  return amax_meta(self, dim, keepdim);
}

void amin_kernel(const Tensor& out, const Tensor& self, OptionalIntArrayRef dim, bool /*keepdim*/) {
  find_extremes(&out, nullptr, self, reduced_dims(dim, self.dim()));
}

std::array<TensorSpec, 2> aminmax_meta(const Tensor& self, std::optional<std::int64_t> dim,
                                       bool keepdim) {
  const TensorSpec spec = chosen_spec(self, reduced_dim(dim, self.dim()), keepdim, dim.has_value());
  return {spec, spec};
}

void aminmax_kernel(const Tensor& min, const Tensor& max, const Tensor& self,
                    std::optional<std::int64_t> dim, bool /*keepdim*/) {
  find_extremes(&min, &max, self, reduced_dim(dim, self.dim()));
}

Tensor max_composite(const Tensor& self) { return self.amax(); }

Tensor max_other_composite(const Tensor& self, const Tensor& other) { return maximum(self, other); }

Tensor min_composite(const Tensor& self) { return self.amin(); }

Tensor min_other_composite(const Tensor& self, const Tensor& other) { return minimum(self, other); }

std::array<TensorSpec, 2> max_dim_meta(const Tensor& self, std::int64_t dim, bool keepdim) {
  return located_specs(self, dim, keepdim);
}

void max_dim_kernel(const Tensor& values, const Tensor& indices, const Tensor& self,
                    std::int64_t dim, bool /*keepdim*/) {
  locate(End::Greatest, &values, indices, self, dim);
}

std::array<TensorSpec, 2> min_dim_meta(const Tensor& self, std::int64_t dim, bool keepdim) {
  return located_specs(self, dim, keepdim);
}

void min_dim_kernel(const Tensor& values, const Tensor& indices, const Tensor& self,
                    std::int64_t dim, bool /*keepdim*/) {
  locate(End::Least, &values, indices, self, dim);
}

TensorSpec argmax_meta(const Tensor& self, std::optional<std::int64_t> dim, bool keepdim) {
  return located_specs(self, dim, keepdim)[1];
}

void argmax_kernel(const Tensor& out, const Tensor& self, std::optional<std::int64_t> dim,
                   bool /*keepdim*/) {
  locate(End::Greatest, nullptr, out, self, dim);
}

TensorSpec argmin_meta(const Tensor& self, std::optional<std::int64_t> dim, bool keepdim) {
  return argmax_meta(self, dim, keepdim);
}

void argmin_kernel(const Tensor& out, const Tensor& self, std::optional<std::int64_t> dim,
                   bool /*keepdim*/) {
  locate(End::Least, nullptr, out, self, dim);
}

}  // namespace rushlight::ops
