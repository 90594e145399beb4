#include "cpu/simd/reduce_loops.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

template <class... Arguments>
constexpr ReduceKernel kKernel = ReduceLoops<Arguments...>::kernel();

/// For the lightest reducers, converting narrow terms in a buffer would cost more than the work.
template <class R>
const ReduceKernel& kernel_for(ScalarType stored) {
  using Floats = Vector<float>;
  if constexpr (std::is_same_v<R, math::Sum<Floats>> || std::is_same_v<R, math::Mean<Floats>>) {
    if (stored == kHalf) return kKernel<R, Half>;
    if (stored == kBFloat16) return kKernel<R, BFloat16>;
  } else if constexpr (std::is_same_v<R, math::Nonzero<Vector<std::int32_t>>>) {
    if (stored == kBool) return kKernel<R, bool>;
  }
  return kKernel<R>;
}

}  // namespace

const ReduceKernel& find_reduce_kernel(Reduction reduction, ScalarType compute, ScalarType stored) {
  return *math::visit_reducer<Vector<float>>(
      reduction, compute, [&]<class R>(std::type_identity<R>) { return &kernel_for<R>(stored); });
}

}  // namespace rushlight::cpu::RUSHLIGHT_SET
