#include "core/spare_blocks.h"

#include <gtest/gtest.h>

#include <set>
#include <thread>
#include <vector>

#include "rushlight/rushlight.h"

namespace {

namespace rl = rushlight;
using Blocks = rl::SpareBlocks<24>;

TEST(SpareBlocks, NeverLendOneBlockTwice) {
  for (const std::size_t count : {1, 3, 50, 50}) {
    std::set<void*> taken;
    for (std::size_t i = 0; i < count; ++i) taken.insert(Blocks::take());
    EXPECT_EQ(taken.size(), count);
    for (void* block : taken) Blocks::give(block);
  }
}

TEST(SpareBlocks, LetTensorsOutliveAThreadsOtherObjects) {
  rl::Tensor result;
  std::thread([&] {
    thread_local rl::Tensor destroyed_last;
    destroyed_last = rl::tensor({1, 2}) + 1;
    result = destroyed_last * 2 + 1;
  }).join();
  EXPECT_EQ(result.to_vector<int>(), std::vector({5, 7}));
}

}  // namespace
