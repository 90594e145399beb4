// An element-wise function of one's own, run and differentiated on every device:
//
//   build/examples/elementwise
//
// It needs only the installed library: see docs/elementwise.md.

#include <rushlight/rushlight.h>

#include <iomanip>
#include <iostream>

namespace rl = rushlight;

/// Planck's law in units of kT: x^3 / (e^(x / temperature) - 1), which peaks at x = 2.821 times the
/// temperature. Written with e^-u, it neither overflows for large x nor cancels for small x.
template <rl::math::RealLanes V>
V planck(const V& x, const V& temperature) {
  const V u = x / temperature;
  return select(x > 0, x * x * exp(-u) * (x / -expm1(-u)), 0);
}

int main() {
  const rl::Elementwise radiance =
      rl::elementwise("planck", [](auto x, auto temperature) { return planck(x, temperature); });

  std::cout << std::fixed << std::setprecision(3);
  for (const rl::Device device : rl::available_devices()) {
    const rl::Tensor x = rl::linspace(0, 100, 100001, device).requires_grad_();
    for (const double temperature : {1.0, 2.0}) {  // Both use the same kernels.
      const rl::Tensor spectrum = radiance(x, temperature);
      const rl::Tensor slope = rl::autograd::grad({spectrum.sum()}, {x})[0];
      // The integral is (pi * temperature)^4 / 15, and the slope is positive up to the peak.
      std::cout << device << ": at " << temperature << " the power is "
                << spectrum.sum().item<double>() / 1000 << " and the peak at "
                << (slope > 0).sum().item<double>() / 1000 << '\n';
    }
  }
}
