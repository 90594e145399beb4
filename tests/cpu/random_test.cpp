#include "cpu/random.h"

#include <gtest/gtest.h>

#include <array>

namespace rushlight::cpu {
namespace {

// No test could draw enough numbers to get this far by itself.
TEST(CpuRandom, TheCounterCarriesIntoItsUpperWord) {
  const auto drawn_from = [](std::uint64_t counter) {
    std::array<float, 16> values{};
    random({.output = {.data = reinterpret_cast<std::byte*>(values.data())},
            .numel = 16,
            .counter = counter});
    return values;
  };
  EXPECT_EQ(drawn_from(0xFFFFFFFF)[4], drawn_from(0x100000000)[0]);
  EXPECT_NE(drawn_from(0x100000000), drawn_from(0));
}

}  // namespace
}  // namespace rushlight::cpu
