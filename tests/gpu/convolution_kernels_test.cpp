// NVRTC compiles the kernels of convolutions without a GPU.

#include <gtest/gtest.h>

#include "core/plans/convolution.h"
#include "core/tensors.h"
#include "gpu/backend.h"
#include "gpu/cuda/compiler.h"
#include "gpu/idle_runtime.h"

namespace rushlight::gpu {
namespace {

class NvrtcConvolutionTest : public testing::TestWithParam<ScalarType> {};

TEST_P(NvrtcConvolutionTest, TiledAndDirect) {
  if (!cuda::compiler_problem().empty()) GTEST_SKIP() << cuda::compiler_problem();
  GpuBackend backend(kCPU, std::make_unique<IdleRuntime>(Dialect::Cuda));
  const auto tensor = [](IntArrayRef sizes) { return allocate_tensor(sizes, GetParam(), kCPU); };
  for (const std::int64_t groups : {1, 16}) {
    backend.convolve({.direction = ConvolutionPlan::Direction::ToImage,
                      .image = tensor({1, 16, 32, 32}),
                      .weight = tensor({16, 16 / groups, 4, 4}),
                      .response = tensor({1, 16, 16, 16}),
                      .bias = tensor({16}),
                      .stride = {2, 2},
                      .padding = {1, 1},
                      .dilation = {1, 1},
                      .groups = groups,
                      .allow_tf32 = false});
  }
  const auto& sources = static_cast<IdleRuntime&>(backend.runtime()).sources;
  EXPECT_EQ(sources.size(), 2U);
  for (const std::string& source : sources) EXPECT_FALSE(cuda::compile(source, 90).empty());
}

INSTANTIATE_TEST_SUITE_P(SumTypes, NvrtcConvolutionTest,
                         testing::Values(kBFloat16, kFloat, kDouble, kInt8));

}  // namespace
}  // namespace rushlight::gpu
