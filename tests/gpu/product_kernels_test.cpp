// The kernels for matrix units, which no test machine without a GPU can run, must at least compile.

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "core/matrices.h"
#include "core/plans/convolution.h"
#include "gpu/cuda/compiler.h"
#include "gpu/cuda/hopper_kernels.h"
#include "gpu/idle_runtime.h"
#include "gpu/kernels/residue_product.h"
#include "gpu/vulkan/spirv.h"

namespace rushlight::gpu {
namespace {

MatrixProduct square_product(ScalarType dtype, std::int64_t n) {
  const Tensor square = allocate_tensor({1, n, n}, dtype, kCPU);
  return {.out = square, .a = square, .b = square, .bias = square, .beta = 1};
}

const std::vector<std::string>& sources_of(const GpuBackend& backend) {
  return static_cast<IdleRuntime&>(backend.runtime()).sources;
}

bool validator_succeeds(const std::string& arguments) {
  // NOLINTNEXTLINE(bugprone-command-processor): the test makes up the whole command.
  return std::system(("spirv-val " + arguments).c_str()) == 0;
}

bool is_valid(const vulkan::Spirv& module) {
  const std::string path = testing::TempDir() + "rushlight_fragments.spv";
  std::ofstream(path, std::ios::binary)
      .write(reinterpret_cast<const char*>(module.data()), std::ssize(module) * 4);
  const bool valid = validator_succeeds("--target-env vulkan1.2 " + path);
  std::filesystem::remove(path);
  return valid;
}

TEST(ProductKernels, CooperativeMatricesGiveValidSpirv) {
  if (!validator_succeeds("--version > /dev/null")) GTEST_SKIP() << "there is no spirv-val";
  GpuBackend backend(kCPU, std::make_unique<IdleRuntime>(Dialect::Glsl));
  for (const std::int64_t n : {1024, 1001}) backend.matrix_product(square_product(kHalf, n));
  backend.matrix_product(square_product(kComplexFloat, 1536));
  const Tensor image = allocate_tensor({64, 64, 32, 32}, kHalf, kCPU);
  backend.convolve({ConvolutionPlan::Direction::ToResponse,
                    image,
                    allocate_tensor({64, 64, 3, 3}, kHalf, kCPU),
                    image,
                    {},
                    {1, 1},
                    {1, 1},
                    {1, 1},
                    1,
                    false});
  int with_fragments = 0;
  for (const std::string& source : sources_of(backend)) {
    with_fragments += source.find("coopMatMulAdd") != std::string::npos ? 1 : 0;
    EXPECT_TRUE(is_valid(vulkan::compile_glsl(
        source, {.special_values = {32}, .subnormals = {}, .nearest_even = {}}, "none")));
  }
  EXPECT_EQ(with_fragments, 4);
}

TEST(ProductKernels, ResiduesCompileForHopper) {
  if (!cuda::compiler_problem().empty()) GTEST_SKIP() << cuda::compiler_problem();
  struct IdleEngine final : ResidueEngine {
    void multiply_unless(const Tensor&, const PlaneProducts&) override {}
    void multiply_if(const Tensor&, const MatrixProduct&) override {}
  } engine;
  GpuBackend backend(kCPU, std::make_unique<IdleRuntime>(Dialect::Cuda));
  std::vector<std::string> sources = {cuda::plane_product_source().text};
  for (const ScalarType dtype : {kFloat, kComplexFloat, kComplexDouble}) {
    multiply_by_residues(backend, engine, square_product(dtype, 8));
    sources.push_back(cuda::wide_product_source(dtype).text);
  }
  sources.insert(sources.end(), sources_of(backend).begin(), sources_of(backend).end());
  EXPECT_EQ(sources.size(), 13);
  for (const std::string& source : sources) {
    EXPECT_FALSE(cuda::compile(source, cuda::kHopper, cuda::Instructions::OfThisGpuOnly).empty());
  }
}

}  // namespace
}  // namespace rushlight::gpu
