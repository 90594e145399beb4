// NVRTC compiles the optimisers' kernels without a GPU.

#include <gtest/gtest.h>

#include "core/plans/update.h"
#include "gpu/backend.h"
#include "gpu/cuda/compiler.h"
#include "gpu/idle_runtime.h"

namespace rushlight::gpu {
namespace {

class NvrtcUpdateTest : public testing::TestWithParam<ScalarType> {};

TEST_P(NvrtcUpdateTest, StepsAndNorms) {
  using update::Rule;
  if (!cuda::compiler_problem().empty()) GTEST_SKIP() << cuda::compiler_problem();
  GpuBackend backend(kCPU, std::make_unique<IdleRuntime>(Dialect::Cuda));
  const UpdatePlan::Run run = {{}, 10000};
  const std::byte rate = {};
  Tensor norms;
  for (const Rule rule : {Rule::Adam, Rule::Rmsprop, Rule::Scale}) {
    const update::Form form = {rule, update::Decay::OfParameter, true, 0b11111};
    backend.update_parameters({{form}, GetParam(), run, &rate});
  }
  for (const Rule rule : {Rule::EuclideanNorm, Rule::GreatestMagnitude})
    backend.update_parameters({{{rule}}, GetParam(), run, nullptr, &norms});
  const auto& sources = static_cast<IdleRuntime&>(backend.runtime()).sources;
  EXPECT_EQ(sources.size(), 5U);
  for (const std::string& source : sources) EXPECT_FALSE(cuda::compile(source, 90).empty());
}

INSTANTIATE_TEST_SUITE_P(Each, NvrtcUpdateTest, testing::Values(kBFloat16, kFloat, kDouble));

}  // namespace
}  // namespace rushlight::gpu
