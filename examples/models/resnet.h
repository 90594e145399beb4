#pragma once

// ResNet-18 (He et al., 2015), with the parameter names of timm and torchvision.

#include <rushlight/nn.h>

#include <cstdint>
#include <vector>

namespace resnet {

namespace rl = rushlight;

class ResNet18Impl : public rl::nn::Module {
 public:
  explicit ResNet18Impl(std::int64_t classes = 1000);

  /// The logits of a batch of standardised RGB images.
  rl::Tensor forward(const rl::Tensor& images);

 private:
  rl::nn::Conv2d conv1_ = nullptr;
  rl::nn::BatchNorm2d bn1_ = nullptr;
  std::vector<rl::nn::Sequential> stages_;
  rl::nn::Linear fc_ = nullptr;
};
RUSHLIGHT_MODULE(ResNet18);

}  // namespace resnet
