#pragma once

// What each optimiser does to one parameter and its state. The branches depend on the form alone.

#include <array>

#include "core/plans/update.h"
#include "rushlight/lanes.h"

namespace rushlight::math {

template <RealLanes V>
class Updater {
 public:
  using Elements = std::array<V, update::kArrays>;
  using Factors = std::array<V, update::kFactors>;

  RUSHLIGHT_INLINE Updater(update::Form form, const Factors& factors)
      : form_(form), factors_(factors) {}

  RUSHLIGHT_INLINE void apply(Elements& x) const {
    const V& rate = factors_[kRate];
    V& param = x[kParam];
    if (form_.rule == Rule::Scale) {
      param = param * rate;
    } else if (form_.rule == Rule::Clamp) {
      const V raised = select(param < -rate, -rate, param);
      param = select(rate < raised, rate, raised);
    } else {
      V gradient = x[kGrad] * factors_[kSign];
      if (form_.decay == Decay::OfGradient) gradient = gradient + factors_[kDecay] * param;
      if (form_.decay == Decay::OfParameter) param = param - rate * factors_[kDecay] * param;
      param = param - rate * direction(gradient, x);
    }
  }

 private:
  using Rule = update::Rule;
  using Decay = update::Decay;
  using enum update::Array;
  using enum update::Factor;

  /// Advances the state, and gives the step for a learning rate of 1.
  RUSHLIGHT_INLINE V direction(const V& gradient, Elements& x) const {
    if (form_.rule == Rule::Sgd) return form_.has(kAverage) ? momentum(gradient, x) : gradient;
    if (form_.rule == Rule::Adamax) return adamax(gradient, x);
    x[kSquares] = with_square(x[kSquares], gradient);
    switch (form_.rule) {
      case Rule::Adam: return adam(gradient, x);
      case Rule::Rmsprop: return rmsprop(gradient, x);
      case Rule::Adagrad: return factors_[kGradientShare] * gradient / divisor(x[kSquares]);
      case Rule::Adadelta: return adadelta(gradient, x);
      default: return momentum(gradient, x);
    }
  }

  RUSHLIGHT_INLINE V with_term(const V& average, const V& term) const {
    return factors_[kKeep] * average + factors_[kTake] * term;
  }
  RUSHLIGHT_INLINE V with_square(const V& average, const V& term) const {
    return factors_[kKeepSquares] * average + factors_[kTakeSquares] * term * term;
  }
  RUSHLIGHT_INLINE V divisor(const V& squares) const {
    return square_root(squares) * factors_[kRootScale] + factors_[kEpsilon];
  }

  RUSHLIGHT_INLINE V momentum(const V& gradient, Elements& x) const {
    x[kAverage] = with_term(x[kAverage], gradient);
    const V share = factors_[kAverageShare] * x[kAverage];
    return form_.looks_ahead ? share + factors_[kGradientShare] * gradient : share;
  }

  /// AMSGrad keeps the greatest average of squares in `kExtra`.
  RUSHLIGHT_INLINE V adam(const V& gradient, Elements& x) const {
    if (form_.has(kExtra)) x[kExtra] = larger(x[kExtra], x[kSquares]);
    return momentum(gradient, x) / divisor(form_.has(kExtra) ? x[kExtra] : x[kSquares]);
  }

  /// `kSquares` holds a fading maximum of magnitudes instead.
  RUSHLIGHT_INLINE V adamax(const V& gradient, Elements& x) const {
    x[kSquares] =
        larger(factors_[kKeepSquares] * x[kSquares], magnitude(gradient) + factors_[kEpsilon]);
    return momentum(gradient, x) / x[kSquares];
  }

  /// It is centred if it has `kAverage`, and `kExtra` is its momentum.
  RUSHLIGHT_INLINE V rmsprop(const V& gradient, Elements& x) const {
    V variance = x[kSquares];
    if (form_.has(kAverage)) {
      x[kAverage] = with_term(x[kAverage], gradient);
      variance = variance - x[kAverage] * x[kAverage];
      // Under a steady gradient, rounding takes it below zero.
      variance = select(variance < V(0), V(0), variance);
    }
    V scaled = gradient / divisor(variance);
    if (!form_.has(kExtra)) return scaled;
    return x[kExtra] = factors_[kAverageShare] * x[kExtra] + scaled;
  }

  /// `kExtra` is the average of the squared steps.
  RUSHLIGHT_INLINE V adadelta(const V& gradient, Elements& x) const {
    const V& epsilon = factors_[kEpsilon];
    V step = square_root(x[kExtra] + epsilon) / square_root(x[kSquares] + epsilon) * gradient;
    x[kExtra] = with_square(x[kExtra], step);
    return step;
  }

  update::Form form_;
  Factors factors_;
};

}  // namespace rushlight::math
