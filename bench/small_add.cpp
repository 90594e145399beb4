// Prints the seconds that `a + b` takes on 3 elements. It compiles against either library.

#ifdef LIBTORCH
#include <torch/torch.h>
#else
#include <rushlight/rushlight.h>
namespace torch = rushlight;
#endif

#include <chrono>
#include <cstdio>

int main() {
  constexpr int kCalls = 200000;
  const torch::Tensor a = torch::rand({3});
  const torch::Tensor b = torch::rand({3});
  torch::Tensor sum;
  const auto start = std::chrono::steady_clock::now();
  for (int call = 0; call < kCalls; ++call) sum = a + b;
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::printf("%g\n", time.count() / kCalls);
  return sum[0].item<float>() == a[0].item<float>() + b[0].item<float>() ? 0 : 1;
}
