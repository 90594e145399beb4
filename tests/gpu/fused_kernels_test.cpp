// What the GPUs' fused kernels accept, how many of them shapes need, and that NVRTC compiles them.

#include <gtest/gtest.h>

#include <limits>

#include "compile/plan_builder.h"
#include "gpu/backend.h"
#include "gpu/cuda/compiler.h"
#include "gpu/idle_runtime.h"

namespace rushlight::testing {
namespace {

using Build = void (*)(PlanBuilder&, ScalarType);

void chain(PlanBuilder& plan, ScalarType dtype) {
  const Value a = plan.load_random(dtype);
  plan.store(sigmoid(a * a + plan.load(plan.random({plan.sizes().back()}, dtype))) * 0.5);
}

void transposing_chain(PlanBuilder& plan, ScalarType dtype) {
  const Value turned = plan.load(plan.random({plan.sizes()[1], plan.sizes()[0]}, dtype).t());
  plan.store(turned * plan.load_random(dtype) + turned);
}

void layer_norm(PlanBuilder& plan, ScalarType dtype) {
  const Value x = plan.load_random(dtype);
  const Value centred = x - mean(x);
  const Value scale = rsqrt(mean(centred * centred) + 0.01);
  plan.store(centred * scale * plan.load(plan.random({plan.sizes().back()}, dtype)));
  plan.store_per_row(scale);
}

void moments(PlanBuilder& plan, ScalarType dtype) {
  const Value x = plan.load_random(dtype);
  plan.store_per_row(var_mean(x * x).first);
  plan.store_per_row(amax(x));
}

std::vector<Device> gpus() {
  std::vector<Device> devices = available_devices();
  std::erase_if(devices, [](Device device) { return device.is_cpu(); });
  return devices;
}

/// An H100 that only keeps the sources.
class FusedSources : public ::testing::Test {
 protected:
  static FusedPlan plan_of(Build build, const Sizes& sizes, const Sizes& reduced = {},
                           ScalarType dtype = kFloat) {
    PlanBuilder plan(Device(kCPU), sizes, reduced);
    build(plan, dtype);
    return plan.plan();
  }

  void fuse(const FusedPlan& plan) {
    EXPECT_TRUE(backend_.can_fuse(plan));
    backend_.fuse(plan);
  }

  const std::vector<std::string>& sources() const {
    return static_cast<gpu::IdleRuntime&>(backend_.runtime()).sources;
  }

  gpu::GpuBackend backend_{kCPU, std::make_unique<gpu::IdleRuntime>(gpu::Dialect::Cuda)};
};

TEST_F(FusedSources, CompileWithNvrtc) {
  if (!gpu::cuda::compiler_problem().empty()) GTEST_SKIP() << gpu::cuda::compiler_problem();
  fuse(plan_of(chain, {3, 1001}, {}, kBFloat16));
  fuse(plan_of(transposing_chain, {40, 40}, {}, kComplexFloat));
  fuse(plan_of(layer_norm, {3, 4096}, {1}, kBFloat16));
  fuse(plan_of(layer_norm, {20, 64}, {0}, kDouble));
  fuse(plan_of(moments, {100'001}, {0}));
  EXPECT_EQ(sources().size(), 6U);
  for (const std::string& source : sources()) EXPECT_FALSE(gpu::cuda::compile(source, 90).empty());
}

TEST_F(FusedSources, ServeOtherSizesAndNumbers) {
  for (const std::int64_t size : {5, 1000, 4097}) {
    FusedPlan plan = plan_of(chain, {size});
    for (FusedPlan::Node& node : plan.nodes) node.constant = size;
    fuse(plan);
  }
  EXPECT_EQ(sources().size(), 1U);
  for (const Sizes& sizes : {Sizes{2, 1024}, {7, 800}}) fuse(plan_of(layer_norm, sizes, {1}));
  EXPECT_EQ(sources().size(), 2U);
}

TEST_F(FusedSources, HoldRowsOfUpTo32768) {
  for (const std::int64_t length : {2, 3, 32'767, 32'768}) {
    EXPECT_TRUE(backend_.can_fuse(plan_of(layer_norm, {2, length}, {1}))) << length;
  }
  EXPECT_FALSE(backend_.can_fuse(plan_of(layer_norm, {2, 32'772}, {1})));
}

TEST_F(FusedSources, DeclineLargeAccessesAgainstTheGrain) {
  const Build turning_store = [](PlanBuilder& plan, ScalarType dtype) {
    const Value x = plan.load_random(dtype);
    plan.store(x);
    plan.store(x, plan.random(plan.sizes()).t());
  };
  EXPECT_TRUE(backend_.can_fuse(plan_of(turning_store, {30, 30})));
  EXPECT_FALSE(backend_.can_fuse(plan_of(turning_store, {300, 300})));
}

TEST_F(FusedSources, DeclineToRepeatLongFunctionsOfBroadcastOperands) {
  const Build gated = [](PlanBuilder& plan, ScalarType dtype) {
    plan.store(plan.load_random(dtype) * sigmoid(plan.load(plan.random({64}, dtype))));
  };
  FusedPlan plan = plan_of(gated, {8, 64});
  EXPECT_TRUE(backend_.can_fuse(plan));
  plan.dims[1].size = 1 << 20;
  EXPECT_FALSE(backend_.can_fuse(plan));
}

/// Runs a plan that must be accepted.
template <class Builder>
void check(const Sizes& sizes, const Sizes& reduced, const Builder& build,
           double tolerance = 2e-5) {
  for (const Device device : gpus()) {
    manual_seed(0);
    PlanBuilder plan(device, sizes, reduced);
    build(plan);
    EXPECT_TRUE(plan.run_and_compare(tolerance)) << IntArrayRef(sizes) << " on " << device;
  }
}

TEST(FusedOnGpus, HoldsRowsInTeamsOfEachKind) {
  for (const std::int64_t length : {2, 50, 1000, 4096}) {
    check({131, length}, {1}, [](PlanBuilder& plan) { layer_norm(plan, kFloat); });
  }
  check({100, 70}, {0}, [](PlanBuilder& plan) { layer_norm(plan, kFloat); });
  check({9, 776}, {1}, [](PlanBuilder& plan) { layer_norm(plan, kBFloat16); }, 2e-2);
}

TEST(FusedOnGpus, TurnsALoadThatComesFirst) {
  check({70, 45}, {}, [](PlanBuilder& plan) { transposing_chain(plan, kHalf); });
}

TEST(FusedOnGpus, TakesMisalignedAddresses) {
  const auto shifted = [](PlanBuilder& plan) {
    const std::int64_t count = plan.sizes()[0] * plan.sizes()[1];
    return plan.load(plan.random({count + 1}).slice(0, 1).view(plan.sizes()));
  };
  check({3, 67}, {}, [&](PlanBuilder& plan) {
    const Value x = shifted(plan);
    plan.overwrite(x, x * plan.load_random());
  });
  check({3, 64}, {1}, [&](PlanBuilder& plan) {
    const Value x = shifted(plan);
    plan.overwrite(x, x - mean(x));
  });
}

TEST(FusedOnGpus, StoresRowsOfMapsAlone) {
  check({5, 300}, {1}, [](PlanBuilder& plan) {
    const Value row = plan.load(plan.random(plan.row_sizes()));
    plan.store(plan.load_random() * row);
    plan.overwrite(row, row + 1);
  });
}

// Positions reach that far without taking memory.
TEST(FusedOnGpus, CutsSpacesThat32BitsCannotIndex) {
  constexpr std::int64_t kFar = (std::int64_t{1} << 30) + 1;
  for (const Device device : gpus()) {
    const Tensor points = zeros({7, 12}, TensorOptions(device).dtype(kLong));
    const Tensor sums = zeros({7}, points.options());
    FusedPlan plan = {
        .dims = {{12}, {7}},
        .operands = {{.dtype = kLong, .strides = {3, kFar}}, {.dtype = kLong, .strides = {1, 12}}},
        .nodes = {{FusedPlan::Kind::Position, kLong}},
        .stores = {{0, 1}}};
    const std::array<std::byte*, 3> addresses = {nullptr, elements_of(points).data,
                                                 elements_of(sums).data};
    const Tensor expected = arange(7).unsqueeze(1) * kFar + arange(12) * 3;
    backend_of(points).fuse(plan)->run(std::span(addresses).first(2));
    EXPECT_TRUE(equal(points.cpu(), expected));

    plan.dims[0].reduced = true;
    plan.operands.push_back({.dtype = kLong, .strides = {0, 1}});
    plan.nodes.push_back({.kind = FusedPlan::Kind::Reduce,
                          .dtype = kLong,
                          .is_per_row = true,
                          .inputs = {0},
                          .compute = kLong});
    plan.stores.push_back({1, 2});
    ASSERT_TRUE(backend_of(points).can_fuse(plan));
    backend_of(points).fuse(plan)->run(addresses);
    EXPECT_TRUE(equal(sums.cpu(), expected.sum({1})));

    plan.operands[0].strides[0] = kFar;
    EXPECT_FALSE(backend_of(points).can_fuse(plan));
  }
}

TEST(FusedOnGpus, KeepsMomentsOfExtremeRows) {
  constexpr std::int64_t kLength = 1203;
  const Tensor numbers = randn({8, kLength});
  numbers[1].add_(1e6);
  numbers[2].mul_(1e30);
  numbers[3].mul_(1e-30);
  numbers[4].fill_(0.1);
  numbers[5][7].fill_(std::numeric_limits<float>::infinity());
  numbers[6][0].fill_(1e5);
  numbers[7].mul_(0.05).add_(1e6);
  const Tensor exact = numbers.to(kDouble);
  const Tensor expected = (exact - exact.mean({1}, true)).square().mean({1}, true).sqrt();
  for (const Device device : gpus()) {
    PlanBuilder plan(device, {8, kLength}, {1});
    const Tensor deviations = plan.store_per_row(
        plan.reduce(Reduction::Moments, 1, kLength, kFloat, plan.load(numbers.to(device)),
                    [](const Tensor& x) { return x.sum({1}, true); }));
    ASSERT_TRUE(plan.run());
    EXPECT_TRUE(allclose(deviations.cpu().to(kDouble), expected, 5e-7, 0, /*equal_nan=*/true))
        << deviations << expected;
  }
}

TEST(FusedOnGpus, RoundsEveryBFloat16AsEagerMapsDo) {
  check({1 << 16}, {}, [](PlanBuilder& plan) {
    const Tensor all = arange(1 << 16).to(kInt16).view(kBFloat16);
    const Value x = plan.load(all.to(plan.random({}).device()));
    plan.store(to(x * 1.5, kFloat) * 0.5);
    plan.store(x * 1.5 + x * 0.3);
  });
}

TEST(FusedOnGpus, FeedsNormsAndLogSumExpBackToPoints) {
  check({7, 333}, {1}, [](PlanBuilder& plan) {
    const Value x = plan.load_random();
    const Value norm = plan.reduce(Reduction::Norm2, 0, 2, kFloat, x, [](const Tensor& t) {
      return t.square().sum({1}, true).sqrt();
    });
    const Value unit = x / norm;
    plan.store(unit - plan.reduce(Reduction::LogSumExp, 0, 0, kFloat, unit,
                                  [](const Tensor& t) { return t.logsumexp({1}, true); }));
  });
}

}  // namespace
}  // namespace rushlight::testing
