#include "core/generator.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <mutex>
#include <random>
#include <vector>

#include "core/backend.h"
#include "core/fail.h"
#include "core/fork_delay.h"
#include "core/modes.h"
#include "core/tensors.h"
#include "core/trace_hook.h"

namespace rushlight {

struct detail::GeneratorState {
  static GeneratorState& of(const Generator& generator) { return *generator.state_; }
  static Generator make(Device device, RandomPosition position) {
    return Generator(std::make_shared<GeneratorState>(GeneratorState{device, position}));
  }

  Device device;
  /// Guarded by `lock_positions`.
  RandomPosition position;
};

namespace {

using State = detail::GeneratorState;

constexpr std::uint64_t kWordsPerBlock = 4;

/// What `get_state` gives. It is kept in files, so any change needs a new version.
struct SavedState {
  std::array<char, 4> magic = {'P', 'h', 'l', 'x'};
  std::uint32_t version = 1;
  RandomPosition position = {};
};
static_assert(sizeof(SavedState) == 24 && std::endian::native == std::endian::little);

/// One lock serves all generators, since it is held for a few instructions.
std::unique_lock<std::mutex> lock_positions() {
  return made_once([] { return ProcessMutex(); }).lock();
}

constexpr const char* kUsesState = "reads or sets the state of a random generator";

RandomPosition position_of(const Generator& generator) {
  obstruct_trace(kUsesState);
  const auto lock = lock_positions();
  return State::of(generator).position;
}

void move_to(const Generator& generator, RandomPosition position) {
  obstruct_trace(kUsesState);
  const auto lock = lock_positions();
  State::of(generator).position = position;
}

std::uint64_t system_seed() {
  std::random_device system;
  return std::uniform_int_distribution<std::uint64_t>()(system);
}

/// `kMaxDevices` for each type of device.
const std::vector<Generator>& default_generators() {
  return made_once([] {
    std::vector<Generator> all;
    const std::uint64_t seed = system_seed();
    for (int i = 0; i < kDeviceTypeCount * kMaxDevices; ++i) {
      const Device device(static_cast<DeviceType>(i / kMaxDevices), i % kMaxDevices);
      all.push_back(State::make(resolve(device), {seed, 0}));
    }
    return all;
  });
}

Device checked_device(Device device) {
  if (device.is_meta()) fail<DeviceError>("Generator: device is meta; expected one that computes");
  backend_for(resolve(device));
  return device;
}

}  // namespace

Generator::Generator(Device device, std::uint64_t seed)
    : Generator(State::make(checked_device(device), {seed, 0})) {
  obstruct_trace("makes a random generator");
}

Device Generator::device() const { return state_->device; }

std::uint64_t Generator::current_seed() const { return position_of(*this).seed; }

void Generator::set_current_seed(std::uint64_t seed) const { move_to(*this, {seed, 0}); }

std::uint64_t Generator::seed() const {
  const std::uint64_t drawn = system_seed();
  set_current_seed(drawn);
  return drawn;
}

std::uint64_t Generator::get_offset() const { return position_of(*this).counter * kWordsPerBlock; }

void Generator::set_offset(std::uint64_t offset) const {
  if (offset % kWordsPerBlock != 0) {
    fail("set_offset: offset is {}; expected a multiple of {}", offset, kWordsPerBlock);
  }
  obstruct_trace(kUsesState);
  const auto lock = lock_positions();
  state_->position.counter = offset / kWordsPerBlock;
}

Tensor Generator::get_state() const {
  const SavedState saved{.position = position_of(*this)};
  Tensor state = allocate_tensor({std::int64_t{sizeof(saved)}}, kUInt8, kCPU);
  std::memcpy(state.data_ptr(), &saved, sizeof(saved));
  return state;
}

void Generator::set_state(const Tensor& state) const {
  if (state.dtype() != kUInt8 || !state.is_cpu()) {
    fail<TypeError>("set_state: the state has dtype {} and is on {}; expected uint8 on cpu",
                    state.dtype(), state.device());
  }
  constexpr SavedState kExpected;
  SavedState saved{.magic = {}};
  const std::size_t bytes = std::min<std::size_t>(state.numel(), sizeof(saved));
  if (bytes > 0) std::memcpy(static_cast<void*>(&saved), plain_contiguous(state).data_ptr(), bytes);
  if (saved.magic == kExpected.magic && saved.version != kExpected.version) {
    fail("set_state: the state has version {}; this rushlight reads version {}", saved.version,
         kExpected.version);
  }
  if (saved.magic != kExpected.magic || state.numel() != sizeof(saved)) {
    fail("set_state: got {} bytes that are no state of rushlight's; expected what get_state gave",
         state.numel());
  }
  move_to(*this, saved.position);
}

Generator Generator::clone() const { return State::make(device(), position_of(*this)); }

const Generator& default_generator(Device device) {
  const int index = std::max(resolve(device).index(), 0);
  if (index >= kMaxDevices) {
    fail<DeviceError>("the device is {}; expected an index below {}", device, kMaxDevices);
  }
  return default_generators()[static_cast<int>(device.type()) * kMaxDevices + index];
}

void manual_seed(std::uint64_t seed) {
  obstruct_trace(kUsesState);
  const std::vector<Generator>& generators = default_generators();
  const auto lock = lock_positions();
  for (const Generator& generator : generators) State::of(generator).position = {seed, 0};
}

std::uint64_t initial_seed() { return default_generator().current_seed(); }

void check_generator(OptionalRef<Generator> generator, Device device) {
  if (generator && !device.is_meta() && generator->device().type() != device.type()) {
    fail<DeviceError>("generator is for {}; expected one for the result's device, {}",
                      generator->device(), device.type());
  }
}

RandomPosition claim_random_blocks(OptionalRef<Generator> generator, Device device,
                                   std::uint64_t blocks) {
  if (TraceHook* hook = trace_hook()) hook->drew_random_numbers();
  RandomPosition& position = State::of(generator ? *generator : default_generator(device)).position;
  const auto lock = lock_positions();
  return {position.seed, std::exchange(position.counter, position.counter + blocks)};
}

}  // namespace rushlight
