#include "resnet.h"

#include <string>

namespace resnet {
namespace {

namespace nn = rl::nn;
namespace F = nn::functional;
using rl::Tensor;

nn::Conv2d convolution(std::int64_t inputs, std::int64_t outputs, std::int64_t kernel,
                       std::int64_t stride) {
  return nn::Conv2d(
      nn::Conv2dOptions(inputs, outputs, kernel).stride(stride).padding(kernel / 2).bias(false));
}

struct BlockImpl : nn::Module {
  BlockImpl(std::int64_t inputs, std::int64_t outputs, std::int64_t stride)
      : conv1(register_module("conv1", convolution(inputs, outputs, 3, stride))),
        bn1(register_module("bn1", nn::BatchNorm2d(outputs))),
        conv2(register_module("conv2", convolution(outputs, outputs, 3, 1))),
        bn2(register_module("bn2", nn::BatchNorm2d(outputs))) {
    if (stride == 1) return;
    downsample = register_module(
        "downsample",
        nn::Sequential(convolution(inputs, outputs, 1, stride), nn::BatchNorm2d(outputs)));
  }

  Tensor forward(const Tensor& x) {
    const Tensor y = bn2(conv2(bn1(conv1(x)).relu_()));
    return y.add_(downsample ? downsample(x) : x).relu_();
  }

  nn::Conv2d conv1;
  nn::BatchNorm2d bn1;
  nn::Conv2d conv2;
  nn::BatchNorm2d bn2;
  nn::Sequential downsample = nullptr;
};
RUSHLIGHT_MODULE(Block);

}  // namespace

ResNet18Impl::ResNet18Impl(std::int64_t classes) {
  std::int64_t channels = 64;
  conv1_ = register_module("conv1", convolution(3, channels, 7, 2));
  bn1_ = register_module("bn1", nn::BatchNorm2d(channels));
  for (int stage = 1; stage <= 4; ++stage) {
    // Each stage after the first halves the image's sides and doubles its channels.
    const std::int64_t stride = stage == 1 ? 1 : 2, wider = channels * stride;
    const nn::Sequential blocks(Block(channels, wider, stride), Block(wider, wider, 1));
    stages_.emplace_back(register_module("layer" + std::to_string(stage), blocks));
    channels = wider;
  }
  fc_ = register_module("fc", nn::Linear(channels, classes));
}

Tensor ResNet18Impl::forward(const Tensor& images) {
  Tensor x = bn1_(conv1_(images)).relu_();
  x = F::max_pool2d(x, F::MaxPool2dFuncOptions(3).stride(2).padding(1));
  for (const nn::Sequential& stage : stages_) x = stage(x);
  return fc_(F::adaptive_avg_pool2d(x, F::AdaptiveAvgPool2dFuncOptions(1)).flatten(1));
}

}  // namespace resnet
