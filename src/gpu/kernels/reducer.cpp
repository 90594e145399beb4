#include "gpu/kernels/reducer.h"

#include "math/complex.h"

namespace rushlight::gpu {

Reducer::State Reducer::identity() const {
  switch (reduction) {
    case Reduction::Sum: break;
  }
  return start(I32(0));
}

Reducer::State Reducer::combine(const State& a, const State& b) const {
  const auto combine_numbers = [&]<class V>(const V& x) -> Number {
    const V y = std::get<V>(finish(b));
    switch (reduction) {
      case Reduction::Sum: break;
    }
    return x + y;
  };
  return start(std::visit(combine_numbers, finish(a)));
}

}  // namespace rushlight::gpu
