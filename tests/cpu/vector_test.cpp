// The parts of the CPU's lanes that no operator shows, on the baseline instruction set.

#define RUSHLIGHT_SET under_test
#include "cpu/simd/vector.h"

#include <gtest/gtest.h>

namespace rushlight::cpu::under_test {
namespace {

using V = Vector<double>;

std::array<double, 2> first_two(V lanes) {
  double elements[V::kLanes];
  store(elements, lanes);
  return {elements[0], elements[1]};
}

TEST(Vector, EachLaneLooksUpItsOwnEntry) {
  static constexpr double kTable[] = {10, 11, 12, 13};
  using Index = math::Signed<V>;
  const V found = math::lookup<V>(kTable, ~Index::lane_numbers() & Index(3));
  EXPECT_EQ(first_two(found), (std::array{13.0, 12.0}));
}

TEST(Vector, ALaneThatHasFinishedKeepsItsState) {
  using State = std::array<V, 1>;
  const State last = math::iterate<V, 1>(
      {V::lane_numbers() * 40 + 1}, [](const State& state) { return state[0] < V(100); },
      [](const State& state) { return State{state[0] * 2}; });
  EXPECT_EQ(first_two(last[0]), (std::array{128.0, 164.0}));
}

TEST(Vector, ARarePathRunsOnlyIfALaneNeedsIt) {
  int runs = 0;
  const auto rare = [&] {
    ++runs;
    return std::array{V(7)};
  };
  const V x = V::lane_numbers();
  EXPECT_EQ(first_two(math::where_needed<V, 1>(x < V(0), rare, {x})[0]), (std::array{0.0, 1.0}));
  EXPECT_EQ(runs, 0);
  EXPECT_EQ(first_two(math::where_needed<V, 1>(x > V(0), rare, {x})[0]), (std::array{0.0, 7.0}));
}

}  // namespace
}  // namespace rushlight::cpu::under_test
