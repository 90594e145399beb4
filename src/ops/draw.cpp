#include "ops/draw.h"

#include <bit>
#include <cmath>
#include <limits>

#include "core/backend.h"
#include "core/fail.h"
#include "core/generator.h"
#include "ops/output.h"

namespace rushlight::ops {
namespace {

/// The step between the floating-point numbers near an integer, less one.
std::int64_t lost_bits(std::int64_t value, ScalarType dtype) {
  const auto bits = static_cast<std::uint64_t>(value);
  const int excess =
      static_cast<int>(std::bit_width(value < 0 ? 0 - bits : bits)) - digits_of(dtype);
  return excess > 0 ? (std::int64_t{1} << excess) - 1 : 0;
}

}  // namespace

Law normal_law(ScalarType dtype, double mean, double deviation) {
  check_dtype("the result", to_real(dtype), kFloatingDTypes);
  if (!(deviation >= 0)) fail("std is {}; expected std >= 0.0", deviation);
  // The two parts of a complex number share its variance.
  return {Distribution::Normal, is_complex(dtype) ? deviation * std::sqrt(0.5) : deviation, mean};
}

Law integer_law(ScalarType dtype, std::int64_t first, std::int64_t last) {
  if (is_complex(dtype)) fail<DTypeError>("the result has dtype {}; expected a real one", dtype);
  for (const std::int64_t bound : {first, last}) {
    if (dtype == kBool ? bound >> 1 != 0 : !Scalar(bound).fits(dtype)) {
      fail("the integers go from {} to {}, which is out of bounds for {}", first, last, dtype);
    }
  }
  if (is_floating_point(dtype)) {
    // Moved inwards to numbers that the dtype holds, so that no result is rounded out of the range.
    const std::int64_t top = last & ~lost_bits(last, dtype);
    if (top < first) fail("{} holds no integer from {} to {}", dtype, first, last);
    first = (first + lost_bits(first, dtype)) & ~lost_bits(first, dtype);
    last = top;
  }
  const auto start = static_cast<std::uint64_t>(first);
  return {.distribution = Distribution::Integers,
          .first = start,
          .count = static_cast<std::uint64_t>(last) - start + 1};
}

std::int64_t last_exact_integer(ScalarType dtype) {
  if (dtype == kBool) return 1;
  if (kind_of(dtype) > NumberKind::Integer) return std::int64_t{1} << digits_of(to_real(dtype));
  const auto unused = 64 - 8 * element_size(dtype) + (is_signed(dtype) || dtype == kUInt64 ? 1 : 0);
  return static_cast<std::int64_t>(std::numeric_limits<std::uint64_t>::max() >> unused);
}

TensorSpec random_spec(IntArrayRef size, ScalarType dtype, Device device,
                       OptionalRef<Generator> generator) {
  check_generator(generator, device);
  return {size, dtype, device};
}

void draw(const Tensor& out, const Law& law, OptionalRef<Generator> generator) {
  RandomPlan plan{law, elements_of(out), out.is_complex() ? 2 * out.numel() : out.numel()};
  plan.output.dtype = to_real(out.dtype());
  const int per_block = elements_per_block(drawn_dtype(law.distribution, plan.output.dtype));
  const RandomPosition position =
      claim_random_blocks(generator, out.device(), (plan.numel + per_block - 1) / per_block);
  plan.seed = position.seed;
  plan.counter = position.counter;
  backend_of(out).random(plan);
}

Tensor drawn(IntArrayRef size, ScalarType dtype, Device device, const Law& law,
             OptionalRef<Generator> generator) {
  Tensor out = allocate(random_spec(size, dtype, device, generator));
  if (needs_kernel(out)) draw(out, law, generator);
  return out;
}

void draw_in_place(const Tensor& self, const Law& law, OptionalRef<Generator> generator) {
  check_writable({"input", self});
  if (needs_kernel(self) && is_dense(self) && !has_lazy_flag(self)) {
    check_generator(generator, self.device());
    draw(self, law, generator);
  } else {
    copy_elements(self, drawn(self.sizes(), self.dtype(), self.device(), law, generator));
  }
  count_write(self);
}

}  // namespace rushlight::ops
