// A generator's saved state.

#include <cstring>

#include "fuzzing.h"
#include "rushlight/rushlight.h"

void fuzz(std::string_view input) {
  const rl::Tensor state = rl::empty({std::ssize(input)}, rl::kByte);
  if (!input.empty()) std::memcpy(state.data_ptr(), input.data(), input.size());
  const rl::Generator generator(rl::kCPU, 1);
  const rl::Tensor before = generator.get_state();
  const bool is_taken = succeeds<rl::Error>([&] { generator.set_state(state); });
  require(generator.get_state().equal(is_taken ? state : before), "the new state or the old one");
  const rl::Tensor drawn = rl::empty({9}).uniform_(0, 1, generator);
  require(drawn.min().item<float>() >= 0 && drawn.max().item<float>() < 1, "numbers from 0 to 1");
}
