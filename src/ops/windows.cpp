#include <cmath>
#include <limits>

#include "core/fail.h"
#include "generated/map_function.h"
#include "generated/windows_parts.h"
#include "ops/checks.h"
#include "ops/conversions.h"
#include "ops/ranges.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {
namespace {

constexpr double kBlackman[] = {0.42, 0.5, 0.08};
constexpr double kHamming[] = {0.54, 0.46};
constexpr double kHann[] = {0.5, 0.5};
/// From Nuttall, "Some windows with very good sidelobe behavior" (1981).
constexpr double kNuttall[] = {0.3635819, 0.4891775, 0.1365995, 0.0106411};
constexpr double kKaiserBeta = 12;

/// The value of a sum of cosines at its ends. What is only the weights' rounding is dropped, so
/// that no window that should start at zero starts below.
double end_value(ArrayRef<double> weights) {
  double sum = 0;
  double size = 0;
  for (std::size_t j = 0; j < weights.size(); ++j) {
    sum += j % 2 == 0 ? weights[j] : -weights[j];
    size += std::abs(weights[j]);
  }
  return std::abs(sum) < size * std::numeric_limits<double>::epsilon() ? 0 : sum;
}

/// A window whose arguments are checked, and the shapes that it may take. Each is computed in
/// float64 where the device has that, and rounded once.
class Window {
 public:
  Window(std::int64_t length, bool periodic, const TensorOptions& options)
      : length_(length),
        span_(periodic && length > 1 ? length : length - 1),
        options_(options.requires_grad(false)) {}

  double centre() const { return static_cast<double>(span_) / 2; }

  Tensor triangle() const { return taper(MapFunction::TriangularTaper, {span_}); }
  Tensor sine() const { return taper(MapFunction::SineTaper, {span_}); }
  Tensor kaiser(double beta) const {
    return taper(MapFunction::KaiserTaper, {span_, std::abs(beta)});
  }
  Tensor decay(double peak, double width, bool gaussian) const {
    return make(MapFunction::DecayingTaper, {peak, width, gaussian});
  }

  /// Each cosine is 1 less twice a squared sine.
  Tensor cosines(ArrayRef<double> weights) const {
    const auto harmonic = [&](const Window& window, std::size_t j, double base) {
      const double weight = j < weights.size() ? weights[j] * (j % 2 == 0 ? -2 : 2) : 0;
      return window.taper(MapFunction::HarmonicTaper,
                          {span_, static_cast<std::int64_t>(j), weight, base});
    };
    if (weights.size() <= 2 || length_ == 1) return harmonic(*this, 1, end_value(weights));
    Window wide = *this;
    wide.options_ = options_.dtype(widest_real(options_.device()));
    const Tensor sum = harmonic(wide, 1, end_value(weights));
    for (std::size_t j = 2; j < weights.size(); ++j) sum.add_(harmonic(wide, j, 0));
    return sum.to(options_.dtype());
  }

 private:
  Tensor make(MapFunction function, std::initializer_list<Scalar> parameters) const {
    Tensor out = empty({length_}, options_);
    if (needs_kernel(out)) map_positions(out, function, widest_real(out.device()), parameters);
    return out;
  }

  /// A sole element is the peak, though it is also both ends.
  Tensor taper(MapFunction function, std::initializer_list<Scalar> parameters) const {
    return length_ == 1 ? ones({1}, options_) : make(function, parameters);
  }

  std::int64_t length_;
  /// The position of the symmetric window's last element.
  std::int64_t span_;
  TensorOptions options_;
};

Window signal_window(std::int64_t length, bool symmetric, const TensorOptions& options) {
  if (length < 0) fail<ValueError>("M is {}; expected at least 0", length);
  if (options.layout() != kStrided) {
    fail<ValueError>("the layout is {}; expected strided", options.layout());
  }
  if (options.dtype() != kFloat && options.dtype() != kDouble) {
    fail<ValueError>("the dtype is {}; expected float32 or float64", options.dtype());
  }
  return {length, !symmetric, options};
}

Window older_window(std::int64_t length, bool periodic, const TensorOptions& options) {
  if (length < 0) fail("window_length is {}; expected at least 0", length);
  check_dtype("the result", options.dtype(), kFloatingDTypes);
  return {length, periodic, options};
}

void check_positive(const char* name, double value) {
  if (!(value > 0)) fail<ValueError>("{} is {}; expected a positive number", name, value);
}

}  // namespace

Tensor windows_bartlett_composite(std::int64_t M, bool sym, const TensorOptions& options) {
  return signal_window(M, sym, options).triangle();
}

Tensor windows_blackman_composite(std::int64_t M, bool sym, const TensorOptions& options) {
  return signal_window(M, sym, options).cosines(kBlackman);
}

Tensor windows_cosine_composite(std::int64_t M, bool sym, const TensorOptions& options) {
  return signal_window(M, sym, options).sine();
}

Tensor windows_exponential_composite(std::int64_t M, std::optional<double> center, double tau,
                                     bool sym, const TensorOptions& options) {
  const Window window = signal_window(M, sym, options);
  check_positive("tau", tau);
  if (sym && center)
    fail<ValueError>("center is {}; expected none for a symmetric window", *center);
  return window.decay(center.value_or(window.centre()), tau, /*gaussian=*/false);
}

Tensor windows_gaussian_composite(std::int64_t M, double std, bool sym,
                                  const TensorOptions& options) {
  const Window window = signal_window(M, sym, options);
  check_positive("std", std);
  return window.decay(window.centre(), std, /*gaussian=*/true);
}

Tensor windows_general_cosine_composite(std::int64_t M, std::optional<ArrayRef<double>> a, bool sym,
                                        const TensorOptions& options) {
  const Window window = signal_window(M, sym, options);
  if (!a) fail<TypeError>("a is None; expected a sequence of weights");
  if (a->empty()) fail<ValueError>("a is empty; expected at least one weight");
  return window.cosines(*a);
}

Tensor windows_general_hamming_composite(std::int64_t M, double alpha, bool sym,
                                         const TensorOptions& options) {
  return signal_window(M, sym, options).cosines({alpha, 1 - alpha});
}

Tensor windows_hamming_composite(std::int64_t M, bool sym, const TensorOptions& options) {
  return signal_window(M, sym, options).cosines(kHamming);
}

Tensor windows_hann_composite(std::int64_t M, bool sym, const TensorOptions& options) {
  return signal_window(M, sym, options).cosines(kHann);
}

Tensor windows_kaiser_composite(std::int64_t M, double beta, bool sym,
                                const TensorOptions& options) {
  const Window window = signal_window(M, sym, options);
  if (!(beta >= 0)) fail<ValueError>("beta is {}; expected at least 0", beta);
  return window.kaiser(beta);
}

Tensor windows_nuttall_composite(std::int64_t M, bool sym, const TensorOptions& options) {
  return signal_window(M, sym, options).cosines(kNuttall);
}

Tensor bartlett_window_composite(std::int64_t window_length, const TensorOptions& options) {
  return older_window(window_length, /*periodic=*/true, options).triangle();
}
Tensor bartlett_window_periodic_composite(std::int64_t window_length, bool periodic,
                                          const TensorOptions& options) {
  return older_window(window_length, periodic, options).triangle();
}

Tensor blackman_window_composite(std::int64_t window_length, const TensorOptions& options) {
  return older_window(window_length, /*periodic=*/true, options).cosines(kBlackman);
}
Tensor blackman_window_periodic_composite(std::int64_t window_length, bool periodic,
                                          const TensorOptions& options) {
  return older_window(window_length, periodic, options).cosines(kBlackman);
}

Tensor hamming_window_composite(std::int64_t window_length, const TensorOptions& options) {
  return older_window(window_length, /*periodic=*/true, options).cosines(kHamming);
}
Tensor hamming_window_periodic_composite(std::int64_t window_length, bool periodic,
                                         const TensorOptions& options) {
  return older_window(window_length, periodic, options).cosines(kHamming);
}
Tensor hamming_window_alpha_composite(std::int64_t window_length, bool periodic, double alpha,
                                      const TensorOptions& options) {
  return older_window(window_length, periodic, options).cosines({alpha, kHamming[1]});
}
Tensor hamming_window_beta_composite(std::int64_t window_length, bool periodic, double alpha,
                                     double beta, const TensorOptions& options) {
  return older_window(window_length, periodic, options).cosines({alpha, beta});
}

Tensor hann_window_composite(std::int64_t window_length, const TensorOptions& options) {
  return older_window(window_length, /*periodic=*/true, options).cosines(kHann);
}
Tensor hann_window_periodic_composite(std::int64_t window_length, bool periodic,
                                      const TensorOptions& options) {
  return older_window(window_length, periodic, options).cosines(kHann);
}

Tensor kaiser_window_composite(std::int64_t window_length, const TensorOptions& options) {
  return older_window(window_length, /*periodic=*/true, options).kaiser(kKaiserBeta);
}
Tensor kaiser_window_periodic_composite(std::int64_t window_length, bool periodic,
                                        const TensorOptions& options) {
  return older_window(window_length, periodic, options).kaiser(kKaiserBeta);
}
Tensor kaiser_window_beta_composite(std::int64_t window_length, bool periodic, double beta,
                                    const TensorOptions& options) {
  return older_window(window_length, periodic, options).kaiser(beta);
}

}  // namespace rushlight::ops
