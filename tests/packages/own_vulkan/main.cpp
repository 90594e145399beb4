// A program that calls Vulkan itself must get the loader's functions, and nothing of ours.

#include <rushlight/rushlight.h>
#include <vulkan/vulkan.h>

#include <cstdio>

int main() {
  std::uint32_t version = 0;
  if (vkEnumerateInstanceVersion(&version) != VK_SUCCESS) return 1;
  std::printf("%u %g\n", VK_API_VERSION_MAJOR(version), rushlight::ones({3}).sum().item<double>());
}
