#include "beamformer.h"

#include <cmath>
#include <complex>
#include <numbers>

namespace beamformer {
namespace {

using std::numbers::pi;
using namespace std::complex_literals;

rl::Tensor power(const rl::Tensor& signal) {
  const rl::Tensor magnitude = signal.abs();
  return magnitude * magnitude;
}

rl::TensorOptions real_options(const rl::Tensor& like) {
  return like.options().dtype(rl::to_real(like.dtype()));
}

/// What each sensor sees of a unit wave from `angle`: [bins, sensors, 1].
rl::Tensor steering(const rl::Tensor& snapshots, double angle, const Settings& settings) {
  const rl::TensorOptions real = real_options(snapshots);
  const rl::Tensor spacing =
      rl::linspace(settings.first_spacing, settings.last_spacing, snapshots.size(0), real);
  const rl::Tensor position =
      spacing.view({-1, 1, 1}) * rl::arange(snapshots.size(1), real).view({-1, 1});
  return rl::exp(position * (2i * pi * std::sin(angle * pi / 180)));
}

/// Capon's weights: the least output power that leaves the wanted wave unchanged.
rl::Tensor minimum_variance_weights(const rl::Tensor& snapshots, const rl::Tensor& wanted,
                                    double loading) {
  // At unit power one loading suits every bin. The tiny term keeps a silent bin finite.
  const rl::Tensor scaled = snapshots / rl::sqrt(power(snapshots).mean({1, 2}, true) + 1e-36);
  const rl::Tensor covariance =
      rl::baddbmm(rl::eye(snapshots.size(1), snapshots.options()), scaled, scaled.mH(), loading,
                  1.0 / static_cast<double>(snapshots.size(2)));
  const rl::Tensor direction = rl::linalg::solve(covariance, wanted);
  return direction / rl::matmul(wanted.mH(), direction);
}

/// Dolph's taper, [sensors, 1], summing to 1: the inverse transform of a Chebyshev polynomial.
rl::Tensor chebyshev_taper(const rl::Tensor& snapshots, double sidelobes) {
  const rl::TensorOptions real = real_options(snapshots);
  const std::int64_t sensors = snapshots.size(1);
  const auto order = static_cast<double>(sensors - 1);
  const rl::Tensor peak =
      rl::cosh(rl::acosh(rl::full({}, std::pow(10, sidelobes / 20), real)) / order);
  const rl::Tensor index = rl::arange(sensors, real);
  const rl::Tensor half_phase = index * (pi / static_cast<double>(sensors));
  // With complex numbers, cosh(n acosh x) is the polynomial on both sides of |x| = 1.
  const rl::Tensor x = (peak * rl::cos(half_phase)).to(snapshots.dtype());
  const rl::Tensor pattern = rl::cosh(order * rl::acosh(x)).real();
  const rl::Tensor taper =
      rl::matmul(rl::cos((2 * index - order).view({-1, 1}) * half_phase), pattern);
  return (taper / taper.sum()).view({-1, 1});
}

}  // namespace

rl::Tensor simulate(const Settings& settings) {
  constexpr std::int64_t kBins = 257, kSensors = 8, kTime = 400;
  rl::manual_seed(0);
  rl::Tensor snapshots = 0.3 * rl::randn({kBins, kSensors, kTime}, rl::kComplexFloat);
  for (const auto& [offset, amplitude] : {std::pair(0.0, 1.0), {25.0, 31.6}, {-40.0, 31.6}}) {
    snapshots.baddbmm_(steering(snapshots, settings.angle + offset, settings),
                       rl::randn({kBins, 1, kTime}, rl::kComplexFloat), 1, amplitude);
  }
  return snapshots;
}

rl::Tensor analyse(const rl::Tensor& samples, std::int64_t frame) {
  const rl::Tensor window = rl::hann_window(frame, samples.options());
  return rl::stft(samples, frame, frame / 4, frame, window, /*center=*/true, "reflect",
                  /*normalized=*/false, /*onesided=*/true, /*return_complex=*/true)
      .transpose(0, 1);
}

rl::Tensor synthesise(const rl::Tensor& output, std::int64_t frame, std::int64_t length) {
  const rl::Tensor window = rl::hann_window(frame, real_options(output));
  return rl::istft(output, frame, frame / 4, frame, window, /*center=*/true, /*normalized=*/false,
                   /*onesided=*/true, length);
}

Outputs beamform(const rl::Tensor& snapshots, const Settings& settings) {
  const rl::Tensor wanted = steering(snapshots, settings.angle, settings);
  const auto apply = [&](const rl::Tensor& weights) {
    return rl::matmul(weights.mH(), snapshots).squeeze(1);
  };
  return {.minimum_variance = apply(minimum_variance_weights(snapshots, wanted, settings.loading)),
          .chebyshev = apply(wanted * chebyshev_taper(snapshots, settings.sidelobes))};
}

double suppression(const rl::Tensor& snapshots, const rl::Tensor& output) {
  return 10 * std::log10((power(snapshots).mean() / power(output).mean()).item<double>());
}

}  // namespace beamformer
