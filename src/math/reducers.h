#pragma once

// Which reducer serves each reduction, and in which compute dtypes.

#include "core/plans/reduce.h"
#include "math/dtypes.h"
#include "math/reducers/extremes.h"
#include "math/reducers/powers.h"
#include "math/reducers/squares.h"
#include "math/reducers/totals.h"

namespace rushlight::math {

namespace detail {

template <template <class> class Reducer, class Term, class... Others, class Visit>
RUSHLIGHT_INLINE auto visit_among(ScalarType compute, const Visit& visit) {
  if constexpr (sizeof...(Others) > 0) {
    if (kDTypeIn<Term> != compute) return visit_among<Reducer, Others...>(compute, visit);
  }
  return visit(std::type_identity<Reducer<Term>>());
}

}  // namespace detail

/// Returns `visit(std::type_identity<R>())` for the reducer `R` over the family of lanes of `F32`.
template <RealLanes F32, class Visit>
RUSHLIGHT_INLINE auto visit_reducer(Reduction reduction, ScalarType compute, const Visit& visit) {
  using detail::visit_among;
  using F64 = typename F32::template With<double>;
  using C32 = Complex<F32>;
  using C64 = Complex<F64>;
  using I32 = Signed<F32>;
  using I64 = Signed<F64>;
  using U64 = Unsigned<F64>;
  switch (reduction) {
    case Reduction::Sum: return visit_among<Sum, I64, F32, F64, C32, C64>(compute, visit);
    case Reduction::Mean: return visit_among<Mean, F32, F64, C32, C64>(compute, visit);
    case Reduction::NanSum: return visit_among<NanSum, F32, F64, C32, C64>(compute, visit);
    case Reduction::NanMean: return visit_among<NanMean, F32, F64, C32, C64>(compute, visit);
    case Reduction::Product: return visit_among<Product, I64, F32, F64, C32, C64>(compute, visit);
    case Reduction::Nonzero: return visit_among<Nonzero, I32, I64, F32, F64>(compute, visit);
    case Reduction::Extremes: return visit_among<Extremes, I32, I64, U64, F32, F64>(compute, visit);
    case Reduction::FirstExtreme:
      return visit_among<FirstExtreme, I32, I64, U64, F32, F64>(compute, visit);
    case Reduction::Magnitudes: return visit_among<Magnitudes, F32, F64>(compute, visit);
    case Reduction::Norm2: return visit_among<Norm2, F32, F64>(compute, visit);
    case Reduction::NormP: return visit_among<NormP, F32, F64>(compute, visit);
    case Reduction::Moments: return visit_among<Moments, F32, F64>(compute, visit);
    case Reduction::LogSumExp: break;
  }
  return visit_among<LogSumExp, F32, F64>(compute, visit);
}

}  // namespace rushlight::math
