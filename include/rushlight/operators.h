#pragma once

// C++'s operators on tensors, and overloads that only C++ needs.

#include "rushlight/generated/functions.h"
#include "rushlight/tensor.h"

namespace rushlight {

// Without these, a dimension would be taken for the flag `unbiased`.
inline Tensor var(const Tensor& self, int dim) { return self.var(dim); }
inline Tensor std(const Tensor& self, int dim) { return self.std(dim); }
inline std::tuple<Tensor, Tensor> var_mean(const Tensor& self, int dim) {
  return var_mean(self, IntArrayRef{dim});
}
inline std::tuple<Tensor, Tensor> std_mean(const Tensor& self, int dim) {
  return std_mean(self, IntArrayRef{dim});
}

inline Tensor operator-(const Tensor& self) { return neg(self); }
inline Tensor operator~(const Tensor& self) { return bitwise_not(self); }

// `mirrored` gives the same result with its arguments swapped.
#define RUSHLIGHT_COMPARISON(symbol, function, mirrored)                   \
  inline Tensor operator symbol(const Tensor& left, const Tensor& right) { \
    return function(left, right);                                          \
  }                                                                        \
  inline Tensor operator symbol(const Tensor& left, const Scalar& right) { \
    return function(left, right);                                          \
  }                                                                        \
  inline Tensor operator symbol(const Scalar& left, const Tensor& right) { \
    return mirrored(right, left);                                          \
  }

#define RUSHLIGHT_ARITHMETIC(symbol, function)                                          \
  inline Tensor operator symbol(const Tensor& left, const Operand& right) {             \
    return function(left, right);                                                       \
  }                                                                                     \
  inline Tensor operator symbol(const Scalar& left, const Tensor& right) {              \
    return function(left, right);                                                       \
  }                                                                                     \
  inline const Tensor& operator symbol## = (const Tensor& left, const Operand& right) { \
    return function##_(left, right);                                                    \
  }

RUSHLIGHT_ARITHMETIC(+, add)
RUSHLIGHT_ARITHMETIC(-, sub)
RUSHLIGHT_ARITHMETIC(*, mul)
RUSHLIGHT_ARITHMETIC(/, div)
RUSHLIGHT_ARITHMETIC(%, remainder)
RUSHLIGHT_ARITHMETIC(&, bitwise_and)
RUSHLIGHT_ARITHMETIC(|, bitwise_or)
RUSHLIGHT_ARITHMETIC(^, bitwise_xor)
RUSHLIGHT_COMPARISON(==, eq, eq)
RUSHLIGHT_COMPARISON(!=, ne, ne)
RUSHLIGHT_COMPARISON(<, lt, gt)
RUSHLIGHT_COMPARISON(<=, le, ge)
RUSHLIGHT_COMPARISON(>, gt, lt)
RUSHLIGHT_COMPARISON(>=, ge, le)

#undef RUSHLIGHT_ARITHMETIC
#undef RUSHLIGHT_COMPARISON

}  // namespace rushlight
