#include "gpu/vulkan/spirv.h"

#include <gtest/gtest.h>

#include "gpu/builder.h"
#include "gpu/builder/trace.h"

namespace rushlight::gpu::vulkan {
namespace {

std::string source_of(Block body) {
  const Limits limits{.subgroup_shuffle = true, .subgroup_size = 32};
  ir::Trace trace(limits, 64, {});
  body();
  return ir::print(trace.program(), limits).source.text;
}

// Intel's drivers would otherwise pick subgroups of 8 or 16, which leaves a team unsynchronised.
TEST(Spirv, SubgroupsAreFixedForEveryKernelThatReliesOnThem) {
  EXPECT_TRUE(uses_subgroups(source_of([] { team_barrier(32); })));
  EXPECT_TRUE(uses_subgroups(source_of([] { shuffle_xor(thread_index(), 1, 32); })));
  EXPECT_FALSE(uses_subgroups(source_of([] { team_barrier(64); })));
}

TEST(Spirv, ThreadsAreNumberedBySubgroupWhereTheyShareOne) {
  const std::string source = source_of([] { shuffle_xor(thread_index(), 1, 32); });
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "gl_SubgroupInvocationID", source);
  EXPECT_PRED_FORMAT2(testing::IsNotSubstring, "gl_LocalInvocationID", source);
}

}  // namespace
}  // namespace rushlight::gpu::vulkan
