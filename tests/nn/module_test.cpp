#include <gtest/gtest.h>

#include <cmath>
#include <sstream>
#include <string>
#include <vector>

#include "rushlight/rushlight.h"
#include "scratch_file.h"

namespace {

namespace rl = rushlight;
namespace nn = rl::nn;
namespace F = nn::functional;
using Floats = std::vector<float>;
using Names = std::vector<std::string>;
using Shape = std::vector<std::int64_t>;

Floats floats(const rl::Tensor& tensor) { return tensor.to_vector<float>(); }

struct NetImpl : nn::Module {
  NetImpl() {
    scale = register_parameter("scale", rl::ones({1}));
    register_module("body", body);
    head = register_module("head", nn::Linear(nn::LinearOptions(3, 1).bias(false)));
  }
  rl::Tensor forward(const rl::Tensor& x) { return head(body(x)) * scale; }

  rl::Tensor scale;
  nn::Sequential body{nn::Linear(2, 3), nn::BatchNorm1d(3), nn::ReLU()};
  nn::Linear head{nullptr};
};
RUSHLIGHT_MODULE(Net);

TEST(Module, NamesItsPartsAsPyTorchDoes) {
  const Net net;
  EXPECT_EQ(net->state_dict().keys(),
            (Names{"scale", "body.0.weight", "body.0.bias", "body.1.weight", "body.1.bias",
                   "body.1.running_mean", "body.1.running_var", "body.1.num_batches_tracked",
                   "head.weight"}));
  EXPECT_EQ(net->named_modules().keys(), (Names{"", "body", "body.0", "body.1", "body.2", "head"}));
  EXPECT_EQ(net->parameters().size(), 6);
  EXPECT_EQ(net->buffers().size(), 3);
  EXPECT_EQ(net->named_parameters(false).keys(), Names{"scale"});
  EXPECT_EQ((std::ostringstream() << net).str(), R"(Net(scale=[1]
  (body): Sequential(
    (0): Linear(weight=[3, 2], bias=[3])
    (1): BatchNorm1d(weight=[3], bias=[3])
    (2): ReLU()
  )
  (head): Linear(weight=[1, 3])
))");
}

TEST(Module, ListsASharedLayerOnceButSavesItUnderEachName) {
  const nn::Linear shared(1, 1);
  const nn::ModuleList list(shared, shared);
  EXPECT_EQ(list->named_parameters().keys(), (Names{"0.weight", "0.bias"}));
  EXPECT_EQ(list->state_dict().size(), 4);
  int visits = 0;
  list->apply([&](nn::Module& module) { visits += module.as<nn::Linear>() != nullptr; });
  EXPECT_EQ(visits, 1);
}

TEST(Module, RefusesMisuse) {
  const Net net;
  EXPECT_THROW(net->register_buffer("scale", rl::ones({1})), rl::ValueError);
  EXPECT_THROW(net->register_module("a.b", nn::ReLU()), rl::ValueError);
  EXPECT_THROW(net->register_parameter("twice", net->scale * 2), rl::ValueError);
  EXPECT_THROW(net->body->register_module("cycle", net), rl::ValueError);
  EXPECT_THROW(net->body->replace_module("2", nn::Tanh()), rl::TypeError);
  EXPECT_THROW(net->body->at<nn::Linear>(1), rl::TypeError);
  EXPECT_THROW(net->body[3], rl::IndexError);
  EXPECT_THROW(net->to(rl::kInt), rl::TypeError);
  EXPECT_THROW(nn::Linear(nullptr)(rl::ones({1})), rl::Error);
  EXPECT_THROW(NetImpl().modules(), rl::Error);
  EXPECT_THROW(nn::Conv2d(nn::Conv2dOptions(4, 4, 3).groups(3)), rl::ValueError);
  EXPECT_THROW(nn::Conv2dOptions(1, 1, {1, 2, 3}), rl::ValueError);
  EXPECT_THROW(nn::Dropout(1.5), rl::ValueError);
  EXPECT_THROW(nn::BatchNorm2d(3)(rl::ones({2, 3})), rl::ValueError);
  EXPECT_THROW(nn::BatchNorm1d(3)(rl::ones({1, 3})), rl::ValueError);
}

TEST(Module, MovesItsTensorsAndGradientsInPlace) {
  for (const rl::Device device : rl::available_devices()) {
    const Net net;
    net->head = net->replace_module("head", nn::Linear(3, 5));
    net(rl::randn({4, 2})).sum().backward();
    net->to(device, rl::kHalf);
    EXPECT_EQ(net->head->weight.grad().device(), device);
    EXPECT_EQ(net->head->weight.grad().dtype(), rl::kHalf);
    EXPECT_EQ(net->body->at<nn::BatchNorm1d>(1).num_batches_tracked.dtype(), rl::kLong);
    net->zero_grad(false);
    net(rl::ones({4, 2}, net->scale.options())).sum().backward();
    EXPECT_EQ(floats(net->head->bias.grad()), Floats(5, 4));
    net->zero_grad();
    EXPECT_FALSE(net->scale.grad().defined());
  }
}

TEST(Module, SavesAndLoadsOnEveryDevice) {
  const Net saved;
  const rl::Tensor x = rl::randn({4, 2});
  saved(x);
  saved->eval();
  for (const rl::Device device : rl::available_devices()) {
    const ScratchFile file(device.is_cpu() ? "net.npz" : "net.safetensors");
    rl::save(saved, file.path);
    const Net loaded;
    loaded->to(device);
    rl::load(loaded, file.path);
    loaded->eval();
    EXPECT_TRUE(rl::allclose(loaded(x.to(device)).cpu(), saved(x), 1e-5, 1e-6));
  }
}

TEST(Module, AStateThatDoesNotFitChangesNothing) {
  const nn::Linear layer(1, 2);
  const Floats before = floats(layer->weight);
  const rl::TensorDict other = {{"weight", rl::ones({2, 1})}, {"extra", rl::ones({1})}};
  const ScratchFile file("other.safetensors");
  rl::save(other, file.path);
  try {
    rl::load(layer, file.path);
    ADD_FAILURE();
  } catch (const rl::ValueError& error) {
    EXPECT_EQ(error.what(),
              "load_state_dict: the names do not fit the Linear. Missing: 'bias'. "
              "Unexpected: 'extra' (in '" +
                  file.path + "')");
  }
  EXPECT_THROW(layer->load_state_dict({{"weight", rl::ones({2, 1})}, {"bias", rl::ones({1})}}),
               rl::ValueError);
  EXPECT_EQ(floats(layer->weight), before);
  EXPECT_EQ(layer->load_state_dict(other, false).missing_keys, Names{"bias"});
  EXPECT_EQ(floats(layer->weight), (Floats{1, 1}));
}

TEST(Layers, ComputeWhatTheirOptionsSay) {
  const rl::Tensor row = rl::tensor({{{1.0, -2.0, 3.0, 4.0}}}), square = row.view({1, 1, 2, 2});
  const auto summing = [](auto layer) {
    for (const rl::Tensor& parameter : layer->parameters()) nn::init::ones_(parameter);
    return layer;
  };
  const rl::Tensor logits = rl::tensor({{0.0, std::log(3.0)}, {0.0, 0.0}});
  const std::pair<rl::Tensor, Floats> cases[] = {
      {summing(nn::Linear(4, 1))(row), {7}},
      {summing(nn::Conv1d(1, 1, 3))(row), {3, 6}},
      {summing(nn::Conv1d(nn::Conv1dOptions(1, 1, 2).dilation(2).padding(rl::kSame)))(row),
       {-1, 5, 3, 4}},
      {summing(nn::Conv2d(nn::Conv2dOptions(1, 1, {1, 2}).stride(2).padding({0, 1}).bias(false)))(
           square),
       {1, -2}},
      {nn::MaxPool1d(2)(row), {1, 4}},
      {nn::MaxPool2d(nn::MaxPool2dOptions({2, 1}))(square), {3, 4}},
      {nn::AvgPool1d(nn::AvgPool1dOptions(3).ceil_mode(true))(row), {2.0F / 3, 4}},
      {nn::AvgPool2d(nn::AvgPool2dOptions(2).padding(1).count_include_pad(false))(square),
       {1, -2, 3, 4}},
      {nn::AdaptiveAvgPool1d(2)(row), {-0.5, 3.5}},
      {nn::AdaptiveAvgPool2d(nn::AdaptiveAvgPool2dOptions({1, 2}))(square), {2, 1}},
      {nn::LayerNorm(nn::LayerNormOptions({2}).eps(0))(square), {1, -1, -1, 1}},
      {nn::LeakyReLU(nn::LeakyReLUOptions().negative_slope(0.5))(row), {1, -1, 3, 4}},
      {nn::Sequential(nn::Identity(), nn::ReLU(), nn::Functional(&rl::Tensor::square))(row),
       {1, 0, 9, 16}},
      {nn::GELU()(rl::ones({1})), {0.8413447}},
      {nn::GELU(nn::GELUOptions().approximate("tanh"))(rl::ones({1})), {0.841192}},
      {nn::SiLU()(rl::ones({1}) * 2), {1.7615942}},
      {nn::Sigmoid()(logits[0]), {0.5, 0.75}},
      {nn::Tanh()(logits[0]), {0, 0.8}},
      {nn::Softmax(1)(logits), {0.25, 0.75, 0.5, 0.5}},
      {nn::MSELoss(rl::kSum)(row, rl::zeros_like(row)), {30}},
      {nn::CrossEntropyLoss(nn::CrossEntropyLossOptions().ignore_index(1))(logits,
                                                                           rl::tensor({0, 1})),
       {std::log(4.0F)}},
      {F::nll_loss(nn::LogSoftmax(1)(logits), rl::tensor({0, 1}),
                   F::NLLLossFuncOptions().reduction(rl::kNone)),
       {std::log(4.0F), std::log(2.0F)}},
  };
  for (const auto& [result, expected] : cases) {
    EXPECT_TRUE(result.numel() == std::ssize(expected) &&
                rl::allclose(result.flatten(), rl::tensor(expected), 1e-6, 1e-6))
        << result << " is not " << rl::tensor(expected);
  }
  EXPECT_EQ(nn::Flatten()(square).sizes().vec(), (Shape{1, 4}));
}

TEST(Layers, BatchNormKeepsRunningStatistics) {
  const nn::BatchNorm1d decaying(1),
      averaging(nn::BatchNormOptions(1).momentum(std::nullopt).eps(0));
  for (const double shift : {0, 4}) {
    for (const auto& layer : {decaying, averaging}) layer(rl::tensor({{-1.0}, {1.0}}) + shift);
  }
  EXPECT_FLOAT_EQ(decaying->running_mean.item<float>(), 0.4);
  EXPECT_FLOAT_EQ(decaying->running_var.item<float>(), 1.19);
  averaging->eval();
  EXPECT_FLOAT_EQ(averaging(rl::tensor({{4.0}})).item<float>(), std::sqrt(2.0F));
  EXPECT_EQ(averaging->num_batches_tracked.item<int>(), 2);
}

TEST(Layers, DropoutActsOnlyInTraining) {
  const nn::Sequential model(nn::Dropout(0.75));
  const rl::Tensor ones = rl::ones({4000});
  rl::manual_seed(0);
  EXPECT_NEAR((model(ones) == 4).sum().item<int>(), 1000, 100);
  model->eval();
  EXPECT_TRUE(model(ones).equal(ones));
}

TEST(Layers, ThePaddingRowStaysZero) {
  const nn::Embedding table(nn::EmbeddingOptions(3, 1).padding_idx(-1));
  table(rl::tensor({0, 2, 0})).sum().backward();
  EXPECT_EQ(floats(table->weight[2]), Floats{0});
  EXPECT_EQ(floats(table->weight.grad()), (Floats{2, 0, 0}));
}

TEST(Init, GivesThePublishedDeviations) {
  rl::manual_seed(0);
  // Each output has 200 inputs, and each input 800 outputs.
  const auto weight = [] { return rl::empty({200, 50, 2, 2}, rl::requires_grad()); };
  const std::pair<rl::Tensor, double> cases[] = {
      {nn::Conv2d(50, 200, 2)->weight, 1.0 / 600},
      {nn::Embedding(200, 200)->weight, 1},
      {nn::init::xavier_uniform_(weight(), 3), 18.0 / 1000},
      {nn::init::xavier_normal_(weight()), 2.0 / 1000},
      {nn::init::kaiming_uniform_(weight(), 2), 0.4 / 200},
      {nn::init::kaiming_normal_(weight(), 0, rl::kFanOut, rl::kReLU), 2.0 / 800},
      {nn::init::kaiming_normal_(weight(), 0, rl::kFanIn, rl::kTanh), 25.0 / 9 / 200},
  };
  for (const auto& [tensor, variance] : cases)
    EXPECT_NEAR(tensor.square().mean().item<double>() / variance, 1, 0.03) << variance;
}

}  // namespace
