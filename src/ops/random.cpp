#include <cmath>
#include <cstring>

#include "core/fail.h"
#include "generated/random_parts.h"
#include "ops/conversions.h"
#include "ops/draw.h"
#include "ops/output.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

using OptionalGenerator = OptionalRef<Generator>;

/// The largest number of the dtype below what `x` is rounded to.
double number_below(double x, ScalarType dtype) {
  return visit_dtype(dtype, [&]<class T>(std::type_identity<T>) -> double {
    if constexpr (is_floating_point(dtype_of<T>)) {
      constexpr std::uint64_t kSign = std::uint64_t{1} << (8 * sizeof(T) - 1);
      T number = Scalar(x).to<T>();
      std::uint64_t bits = 0;
      std::memcpy(&bits, &number, sizeof(T));
      bits = bits == 0 || bits >= kSign ? (bits | kSign) + 1 : bits - 1;
      std::memcpy(static_cast<void*>(&number), &bits, sizeof(T));
      return number;
    }
    return x;
  });
}

Law uniform_law(ScalarType dtype, double from, double to) {
  const ScalarType real = to_real(dtype);
  check_dtype("the result", real, kFloatingDTypes);
  if (!(from <= to)) fail("from is {} and to is {}; expected from <= to", from, to);
  for (const double number : {from, to, to - from}) {
    if (!std::isfinite(number) || !Scalar(number).fits(real)) {
      fail("from is {} and to is {}; expected them and their difference to fit {}", from, to, real);
    }
  }
  return {Distribution::Uniform, to - from, from, std::max(number_below(to, real), from)};
}

Law range_law(ScalarType dtype, std::int64_t from, std::int64_t to) {
  if (from >= to) fail("the range is from {} to {}; expected its start to be less", from, to);
  return integer_law(dtype, from, to - 1);
}

TensorSpec real_spec(IntArrayRef size, const TensorOptions& options, OptionalGenerator generator) {
  check_dtype("the result", to_real(options.dtype()), kFloatingDTypes);
  return random_spec(size, options.dtype(), options.device(), generator);
}

/// The generated code gives the result its gradient, once it has been filled.
Tensor blank_like(const Tensor& self, const TensorOptions& options,
                  std::optional<MemoryFormat> memory_format) {
  return empty_like(self, options.requires_grad(false), memory_format);
}

void check_positive(const char* name, double value) {
  if (!(value > 0)) fail("{} is {}; expected {} > 0.0", name, value, name);
}

void overwrite(const Tensor& self, const Tensor& values) {
  copy_elements(self, values);
  count_write(self);
}

}  // namespace

TensorSpec rand_meta(IntArrayRef size, const TensorOptions& options, OptionalGenerator generator) {
  return real_spec(size, options, generator);
}
void rand_kernel(const Tensor& out, IntArrayRef /*size*/, const TensorOptions& /*options*/,
                 OptionalGenerator generator) {
  draw(out, {Distribution::Uniform}, generator);
}

TensorSpec randn_meta(IntArrayRef size, const TensorOptions& options, OptionalGenerator generator) {
  return real_spec(size, options, generator);
}
void randn_kernel(const Tensor& out, IntArrayRef /*size*/, const TensorOptions& /*options*/,
                  OptionalGenerator generator) {
  draw(out, normal_law(out.dtype(), 0, 1), generator);
}

TensorSpec randint_meta(std::int64_t low, std::int64_t high, IntArrayRef size,
                        const TensorOptions& options, OptionalGenerator generator) {
  const ScalarType dtype = options.dtype_opt().value_or(kLong);
  range_law(dtype, low, high);
  return random_spec(size, dtype, options.device(), generator);
}
void randint_kernel(const Tensor& out, std::int64_t low, std::int64_t high, IntArrayRef /*size*/,
                    const TensorOptions& /*options*/, OptionalGenerator generator) {
  draw(out, range_law(out.dtype(), low, high), generator);
}

TensorSpec randint_from_zero_meta(std::int64_t high, IntArrayRef size, const TensorOptions& options,
                                  OptionalGenerator generator) {
  return randint_meta(0, high, size, options, generator);
}
void randint_from_zero_kernel(const Tensor& out, std::int64_t high, IntArrayRef size,
                              const TensorOptions& options, OptionalGenerator generator) {
  randint_kernel(out, 0, high, size, options, generator);
}

Tensor rand_like_composite(const Tensor& self, const TensorOptions& options,
                           std::optional<MemoryFormat> memory_format, OptionalGenerator generator) {
  return blank_like(self, options, memory_format).uniform_(0, 1, generator);
}

Tensor randn_like_composite(const Tensor& self, const TensorOptions& options,
                            std::optional<MemoryFormat> memory_format,
                            OptionalGenerator generator) {
  return blank_like(self, options, memory_format).normal_(0, 1, generator);
}

Tensor randint_like_composite(const Tensor& self, std::int64_t low, std::int64_t high,
                              const TensorOptions& options,
                              std::optional<MemoryFormat> memory_format,
                              OptionalGenerator generator) {
  return blank_like(self, options, memory_format).random_(low, high, generator);
}

Tensor randint_like_from_zero_composite(const Tensor& self, std::int64_t high,
                                        const TensorOptions& options,
                                        std::optional<MemoryFormat> memory_format,
                                        OptionalGenerator generator) {
  return randint_like_composite(self, 0, high, options, memory_format, generator);
}

void uniform_inplace_primitive(const Tensor& self, double from, double to,
                               OptionalGenerator generator) {
  draw_in_place(self, uniform_law(self.dtype(), from, to), generator);
}

void normal_inplace_primitive(const Tensor& self, double mean, double std,
                              OptionalGenerator generator) {
  draw_in_place(self, normal_law(self.dtype(), mean, std), generator);
}

void log_normal_inplace_primitive(const Tensor& self, double mean, double std,
                                  OptionalGenerator generator) {
  check_dtype("input", self.dtype(), kFloatingDTypes);
  check_positive("std", std);
  check_writable({"input", self});
  const ScalarType dtype = compute_dtype(self.dtype());
  overwrite(
      self,
      drawn(self.sizes(), dtype, self.device(), normal_law(dtype, mean, std), generator).exp_());
}

void exponential_inplace_primitive(const Tensor& self, double lambd, OptionalGenerator generator) {
  check_dtype("input", self.dtype(), kFloatingDTypes);
  check_positive("lambd", lambd);
  draw_in_place(self, {Distribution::Exponential, 1 / lambd}, generator);
}

void cauchy_inplace_primitive(const Tensor& self, double median, double sigma,
                              OptionalGenerator generator) {
  check_dtype("input", self.dtype(), kFloatingDTypes);
  check_positive("sigma", sigma);
  draw_in_place(self, {Distribution::Cauchy, sigma, median}, generator);
}

void geometric_inplace_primitive(const Tensor& self, double p, OptionalGenerator generator) {
  if (self.dtype() == kBool || self.is_complex()) {
    fail<NotImplementedError>("input has dtype {}; expected an integer or floating-point one",
                              self.dtype());
  }
  if (std::isnan(p) || p <= 0 || p >= 1) fail("p is {}; expected it to be in (0, 1)", p);
  check_writable({"input", self});
  const bool needs_digits = self.element_size() >= 4 && self.dtype() != kFloat;
  const ScalarType dtype = needs_digits ? widest_real(self.device()) : kFloat;
  const Law waiting_time{Distribution::Exponential, -1 / std::log1p(-p)};
  overwrite(self, drawn(self.sizes(), dtype, self.device(), waiting_time, generator).ceil_());
}

void random_inplace_primitive(const Tensor& self, std::int64_t from, std::optional<std::int64_t> to,
                              OptionalGenerator generator) {
  const ScalarType dtype = self.dtype();
  if (to) return draw_in_place(self, range_law(dtype, from, *to), generator);
  const std::int64_t last = last_exact_integer(dtype);
  if (from > last) fail("from is {}; expected at most {} for {}", from, last, dtype);
  draw_in_place(self, integer_law(dtype, from, last), generator);
}

void random_from_zero_inplace_composite(const Tensor& self, std::int64_t to,
                                        OptionalGenerator generator) {
  self.random_(0, to, generator);
}

void random_any_inplace_composite(const Tensor& self, OptionalGenerator generator) {
  self.random_(0, std::nullopt, generator);
}

}  // namespace rushlight::ops
