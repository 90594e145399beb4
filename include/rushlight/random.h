#pragma once

// Generators, and the random factories with ATen's order of arguments: the generator first.

#include <cstdint>

#include "rushlight/generated/functions.h"
#include "rushlight/generator.h"

namespace rushlight {

inline Tensor rand(IntArrayRef size, OptionalRef<Generator> generator,
                   const TensorOptions& options = {}) {
  return rand(size, options, generator);
}
inline Tensor randn(IntArrayRef size, OptionalRef<Generator> generator,
                    const TensorOptions& options = {}) {
  return randn(size, options, generator);
}
inline Tensor randint(std::int64_t high, IntArrayRef size, OptionalRef<Generator> generator,
                      const TensorOptions& options = {}) {
  return randint(high, size, options, generator);
}
inline Tensor randint(std::int64_t low, std::int64_t high, IntArrayRef size,
                      OptionalRef<Generator> generator, const TensorOptions& options = {}) {
  return randint(low, high, size, options, generator);
}

}  // namespace rushlight
