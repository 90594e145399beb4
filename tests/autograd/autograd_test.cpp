#include <gtest/gtest.h>

#include <vector>

#include "rushlight/rushlight.h"

namespace {

namespace rl = rushlight;
using rl::autograd::AutogradContext;
using rl::autograd::tensor_list;
using Floats = std::vector<float>;

struct ScaledSquare : rl::autograd::Function<ScaledSquare> {
  static rl::Tensor forward(AutogradContext* context, const rl::Tensor& x, double factor) {
    context->save_for_backward({x});
    context->saved_data["factor"] = factor;
    return x * x * factor;
  }
  static tensor_list backward(AutogradContext* context, const tensor_list& gradients) {
    const rl::Tensor x = context->get_saved_variables()[0];
    return {gradients[0] * 2 * x * context->saved_data["factor"], rl::Tensor()};
  }
};

TEST(Autograd, BackwardAndHooksOnEveryDevice) {
  for (const rl::Device device : rl::available_devices()) {
    const rl::Tensor x = rl::tensor({1.0, 2.0}, rl::requires_grad().device(device));
    int calls = 0;
    x.register_hook([&](const rl::Tensor&) { ++calls; });
    x.remove_hook(x.register_hook([](const rl::Tensor& gradient) { return -gradient; }));
    const rl::Tensor loss = (x * x).sum();
    loss.backward();
    EXPECT_EQ(loss.grad_fn()->name(), "SumBackward0");
    EXPECT_EQ(x.grad().to_vector<float>(), Floats({2, 4}));
    EXPECT_EQ(calls, 1);

    const rl::NoGradGuard guard;
    EXPECT_FALSE((x * x).requires_grad());
  }
}

TEST(Autograd, CustomFunctionToSecondOrder) {
  const rl::Tensor x = rl::full({}, 5.0, rl::requires_grad());
  const tensor_list slope = rl::autograd::grad({ScaledSquare::apply(x, 3.0)}, {x}, {}, true, true);
  EXPECT_EQ(slope[0].item<float>(), 30);
  EXPECT_EQ(rl::autograd::grad(slope, {x})[0].item<float>(), 6);
}

TEST(Autograd, AMillionNodesNeedNoDeepStack) {
  const rl::Tensor x = rl::ones({}, rl::requires_grad());
  const rl::Tensor one = rl::ones({}, rl::requires_grad());
  rl::Tensor y = x;
  for (int step = 0; step < 1000000; ++step) y = y * one;
  y.backward({}, /*retain_graph=*/true);
  EXPECT_EQ(x.grad().item<float>(), 1);
  EXPECT_EQ(one.grad().item<float>(), 1e6);
}

}  // namespace
