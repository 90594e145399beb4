#pragma once

// What the kernels of LU have in common.

#include <complex>
#include <cstdint>

#include "core/plans/lu.h"
#include "gpu/kernels/matrix_argument.h"
#include "math/determinant.h"

namespace rushlight::gpu {

/// Where a kernel puts determinants, as `LuPlan` describes.
template <class T>
class DeterminantArgument {
  using Real = decltype(std::real(T()));

 public:
  DeterminantArgument(const LuPlan& plan)
      : values_(plan.determinant), logarithms_(plan.logarithm), polar_(plan.logarithm.defined()) {}

  void store(U32 member, const math::Determinant<Traced<T>>& product) const {
    const Pointer<T> value = values_.at(member, 0, 0);
    when(
        polar_() == 0, [&] { value.store(0, product.value()); },
        [&] {
          const auto [sign, logarithm] = product.polar();
          value.store(0, sign);
          logarithms_.at(member, 0, 0).store(0, logarithm);
        });
  }

 private:
  MatricesArgument<T> values_;
  MatricesArgument<Real> logarithms_;
  Argument<std::uint32_t> polar_;
};

/// A determinant that a loop builds up.
template <class Entry>
class RunningDeterminant {
  using Product = math::Determinant<Entry>;

 public:
  Product get() const { return {fraction_, exponent_}; }

  void take_pivot(const Entry& pivot, Condition exchanged) {
    const Product product = get() * Product::of_pivot(pivot, exchanged);
    fraction_ = product.fraction;
    exponent_ = product.exponent;
  }

 private:
  Variable<Entry> fraction_{Product::one().fraction};
  Variable<typename Product::V> exponent_;
};

/// Keeps the position from 1 of the first pivot that is zero.
template <class Entry>
void note_pivot(Variable<I32>& info, const Entry& pivot, U32 step) {
  info = select(math::is_zero_entry(pivot) & (info.get() == 0), cast<std::int32_t>(step + 1), info);
}

}  // namespace rushlight::gpu
