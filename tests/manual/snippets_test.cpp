// The manual's fragments of C++, word for word, with what they take for granted.

#include <gtest/gtest.h>

#include <array>
#include <filesystem>
#include <iostream>
#include <numbers>

#include "rushlight/elementwise.h"
#include "rushlight/profiler.h"
#include "rushlight/rushlight.h"
#include "rushlight/streams.h"
#include "scratch_file.h"

// The fragments were not written to stand side by side.
#pragma GCC diagnostic ignored "-Wshadow"

namespace {

namespace rl = rushlight;
namespace nn = rl::nn;
using Floats = std::vector<float>;

/// Runs in an empty folder, since the fragments write files.
class Manual : public testing::Test {
 protected:
  Manual() {
    std::filesystem::create_directory(folder_.path);
    std::filesystem::current_path(folder_.path);
  }
  ~Manual() override {
    std::filesystem::current_path(previous_);
    std::filesystem::remove_all(folder_.path);
  }

 private:
  ScratchFile folder_{"manual"};
  std::filesystem::path previous_ = std::filesystem::current_path();
};

TEST_F(Manual, Compile) {
  const rl::Tensor a = rl::zeros({1}), b = rl::ones({1});
  const auto gate = rl::compile(
      [](const rl::Tensor& a, const rl::Tensor& b) { return rl::sigmoid(a * b + a) * 0.5 + b; });
  rl::Tensor y = gate(a, b);
  EXPECT_EQ(y.item<float>(), 1.25);
}

struct NetImpl : nn::Module {
  NetImpl() {
    conv = register_module("conv", nn::Conv2d(nn::Conv2dOptions(1, 8, 3).stride(2)));
    head = register_module("head", nn::Sequential(nn::Flatten(), nn::Linear(8 * 13 * 13, 10)));
  }
  rl::Tensor forward(const rl::Tensor& x) { return head(conv(x).relu()); }

  nn::Conv2d conv = nullptr;
  nn::Sequential head = nullptr;
};
RUSHLIGHT_MODULE(Net);

void train(const rl::Tensor& images, const rl::Tensor& labels) {
  Net net;
  net->to(images.device());
  rl::optim::Adam optimizer(net->parameters(), 1e-3);
  for (int step = 0; step < 100; ++step) {
    optimizer.zero_grad();
    nn::functional::cross_entropy(net(images), labels).backward();
    optimizer.step();
  }
  rl::save(net, "net.safetensors");
}

TEST_F(Manual, Models) {
  rl::manual_seed(0);
  const rl::Tensor images = rl::randn({3, 1, 28, 28});
  train(images, rl::tensor({7, 2, 4}));
  Net trained;
  rl::load(trained, "net.safetensors");
  EXPECT_EQ(trained(images).argmax(1).to_vector<int>(), std::vector({7, 2, 4}));
}

TEST_F(Manual, Elementwise) {
  const rl::Tensor x = rl::zeros({1}, rl::requires_grad());
  const auto softplus = rl::elementwise("softplus", [](auto x, auto beta) {
    return larger(x, 0) + log1p(exp(-abs(beta * x))) / beta;
  });

  rl::Tensor y = softplus(x, 2.0);
  EXPECT_FLOAT_EQ(y.item<float>(), std::numbers::ln2 / 2);

  const auto quantize = rl::elementwise(
      "quantize", [](auto x, auto step) { return round(x / step) * step; },
      []<class V>(V x, V step) { return std::array<V, 2>{1, round(x / step) - x / step}; });
  y = quantize(x + 0.8, 0.5);
  y.backward();
  EXPECT_EQ(y.item<float>(), 1);
  EXPECT_EQ(x.grad().item<float>(), 1);
}

TEST_F(Manual, Transforms) {
  const rl::Tensor signal = rl::ones({4});
  auto spectrum = rl::fft::rfft(signal);
  EXPECT_EQ(spectrum.abs().to_vector<float>(), Floats({4, 0, 0}));
}

TEST_F(Manual, Files) {
  const rl::Tensor w = rl::eye(2), b = rl::tensor({1, 2});
  rl::save(b, "snapshots.npy");
  rl::save({{"weight", w}, {"bias", b}}, "layer.safetensors");
  rl::TensorDict tensors = rl::load_dict("layer.safetensors");
  rl::Tensor x = rl::load("snapshots.npy");
  EXPECT_EQ(tensors["weight"].to_vector<float>(), Floats({1, 0, 0, 1}));
  EXPECT_EQ(x.to_vector<float>(), Floats({1, 2}));
}

TEST_F(Manual, Profiler) {
  nn::Linear model(4, 2);
  const rl::Tensor x = rl::ones({4});
  testing::internal::CaptureStdout();
  rl::profiler::Profile profile({.profile_memory = true});
  {
    const rl::profiler::RecordFunction block("forward");
    model->forward(x);
  }
  const rl::profiler::Report report = profile.stop();
  std::cout << table(key_averages(report.calls), {.sort_by = "self_cpu_time_total"});
  export_chrome_trace(report, "trace.json");
  EXPECT_NE(testing::internal::GetCapturedStdout().find("forward"), std::string::npos);
  EXPECT_TRUE(std::filesystem::exists("trace.json"));
}

TEST_F(Manual, Streams) {
  const rl::Device device = rl::available_devices().back();
  if (device.is_cpu()) GTEST_SKIP() << "the CPU has no streams";
  const rl::Stream main = rl::get_current_stream(device), side(device);
  const rl::Tensor host = rl::pin_memory(rl::randn({1 << 20}));
  rl::Tensor batch;
  {
    const rl::StreamGuard guard(side);
    batch = host.to(device, std::nullopt, /*non_blocking=*/true);
  }
  main.wait_stream(side);
  rl::record_stream(batch, main);
  EXPECT_TRUE(batch.cpu().equal(host));
}

TEST_F(Manual, Training) {
  nn::Linear model(4, 2);
  const rl::Tensor before = model->bias.detach().clone();
  const rl::Tensor loss = model(rl::ones({4})).sum();
  rl::optim::AdamW optimizer(model->parameters(), rl::optim::AdamWOptions(3e-4).weight_decay(0.1));
  loss.backward();
  rl::nn::utils::clip_grad_norm_(model->parameters(), 1.0);
  optimizer.step();
  rl::save(optimizer, "optimizer.safetensors");
  // Adam's first step is the learning rate, whatever the size of the gradient.
  EXPECT_TRUE(rl::allclose(model->bias, before * (1 - 3e-5) - 3e-4, 0, 1e-6));
}

}  // namespace
