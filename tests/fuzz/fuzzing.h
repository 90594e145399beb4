#pragma once

// What the libFuzzer programs share. Each defines `fuzz`, and a finding aborts it.

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string_view>
#include <utility>

#include "rushlight/error.h"

namespace rl = rushlight;

void fuzz(std::string_view input);

inline void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "Expected %s\n", what);
  std::abort();
}

// NOLINTNEXTLINE(misc-definitions-in-headers, readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  // libFuzzer's own timeout also counts the time that other programs take.
  const std::clock_t start = std::clock();
  fuzz({reinterpret_cast<const char*>(data), size});
  require(std::clock() - start < 10 * CLOCKS_PER_SEC, "an answer within 10 s of CPU time");
  return 0;
}

/// Whether `action` returns. Otherwise it must throw a `Refusal` whose message has all of its words
/// and nothing that would command a terminal.
template <class Refusal, class Action>
bool succeeds(Action action) {
  try {
    action();
    return true;
  } catch (const Refusal& error) {
    const std::string_view message = error.what();
    const auto is_control = [](unsigned char byte) { return byte < ' ' || byte == 0x7F; };
    require(std::ranges::none_of(message, is_control), "a printable message");
    require(message.size() < 5000, "a short message");
    return false;
  }
}
