// The operators of `fft`: their arguments are settled here, and three kernels do the work.

#include "core/plans/fft.h"

#include <algorithm>
#include <cmath>

#include "core/backend.h"
#include "core/dtypes.h"
#include "core/fail.h"
#include "generated/fft_parts.h"
#include "ops/conversions.h"
#include "ops/huge_sizes.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

using Length = std::optional<std::int64_t>;
using Norm = std::optional<std::string_view>;

enum class Form : std::uint8_t { Full, ToHalf, FromHalf };

struct Transform {
  Form form;
  bool inverse;
};

constexpr Transform kFft{Form::Full, false};
constexpr Transform kIfft{Form::Full, true};
constexpr Transform kRfft{Form::ToHalf, false};
constexpr Transform kIhfft{Form::ToHalf, true};
constexpr Transform kHfft{Form::FromHalf, false};
constexpr Transform kIrfft{Form::FromHalf, true};

/// Stands in `s` for the length that suits the input.
constexpr std::int64_t kOwnLength = -1;

/// The dimensions as they lie in a result, outermost first. As in PyTorch the transformed ones come
/// last, and otherwise the input's order is kept.
DimVector memory_order(const Tensor& self, IntArrayRef dims, Form form) {
  const DimSet transformed = wrap_dims(dims, self.dim());
  const auto group = [&](std::int64_t dim) {
    if (!transformed[dim]) return 0;
    return (form == Form::Full ? self.size(dim) > 1 : dim == dims.back()) ? 2 : 1;
  };
  const DimVector by_stride = innermost_first(self.strides());
  DimVector order;
  for (int wanted = 0; wanted < 3; ++wanted) {
    for (std::size_t i = by_stride.size(); i-- > 0;) {
      if (group(by_stride[i]) == wanted) order.push_back(by_stride[i]);
    }
  }
  return order;
}

TensorSpec result_spec(const Tensor& self, IntArrayRef dims, Form form, std::int64_t last_size) {
  DimVector shape = self.sizes();
  shape[dims.back()] = last_size;
  DimVector order = memory_order(self, dims, form);
  std::ranges::reverse(order);
  const ScalarType dtype =
      form == Form::FromHalf ? to_real(self.dtype()) : to_complex(self.dtype());
  return {shape, dense_strides(shape, order), dtype, self.device()};
}

FftKind kind_for(Form form, const Tensor& self) {
  if (form == Form::Full) {
    return self.is_complex() ? FftKind::ComplexToComplex : FftKind::RealToComplex;
  }
  return form == Form::ToHalf ? FftKind::RealToHalf : FftKind::HalfToReal;
}

void run_kernel(const Tensor& out, const Tensor& self, IntArrayRef dims, Transform how,
                double scale) {
  // A dimension of size 1 changes nothing, but the kernels want one to transform.
  DimVector kept;
  const DimVector order = memory_order(self, dims, how.form);
  for (const std::int64_t dim : order) {
    if (self.size(dim) > 1 || dim == order.back()) kept.push_back(dim);
  }
  const auto arranged = [&](const Tensor& tensor) {
    DimVector sizes;
    DimVector strides;
    for (const std::int64_t dim : kept) {
      sizes.push_back(tensor.size(dim));
      strides.push_back(tensor.stride(dim));
    }
    return restride(tensor, sizes, strides, tensor.storage_offset());
  };
  const DimSet transformed = wrap_dims(dims, self.dim());
  backend_of(out).fft(
      {.kind = kind_for(how.form, self),
       .output = arranged(out),
       .input = arranged(self.is_neg() ? plain_contiguous(self) : self),
       .rank = std::ranges::count_if(kept, [&](std::int64_t dim) { return transformed[dim]; }),
       .inverse = how.inverse,
       .scale = scale});
}

/// The dimensions, counted from 0, that `dim` names, or else the last `count`.
DimVector chosen_dims(const Tensor& self, OptionalIntArrayRef dim, std::int64_t count) {
  DimVector dims;
  if (!dim) {
    for (std::int64_t own = self.dim() - count; own < self.dim(); ++own) dims.push_back(own);
    return dims;
  }
  if (self.dim() == 0 && !dim->empty()) {
    fail<IndexError>("input is 0-d; expected it to have the dimensions {}", *dim);
  }
  for (const std::int64_t named : *dim) dims.push_back(wrap_dim(named, self.dim()));
  return dims;
}

DimVector transformed_dims(const Tensor& self, OptionalIntArrayRef s, OptionalIntArrayRef dim) {
  if (s && dim && s->size() != dim->size()) {
    fail<ShapeError>("s is {}; expected a length for each of dim, {}", *s, *dim);
  }
  if (s && !dim && std::ssize(*s) > self.dim()) {
    fail<ShapeError>("s is {}; expected at most a length for each dimension of shape {}", *s,
                     self.sizes());
  }
  DimVector dims = chosen_dims(self, dim, s ? std::ssize(*s) : self.dim());
  wrap_dims(dims, self.dim());
  return dims;
}

DimVector lengths_of(const Tensor& self, OptionalIntArrayRef s, IntArrayRef dims, Form form) {
  DimVector lengths;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    const std::int64_t size = self.size(dims[i]);
    const bool is_half = form == Form::FromHalf && i + 1 == dims.size();
    const std::int64_t given = s ? (*s)[i] : kOwnLength;
    const bool is_doubled = is_half && given == kOwnLength;
    lengths.push_back(given == kOwnLength ? size : given);
    if (is_doubled) lengths.back() = add_sizes(size - 1, size - 1);
    if (lengths.back() < 1) {
      fail<ShapeError>(
          "the transform along dimension {} of shape {} has length {}; expected at least 1",
          dims[i], self.sizes(), lengths.back());
    }
  }
  return lengths;
}

double scale_for(Norm norm, bool inverse, IntArrayRef lengths) {
  const auto count = static_cast<double>(checked_numel(lengths));
  const std::string_view name = norm.value_or("backward");
  if (name == "ortho") return 1 / std::sqrt(count);
  if (name != "backward" && name != "forward") {
    fail("norm is '{}'; expected 'backward', 'forward' or 'ortho'", name);
  }
  return (name == "backward") == inverse ? 1 / count : 1;
}

/// Cut, or padded with zeros, at the end of each of `dims`.
Tensor resized(Tensor x, IntArrayRef dims, IntArrayRef sizes) {
  DimVector pad(2 * x.dim(), 0);
  bool grows = false;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    const std::int64_t lack = sizes[i] - x.size(dims[i]);
    if (lack < 0) x = x.narrow(dims[i], 0, sizes[i]);
    if (lack > 0) pad[2 * (x.dim() - dims[i]) - 1] = lack;
    grows |= lack > 0;
  }
  return grows ? constant_pad_nd(x, pad) : x;
}

Tensor promoted(const Tensor& self, Form form) {
  if (form == Form::ToHalf && self.is_complex()) {
    fail<TypeError>("input has dtype {}; expected a real one", self.dtype());
  }
  const bool is_whole = kind_of(self.dtype()) < NumberKind::Floating;
  ScalarType dtype =
      compute_dtype(is_whole ? default_dtype_for(NumberKind::Floating) : self.dtype());
  if (form == Form::FromHalf) dtype = to_complex(dtype);
  return dtype == self.dtype() ? self : self.to(dtype);
}

Tensor over_dims(Transform how, const Tensor& self, OptionalIntArrayRef s, OptionalIntArrayRef dim,
                 Norm norm) {
  const DimVector dims = transformed_dims(self, s, dim);
  DimVector sizes = lengths_of(self, s, dims, how.form);
  const double scale = scale_for(norm, how.inverse, sizes);
  const Tensor x = promoted(self, how.form);
  if (dims.empty()) {
    if (how.form != Form::Full) fail("no dimension is transformed; expected at least one");
    return x.is_complex() ? x.clone() : x.to(to_complex(x.dtype()));
  }
  if (how.form == Form::Full) return _fft_full(resized(x, dims, sizes), dims, how.inverse, scale);
  if (how.form == Form::ToHalf) {
    return _fft_to_half(resized(x, dims, sizes), dims, how.inverse, scale);
  }
  const std::int64_t length = sizes.back();
  sizes.back() = length / 2 + 1;
  const Tensor result = _fft_from_half(resized(x, dims, sizes), dims, length, how.inverse, scale);
  return self.dtype() == kHalf ? result.to(kHalf) : result;
}

Tensor along_dim(Transform how, const Tensor& self, Length n, std::int64_t dim, Norm norm) {
  if (n && *n < 1) fail<ShapeError>("n is {}; expected at least 1", *n);
  const std::int64_t length = n.value_or(kOwnLength);
  return over_dims(how, self, IntArrayRef(length), IntArrayRef(dim), norm);
}

Tensor rolled_by_half(const Tensor& self, OptionalIntArrayRef dim, std::int64_t direction) {
  const DimVector dims = chosen_dims(self, dim, self.dim());
  if (dims.empty()) return self.clone();
  DimVector shifts;
  for (const std::int64_t own : dims) shifts.push_back(direction * (self.size(own) / 2));
  return self.roll(shifts, dims);
}

/// `count` of the frequencies of `n` samples, rising from number `first`.
Tensor frequencies(std::int64_t first, std::int64_t count, std::int64_t n, double d,
                   const TensorOptions& options) {
  if (n < 0) fail<ShapeError>("n is {}; expected at least 0", n);
  const ScalarType dtype = options.dtype_opt().value_or(default_dtype_for(NumberKind::Floating));
  if (kind_of(dtype) < NumberKind::Floating) {
    fail<DTypeError>("the dtype is {}; expected a floating or complex one", dtype);
  }
  const TensorOptions wide = TensorOptions(widest_real(options.device())).device(options.device());
  return (arange(first, first + count, 1, wide) / (static_cast<double>(n) * d)).to(dtype);
}

}  // namespace

TensorSpec fft_full_meta(const Tensor& self, IntArrayRef dims, bool /*inverse*/, double /*scale*/) {
  return result_spec(self, dims, Form::Full, self.size(dims.back()));
}

void fft_full_kernel(const Tensor& out, const Tensor& self, IntArrayRef dims, bool inverse,
                     double scale) {
  run_kernel(out, self, dims, {Form::Full, inverse}, scale);
}

TensorSpec fft_to_half_meta(const Tensor& self, IntArrayRef dims, bool /*inverse*/,
                            double /*scale*/) {
  return result_spec(self, dims, Form::ToHalf, self.size(dims.back()) / 2 + 1);
}

void fft_to_half_kernel(const Tensor& out, const Tensor& self, IntArrayRef dims, bool inverse,
                        double scale) {
  run_kernel(out, self, dims, {Form::ToHalf, inverse}, scale);
}

TensorSpec fft_from_half_meta(const Tensor& self, IntArrayRef dims, std::int64_t length,
                              bool /*inverse*/, double /*scale*/) {
  return result_spec(self, dims, Form::FromHalf, length);
}

void fft_from_half_kernel(const Tensor& out, const Tensor& self, IntArrayRef dims,
                          std::int64_t /*length*/, bool inverse, double scale) {
  run_kernel(out, self, dims, {Form::FromHalf, inverse}, scale);
}

// Each transform comes for one dimension, for two and for any number.
#define RUSHLIGHT_TRANSFORM(name, how)                                                       \
  Tensor fft_##name##_composite(const Tensor& self, Length n, std::int64_t dim, Norm norm) { \
    return along_dim(how, self, n, dim, norm);                                               \
  }                                                                                          \
  Tensor fft_##name##2_composite(const Tensor& self, OptionalIntArrayRef s, IntArrayRef dim, \
                                 Norm norm) {                                                \
    return over_dims(how, self, s, dim, norm);                                               \
  }                                                                                          \
  Tensor fft_##name##n_composite(const Tensor& self, OptionalIntArrayRef s,                  \
                                 OptionalIntArrayRef dim, Norm norm) {                       \
    return over_dims(how, self, s, dim, norm);                                               \
  }

RUSHLIGHT_TRANSFORM(fft, kFft)
RUSHLIGHT_TRANSFORM(ifft, kIfft)
RUSHLIGHT_TRANSFORM(rfft, kRfft)
RUSHLIGHT_TRANSFORM(irfft, kIrfft)
RUSHLIGHT_TRANSFORM(hfft, kHfft)
RUSHLIGHT_TRANSFORM(ihfft, kIhfft)

#undef RUSHLIGHT_TRANSFORM

Tensor fft_fftshift_composite(const Tensor& self, OptionalIntArrayRef dim) {
  return rolled_by_half(self, dim, 1);
}

Tensor fft_ifftshift_composite(const Tensor& self, OptionalIntArrayRef dim) {
  return rolled_by_half(self, dim, -1);
}

Tensor fft_fftfreq_composite(std::int64_t n, double d, const TensorOptions& options) {
  return fft::ifftshift(frequencies(-(n / 2), n, n, d, options));
}

Tensor fft_rfftfreq_composite(std::int64_t n, double d, const TensorOptions& options) {
  return frequencies(0, n / 2 + 1, n, d, options);
}

}  // namespace rushlight::ops
