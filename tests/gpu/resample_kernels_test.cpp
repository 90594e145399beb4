// NVRTC compiles the kernels of pools, interpolation and grid sampling without a GPU.

#include <gtest/gtest.h>

#include "core/plans/grid.h"
#include "core/plans/resample.h"
#include "core/tensors.h"
#include "gpu/backend.h"
#include "gpu/cuda/compiler.h"
#include "gpu/idle_runtime.h"

namespace rushlight::gpu {
namespace {

class NvrtcResampleTest : public testing::TestWithParam<ScalarType> {};

TEST_P(NvrtcResampleTest, UnrolledLoopingAndInTeams) {
  if (!cuda::compiler_problem().empty()) GTEST_SKIP() << cuda::compiler_problem();
  GpuBackend backend(kCPU, std::make_unique<IdleRuntime>(Dialect::Cuda));
  const auto tensor = [](IntArrayRef sizes, ScalarType dtype = GetParam()) {
    return allocate_tensor(sizes, dtype, kCPU);
  };
  const auto pool = [&](TapOperation operation, std::int32_t kernel) {
    const std::int64_t count = 90 / kernel;
    const AxisRule rule = {
        AxisRule::Kind::Window, false, false, kFloat, kernel, kernel, 1, 0, 1, 90, count};
    const Tensor image = tensor({1, 4, 90, 90});
    const Tensor pooled = tensor({1, 4, count, count});
    const bool back = operation == TapOperation::MaxGradient;
    backend.resample({operation,
                      {rule, rule},
                      back,
                      false,
                      back ? image : pooled,
                      back ? pooled : image,
                      tensor(pooled.sizes(), kLong)});
  };
  pool(TapOperation::Max, 2);
  pool(TapOperation::Sum, 5);
  pool(TapOperation::MaxWithIndices, 45);
  pool(TapOperation::MaxGradient, 3);
  const GridRule rule = {2, 2, GridRule::Padding::Reflection, false, {1, 0, 0}, 4};
  backend.sample_grid(
      {rule, false, tensor({1, 3, 3, 2}), tensor({1, 2, 5, 5}), tensor({1, 2, 3, 3})});

  const auto& sources = static_cast<IdleRuntime&>(backend.runtime()).sources;
  EXPECT_EQ(sources.size(), 5U);
  for (const std::string& source : sources) EXPECT_FALSE(cuda::compile(source, 90).empty());
}

INSTANTIATE_TEST_SUITE_P(ComputeTypes, NvrtcResampleTest, testing::Values(kHalf, kDouble));

}  // namespace
}  // namespace rushlight::gpu
