#pragma once

// Beamforming for a line of evenly spaced sensors. Snapshots are [bins, sensors, time], complex.

#include <rushlight/rushlight.h>

namespace beamformer {

namespace rl = rushlight;

struct Settings {
  /// The direction to listen in, in degrees from broadside towards the last sensor.
  double angle = 0;
  /// The sensors' spacing in wavelengths at the first and the last frequency bin.
  double first_spacing = 0.25;
  double last_spacing = 0.5;
  /// What is added to each covariance's diagonal, as a share of its mean.
  double loading = 1e-3;
  /// How far the taper's side lobes lie below its main lobe, in decibels.
  double sidelobes = 30;
};

/// Each is [bins, time] and passes a wave from the chosen direction unchanged.
struct Outputs {
  rl::Tensor minimum_variance;
  rl::Tensor chebyshev;
};

/// A weak source in the chosen direction, two that are 30 dB stronger beside it, and sensor noise.
rl::Tensor simulate(const Settings& settings);

/// The snapshots of [sensors, time] samples, in frames of `frame` that overlap by three quarters.
rl::Tensor analyse(const rl::Tensor& samples, std::int64_t frame);
/// The `length` samples that [bins, time] of such frames stand for.
rl::Tensor synthesise(const rl::Tensor& output, std::int64_t frame, std::int64_t length);

Outputs beamform(const rl::Tensor& snapshots, const Settings& settings);

/// How much weaker `output` is than one sensor's signal, in decibels. Since the wanted wave passes
/// unchanged, all that is gone was interference and noise.
double suppression(const rl::Tensor& snapshots, const rl::Tensor& output);

}  // namespace beamformer
