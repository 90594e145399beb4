#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <thread>

#include "rushlight/rushlight.h"

namespace rushlight {
namespace {

/// Enough for a trace, a plain replay, a recording and replays of that.
constexpr int kCalls = 7;

void expect_close(const Tensor& actual, const Tensor& expected) {
  ASSERT_EQ(actual.sizes(), expected.sizes());
  ASSERT_EQ(actual.dtype(), expected.dtype());
  EXPECT_TRUE(allclose(actual, expected, 1e-4, 1e-5)) << actual << "\n" << expected;
}

class CompileTest : public testing::TestWithParam<DeviceType> {
 protected:
  void SetUp() override {
    if (!is_available(GetParam())) GTEST_SKIP() << unavailable_reason(GetParam());
    manual_seed(0);
  }

  static Tensor random(IntArrayRef sizes) { return randn(sizes, GetParam()); }

  /// Compares it with itself on new values of these shapes, and gives what its calls came to.
  template <class Function, class... Shapes>
  static CompileStats check(const Function& function, const Shapes&... shapes) {
    const auto compiled = compile(function);
    std::vector<std::pair<Tensor, Tensor>> results;
    for (int call = 0; call < kCalls; ++call) {
      const std::tuple arguments = {random(shapes)...};
      results.emplace_back(std::apply(compiled, arguments), std::apply(function, arguments));
    }
    for (const auto& [actual, expected] : results) expect_close(actual, expected);
    EXPECT_EQ(compiled.stats().traces, 1);
    EXPECT_EQ(compiled.stats().replays, kCalls - 1);
    return compiled.stats();
  }
};

using Shape = std::vector<std::int64_t>;

static_assert(detail::Borrowing<IntArrayRef> && detail::Borrowing<OptionalIntArrayRef> &&
              detail::Borrowing<std::string_view> && detail::Borrowing<const char*>);
static_assert(!detail::Borrowing<std::string> && !detail::Borrowing<Device>);

TEST_P(CompileTest, AChainIsOnePass) {
  const auto chain = [](const Tensor& a, const Tensor& b) { return sigmoid(a * b + a) * 0.5 + b; };
  const CompileStats stats = check(chain, Shape{37, 5}, Shape{5});
  EXPECT_EQ(stats.recorded_steps, 5);
  EXPECT_EQ(stats.steps, 1);
}

TEST_P(CompileTest, ALayerNormByHandIsOnePass) {
  const auto norm = [](const Tensor& x, const Tensor& weight) {
    const Tensor centred = x - x.mean(-1, true);
    return centred * rsqrt((centred * centred).mean(-1, true) + 1e-5) * weight;
  };
  EXPECT_EQ(check(norm, Shape{3, 4, 70}, Shape{70}).steps, 1);
}

TEST_P(CompileTest, DeadAndRepeatedWorkIsDropped) {
  const auto wasteful = [](const Tensor& x) {
    const Tensor unused = matmul(x.exp(), x);
    return matmul(x, x) + matmul(x, x);
  };
  const CompileStats stats = check(wasteful, Shape{6, 6});
  EXPECT_EQ(stats.recorded_steps, 5);
  EXPECT_EQ(stats.steps, 2);
}

TEST_P(CompileTest, WholeOperatorsAreReplayed) {
  const auto solve = [](const Tensor& a, const Tensor& b) {
    const Tensor system = matmul(a, a.mT()) + eye(4, a.options());
    return cat({linalg::solve(system, b), b.softmax(1).cumsum(0), b.flip(0)}, 1).tanh();
  };
  check(solve, Shape{9, 4, 4}, Shape{9, 4, 2});
}

TEST_P(CompileTest, OtherArgumentsAreGuarded) {
  const auto scale =
      compile([](const std::vector<Tensor>& parts, double factor, const std::string& how) {
        return std::pair(how == "sum" ? (parts[0] + parts[1]) * factor : parts[0] * factor,
                         parts.size());
      });
  const Tensor x = random({3});
  const Tensor y = random({3});
  for (int round = 0; round < 2; ++round) {
    expect_close(scale(std::vector{x, y}, 2.0, "sum").first, (x + y) * 2);
    expect_close(scale(std::vector{x, y}, 3.0, "sum").first, (x + y) * 3);
    expect_close(scale(std::vector{x, x}, 3.0, "sum").first, x * 6);
    EXPECT_EQ(scale(std::vector{x}, 3.0, "first").second, 1);
  }
  EXPECT_EQ(scale.stats().traces, 4);
}

TEST_P(CompileTest, ACapturedTensorMayBeWrittenOrReplaced) {
  Tensor weight = random({4});
  const auto apply = compile([&](const Tensor& x) { return x * weight; });
  expect_close(apply(weight), weight * weight);
  const Tensor x = random({4});
  expect_close(apply(x), x * weight);
  weight.add_(1);
  expect_close(apply(x), x * weight);
  weight = weight * 2;
  expect_close(apply(x), x * weight);
}

TEST_P(CompileTest, ReadingAValueWarnsOnceAndRunsEagerly) {
  const auto branch =
      compile([](const Tensor& x) { return x.sum().item<float>() > 0 ? x * 2 : x * 3; });
  const Tensor x = ones({2}, GetParam());
  testing::internal::CaptureStderr();
  for (const int sign : {1, -1, 1}) expect_close(branch(x * sign), x * (sign > 0 ? 2 : -3));
  const std::string warning = testing::internal::GetCapturedStderr();
  EXPECT_NE(warning.find("compile_test.cpp"), std::string::npos) << warning;
  EXPECT_EQ(std::ranges::count(warning, '\n'), 1) << warning;
  EXPECT_EQ(branch.stats().replays, 0);
}

TEST_P(CompileTest, GradientsFlowThroughReplays) {
  const auto function = [](const Tensor& x, const Tensor& w) {
    const Tensor hidden = matmul(x, w).tanh();
    return std::tuple(hidden.square().sum(), hidden.select(0, 1) * x.sum());
  };
  const auto compiled = compile(function);
  for (int call = 0; call < 2 * kCalls; ++call) {
    const Tensor x = random({3, 4}).requires_grad_();
    const Tensor w = random({4, 5}).requires_grad_();
    const auto gradients = [&](const std::tuple<Tensor, Tensor>& results) {
      const Tensor loss = call % 2 == 0 ? get<0>(results) : get<0>(results) + get<1>(results).sum();
      if (call < 2 * kCalls - 2) return autograd::grad({loss}, {x, w});
      return autograd::grad({autograd::grad({loss}, {x}, {}, true, true)[0].square().sum()},
                            {x, w});
    };
    const auto actual = gradients(compiled(x, w));
    const auto expected = gradients(function(x, w));
    for (const int i : {0, 1}) expect_close(actual[i], expected[i]);
  }
  EXPECT_EQ(compiled.stats().traces, 1);
}

TEST_P(CompileTest, ATrainingStepFollowsItsLearningRateAndMode) {
  const auto train = [](bool is_compiled) {
    manual_seed(1);
    nn::Sequential model(nn::Linear(4, 8), nn::ReLU(), nn::Dropout(0.25), nn::Linear(8, 1));
    model->to(GetParam());
    optim::Adam adam(model->parameters(), optim::AdamOptions(0.1));
    const auto step = [&](const Tensor& x) {
      adam.zero_grad();
      const Tensor loss = model->forward(x).square().mean();
      loss.backward();
      adam.step();
      return loss.detach();
    };
    const auto compiled = compile(step);
    std::vector<Tensor> losses;
    for (int call = 0; call < 3 * kCalls; ++call) {
      model->train(call % 5 != 4);
      adam.param_groups()[0].options().set_lr(0.1 / (1 + call));
      losses.push_back(is_compiled ? compiled(random({6, 4})) : step(random({6, 4})));
    }
    EXPECT_EQ(compiled.stats().traces, is_compiled ? 3 : 0);
    return stack(losses);
  };
  expect_close(train(true), train(false));
}

TEST_P(CompileTest, ManyThreadsShareAFunction) {
  const auto function = [](const Tensor& x) { return matmul(x.sin(), x).cumsum(0) + x; };
  const auto compiled = compile(function);
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&] {
      for (int call = 0; call < 3 * kCalls; ++call) {
        const Tensor x = random({5, 5});
        expect_close(compiled(x), function(x));
      }
    });
  }
}

INSTANTIATE_TEST_SUITE_P(Devices, CompileTest, testing::Values(kCPU, kCUDA, kVulkan),
                         [](const auto& row) { return std::string(to_string(row.param)); });

}  // namespace
}  // namespace rushlight
