#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "../../examples/models/gpt2.h"
#include "../../examples/models/resnet.h"
#include "rushlight/rushlight.h"
#include "scratch_file.h"

namespace {

namespace rl = rushlight;

constexpr gpt2::Config kSmall = {
    .vocab_size = 11, .n_positions = 8, .n_embd = 16, .n_head = 2, .n_layer = 2};

/// Trains a model, saves it with its optimiser, and expects a loaded twin to take the same step.
template <class Make, class Loss>
void expect_to_learn_and_resume(rl::Device device, int steps, Make make, Loss loss_of) {
  const auto step = [&](const auto& model, rl::optim::Optimizer& optimizer) {
    optimizer.zero_grad();
    const rl::Tensor loss = loss_of(model);
    loss.backward();
    optimizer.step();
    return loss.item<double>();
  };
  rl::manual_seed(0);
  const auto model = make(), twin = make();
  model->to(device);
  twin->to(device);
  rl::optim::Adam optimizer(model->parameters(), 3e-3), twin_optimizer(twin->parameters(), 1.0);
  const double first = step(model, optimizer);
  for (int i = 1; i < steps; ++i) step(model, optimizer);

  const ScratchFile weights("model.safetensors"), state("optimizer.safetensors");
  rl::save(model, weights.path);
  rl::save(optimizer, state.path);
  rl::load(twin, weights.path);
  rl::load(twin_optimizer, state.path);
  const double last = step(model, optimizer);
  EXPECT_LT(last, 0.9 * first) << device;
  EXPECT_EQ(step(twin, twin_optimizer), last) << device;
  const rl::TensorDict resumed = twin->state_dict();
  for (const auto& item : model->state_dict())
    EXPECT_TRUE(item->equal(resumed[item.key()])) << item.key() << " on " << device;
}

TEST(Models, Gpt2LearnsAndResumes) {
  for (const rl::Device device : rl::available_devices()) {
    const rl::Tensor tokens = rl::arange(18, device).remainder(5).view({2, 9});
    expect_to_learn_and_resume(
        device, 10, [] { return gpt2::GPT2(kSmall); },
        [&](const gpt2::GPT2& model) { return model->loss(tokens); });
  }
}

TEST(Models, ResNetLearnsAndResumes) {
  const rl::Tensor labels = rl::arange(4);
  const rl::Tensor images = (rl::arange(4 * 3 * 33 * 33).square() % 101).view({4, 3, 33, 33}) / 50;
  expect_to_learn_and_resume(
      rl::kCPU, 3, [] { return resnet::ResNet18(4); },
      [&](const resnet::ResNet18& model) {
        return rl::nn::functional::cross_entropy(model(images), labels);
      });
}

TEST(Models, TheCacheChangesNoLogit) {
  const gpt2::GPT2 model(kSmall);
  const rl::NoGradGuard no_grad;
  const rl::Tensor tokens = rl::arange(8).view({1, 8}), whole = model(tokens);
  gpt2::Cache cache(kSmall, 1, rl::kFloat);
  model(tokens.narrow(1, 0, 1), &cache);
  model(tokens.narrow(1, 1, 2), &cache);
  for (std::int64_t i = 3; i < 8; ++i) {
    EXPECT_TRUE(
        rl::allclose(model(tokens.narrow(1, i, 1), &cache), whole.narrow(1, i, 1), 1e-4, 1e-6));
  }
  EXPECT_THROW(model(tokens.narrow(1, 0, 1), &cache), rl::IndexError);
}

}  // namespace
