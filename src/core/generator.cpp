#include "core/generator.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <optional>
#include <random>
#include <utility>

#include "core/modes.h"
#include "rushlight/random.h"

namespace rushlight {
namespace {

class DefaultGenerators {
 public:
  void restart(std::uint64_t seed) {
    const std::lock_guard lock(mutex_);
    seed_ = seed;
    counters_ = {};
  }

  RandomPosition claim(Device device, std::uint64_t blocks) {
    const std::lock_guard lock(mutex_);
    if (!seed_) {
      std::random_device system;
      seed_ = std::uniform_int_distribution<std::uint64_t>()(system);
    }
    std::uint64_t& counter =
        counters_[static_cast<int>(device.type())][std::max(device.index(), 0)];
    return {*seed_, std::exchange(counter, counter + blocks)};
  }

 private:
  std::mutex mutex_;
  std::optional<std::uint64_t> seed_;
  std::array<std::array<std::uint64_t, kMaxDevices>, kDeviceTypeCount> counters_ = {};
};

constinit DefaultGenerators generators;

}  // namespace

RandomPosition claim_random_blocks(Device device, std::uint64_t blocks) {
  return generators.claim(device, blocks);
}

void manual_seed(std::uint64_t seed) { generators.restart(seed); }

std::uint64_t initial_seed() { return generators.claim(kCPU, 0).seed; }

}  // namespace rushlight
