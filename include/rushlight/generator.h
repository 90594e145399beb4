#pragma once

#include <cstdint>
#include <memory>

#include "rushlight/device.h"
#include "rushlight/export.h"
#include "rushlight/tensor.h"

namespace rushlight {

namespace detail {
struct GeneratorState;
}  // namespace detail

/// A place in the random numbers that a seed gives, which are the same on every device. This is a
/// counted handle: copies draw from one sequence, from any threads.
class RUSHLIGHT_API Generator {
 public:
  /// The seed of a new generator, as in PyTorch.
  static constexpr std::uint64_t kDefaultSeed = 67280421310721;

  /// For tensors on devices of this type.
  explicit Generator(Device device = kCPU, std::uint64_t seed = kDefaultSeed);

  Device device() const;

  std::uint64_t current_seed() const;
  /// Starts the seed's numbers from their beginning.
  void set_current_seed(std::uint64_t seed) const;
  /// The same with a seed from the system, which it returns.
  std::uint64_t seed() const;

  /// The 32-bit words drawn since it was seeded: a multiple of 4.
  std::uint64_t get_offset() const;
  void set_offset(std::uint64_t offset) const;

  /// The seed and the offset as bytes on the CPU, in the format of docs/random.md. They suit a
  /// generator of any device.
  Tensor get_state() const;
  void set_state(const Tensor& state) const;

  /// An independent generator in the same state.
  Generator clone() const;

 private:
  friend struct detail::GeneratorState;

  explicit Generator(std::shared_ptr<detail::GeneratorState> state) : state_(std::move(state)) {}

  std::shared_ptr<detail::GeneratorState> state_;
};

/// What operators on the device use when they are given none. All start from one seed, which comes
/// from the system.
RUSHLIGHT_API const Generator& default_generator(Device device = kCPU);

/// Seeds the default generator of every device. After the same seed and the same calls, all devices
/// draw the same numbers.
RUSHLIGHT_API void manual_seed(std::uint64_t seed);

/// The seed of the CPU's default generator.
RUSHLIGHT_API std::uint64_t initial_seed();

}  // namespace rushlight
