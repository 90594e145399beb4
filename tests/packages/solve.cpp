// What the outside projects build: solve [DEVICE]

#include <rushlight/rushlight.h>

#include <cstdio>

namespace rl = rushlight;

// In a static link this is made before any global of the library.
const rl::Tensor kMatrix = rl::eye(3) + 1;

int main(int count, char** arguments) try {
  const rl::Device device(count > 1 ? arguments[1] : "cpu");
  const rl::Tensor x = rl::linalg::solve(kMatrix.to(device), rl::ones({3}, device));
  std::printf("%.4f\n", rl::sinh(x).sum().item<double>());
} catch (const rl::DeviceError& error) {
  std::puts(error.what());
}
