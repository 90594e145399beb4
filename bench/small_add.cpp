// Prints the seconds that `a + b` takes on 3 elements, in the best of many short rounds, since a
// shared machine's speed changes from one second to the next. It compiles against either library.

#ifdef LIBTORCH
#include <torch/torch.h>
#else
#include <rushlight/rushlight.h>
namespace torch = rushlight;
#endif

#include <algorithm>
#include <chrono>
#include <cstdio>

int main() {
  // Longer than the time for which a BLAS's threads spin after it is loaded.
  constexpr std::chrono::seconds kDuration(1);
  constexpr int kCalls = 2000;
  const torch::Tensor a = torch::rand({3});
  const torch::Tensor b = torch::rand({3});
  torch::Tensor sum;
  auto best = std::chrono::duration<double>::max();
  const auto end = std::chrono::steady_clock::now() + kDuration;
  while (std::chrono::steady_clock::now() < end) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < kCalls; ++call) sum = a + b;
    best = std::min<std::chrono::duration<double>>(best, std::chrono::steady_clock::now() - start);
  }
  std::printf("%g\n", best.count() / kCalls);
  return sum[0].item<float>() == a[0].item<float>() + b[0].item<float>() ? 0 : 1;
}
