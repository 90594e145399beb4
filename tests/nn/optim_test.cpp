#include "rushlight/optim.h"

#include <gtest/gtest.h>

#include <vector>

#include "rushlight/rushlight.h"

namespace {

namespace rl = rushlight;
namespace optim = rl::optim;
using Doubles = std::vector<double>;

rl::Tensor parameter(double value) { return rl::full({2}, value, rl::kDouble).requires_grad_(); }

/// One step on a loss whose gradient is `slope` everywhere.
void step_with_slope(optim::Optimizer& optimizer, double slope) {
  optimizer.step([&] {
    optimizer.zero_grad();
    rl::Tensor loss = rl::zeros({}, rl::kDouble);
    for (const optim::OptimizerParamGroup& group : optimizer.param_groups()) {
      for (const rl::Tensor& param : group.params()) loss = loss + slope * param.sum();
    }
    loss.backward();
    return loss;
  });
}

double first_of(const rl::Tensor& param) { return param[0].item<double>(); }

TEST(Optim, GroupsHaveTheirOwnOptionsAndTheFirstGradientIsNotDamped) {
  const rl::Tensor x = parameter(0);
  const rl::Tensor y = parameter(0);
  optim::SGD sgd({x}, optim::SGDOptions(1).momentum(0.5).dampening(0.75));
  sgd.add_param_group({{y}, std::make_unique<optim::SGDOptions>(0.25)});
  step_with_slope(sgd, 4);
  sgd.param_groups()[1].options().set_lr(1);
  step_with_slope(sgd, 4);
  EXPECT_EQ(first_of(x), -4 - (2 + 1));
  EXPECT_EQ(first_of(y), -1 - 4);
  sgd.zero_grad(false);
  EXPECT_EQ(x.grad().to_vector<double>(), Doubles({0, 0}));
}

// The first step of Adam is the learning rate against the gradient's sign.
TEST(Optim, AdamDecaysTheGradientAndAdamWTheParameter) {
  const rl::Tensor x = parameter(8);
  const rl::Tensor y = parameter(8);
  optim::Adam adam({x}, optim::AdamOptions(0.5).weight_decay(0.25).eps(0));
  optim::AdamW adamw({y}, optim::AdamWOptions(0.5).weight_decay(0.25).eps(0));
  step_with_slope(adam, -1);
  step_with_slope(adamw, -1);
  EXPECT_DOUBLE_EQ(first_of(x), 7.5);
  EXPECT_DOUBLE_EQ(first_of(y), 7 + 0.5);
  EXPECT_EQ(optim::AdamWOptions().weight_decay(), 0.01);
  step_with_slope(adam, -1);
  step_with_slope(adamw, -1);
  EXPECT_LT(first_of(x), 7.1);
  EXPECT_DOUBLE_EQ(first_of(y), 7.5 * 0.875 + 0.5);
}

TEST(Optim, ALoadedStateResumesAndAWrongOneChangesNothing) {
  const rl::Tensor x = parameter(1);
  optim::AdamW first({x}, optim::AdamWOptions(0.1).betas({0.5, 0.6}).amsgrad(true));
  step_with_slope(first, 3);
  const rl::Tensor y = x.detach().clone().requires_grad_();
  optim::AdamW second({y});
  second.load_state_dict(first.state_dict());

  for (const char* name : {"state.1.step", "state.0.other", "weight", "param_groups.1.size"}) {
    rl::TensorDict wrong = optim::AdamW({y}).state_dict();
    wrong.insert(name, rl::zeros({3}));
    EXPECT_THROW(second.load_state_dict(wrong), rl::ValueError) << name;
  }
  EXPECT_THROW(second.load_state_dict(optim::SGD({y}, 0.1).state_dict()), rl::ValueError);
  step_with_slope(first, -1);
  step_with_slope(second, -1);
  EXPECT_EQ(first_of(x), first_of(y));
}

TEST(Optim, RefusesBadOptionsAndParameters) {
  const rl::Tensor x = parameter(1);
  EXPECT_THROW(optim::SGD({x}, -1), rl::ValueError);
  EXPECT_THROW(optim::Adam({x}, optim::AdamOptions().betas({0.9, 1})), rl::ValueError);
  EXPECT_THROW(optim::Adam({x * 2}), rl::ValueError);
  optim::Adam adam({x});
  EXPECT_THROW(adam.add_param_group({{x}}), rl::ValueError);
  adam.param_groups()[0].set_options(std::make_unique<optim::SGDOptions>(1));
  EXPECT_THROW(adam.step(), rl::TypeError);
}

TEST(Optim, Clipping) {
  const rl::Tensor x = parameter(0);
  x.set_grad(rl::tensor({3.0, -4.0}, rl::kDouble));
  EXPECT_EQ(rl::nn::utils::clip_grad_norm_({x, parameter(0)}, 2.5).item<double>(), 5);
  EXPECT_NEAR(first_of(x.grad()), 1.5, 1e-6);
  rl::nn::utils::clip_grad_value_(x, 1);
  EXPECT_EQ(x.grad().to_vector<double>(), Doubles({1, -1}));
}

TEST(Autocast, AGuardHoldsForItsLifetime) {
  const rl::Tensor x = rl::ones({2, 2});
  {
    const rl::AutocastGuard guard(rl::kCPU, rl::kHalf);
    EXPECT_EQ(rl::mm(x, x).dtype(), rl::kHalf);
    const rl::AutocastGuard off(rl::kCPU, std::nullopt, false);
    EXPECT_EQ(rl::mm(x, x).dtype(), rl::kFloat);
  }
  EXPECT_FALSE(rl::autocast::is_autocast_enabled(rl::kCPU));
  EXPECT_EQ(rl::autocast::get_autocast_dtype(rl::kCPU), rl::kBFloat16);
}

}  // namespace
