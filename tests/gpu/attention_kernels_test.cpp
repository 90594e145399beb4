// NVRTC compiles the kernels of attention without a GPU.

#include <gtest/gtest.h>

#include "core/plans/attention.h"
#include "gpu/backend.h"
#include "gpu/cuda/compiler.h"
#include "gpu/idle_runtime.h"

namespace rushlight::gpu {
namespace {

class NvrtcAttentionTest : public testing::TestWithParam<ScalarType> {
 protected:
  void SetUp() override {
    if (!cuda::compiler_problem().empty()) GTEST_SKIP() << cuda::compiler_problem();
  }

  static AttentionPlan plan(std::int64_t queries, std::int64_t keys) {
    return {.dtype = GetParam(),
            .heads = {1, 1, 12},
            .queries = queries,
            .keys = keys,
            .head_size = 64,
            .value_size = 64,
            .diagonal = keys};
  }

  const std::vector<std::string>& sources() const {
    return static_cast<IdleRuntime&>(backend_.runtime()).sources;
  }
  void compile_all() const {
    for (const std::string& source : sources()) EXPECT_FALSE(cuda::compile(source, 80).empty());
  }

  alignas(16) std::byte somewhere_[16] = {};
  GpuBackend backend_{kCPU, std::make_unique<IdleRuntime>(Dialect::Cuda)};
};

TEST_P(NvrtcAttentionTest, DecodingCompilesOnlyWhenItIsFirstCutIntoParts) {
  for (std::int64_t keys = 1; keys <= 384; ++keys) backend_.attend(plan(1, keys));
  EXPECT_EQ(sources().size(), 1U);
  for (std::int64_t keys = 384; keys < 1'000'000; keys += keys / 8) backend_.attend(plan(1, keys));
  // Half types then store float32.
  EXPECT_EQ(sources().size(), element_size(GetParam()) == 2 ? 3U : 2U);
  compile_all();
}

TEST_P(NvrtcAttentionTest, TrainingWithAMaskAndDropout) {
  AttentionPlan training = plan(1024, 1024);
  training.dropout.kept = 0.9;
  training.mask.data = training.statistics.data = somewhere_;
  backend_.attend(training);
  training.gradient.data = somewhere_;
  backend_.attend(training);
  ASSERT_EQ(sources().size(), 4U);
  EXPECT_EQ(sources()[0].find("mma.sync") != std::string::npos, element_size(GetParam()) == 2);
  compile_all();
}

INSTANTIATE_TEST_SUITE_P(FloatingTypes, NvrtcAttentionTest,
                         testing::Values(kHalf, kBFloat16, kFloat, kDouble));

}  // namespace
}  // namespace rushlight::gpu
