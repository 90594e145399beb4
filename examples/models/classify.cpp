#include <rushlight/rushlight.h>
#include <stb/stb_image.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <stdexcept>
#include <string>

#include "arguments.h"
#include "published.h"
#include "resnet.h"

namespace {

namespace rl = rushlight;

constexpr const char* kUsage = R"(usage: classify IMAGE [options]

Names what a JPEG or PNG image shows, with ResNet-18.

  --model MODEL     a name on Hugging Face, or a folder (timm/resnet18.a1_in1k)
  --device DEVICE   by default a GPU, if there is one
)";

/// A batch of one image, prepared as those that the weights were trained with: the middle 224 of
/// 235 pixels, standardised.
rl::Tensor read_image(const std::string& path) {
  constexpr std::int64_t kShortSide = 235, kCrop = 224;
  int columns = 0, rows = 0, channels = 0;
  stbi_uc* pixels = stbi_load(path.c_str(), &columns, &rows, &channels, 3);
  if (pixels == nullptr)
    throw std::runtime_error("cannot read " + path + ": " + stbi_failure_reason());
  rl::Tensor x = rl::from_blob(pixels, {1, rows, columns, 3}, stbi_image_free, rl::kByte);

  const std::int64_t shorter = std::min(rows, columns);
  const std::int64_t height = rows * kShortSide / shorter, width = columns * kShortSide / shorter;
  x = rl::_upsample_bicubic2d_aa(x.permute({0, 3, 1, 2}) / 255, {height, width}, false).clamp(0, 1);
  x = x.narrow(2, (height - kCrop) / 2, kCrop).narrow(3, (width - kCrop) / 2, kCrop);
  const rl::Tensor mean = rl::tensor({0.485, 0.456, 0.406}).view({3, 1, 1});
  return (x - mean) / rl::tensor({0.229, 0.224, 0.225}).view({3, 1, 1});
}

/// Without a network or a copy there are none.
std::map<std::int64_t, std::string> class_names() {
  try {
    // timm's files do not name ImageNet's classes, and this model's configuration does.
    return published::read_class_names("microsoft/resnet-50");
  } catch (const std::runtime_error& error) {
    std::fprintf(stderr, "The classes have no names: %s\n", error.what());
    return {};
  }
}

void classify(const Arguments& arguments) {
  if (!arguments.word) throw std::invalid_argument("name an image; see --help");
  const rl::Tensor image = read_image(*arguments.word).to(arguments.device());
  const resnet::ResNet18 model;
  rl::load(model, published::file_of(arguments.options.at("--model"), "model.safetensors"));
  model->to(image.device());
  model->eval();

  const rl::NoGradGuard no_grad;
  const auto [probabilities, numbers] = model(image)[0].softmax(0).cpu().topk(5);
  auto names = class_names();
  for (std::int64_t i = 0; i < numbers.size(0); ++i) {
    const int number = numbers[i].item<int>();
    std::printf("%5.1f%%  %3d  %s\n", 100 * probabilities[i].item<double>(), number,
                names[number].c_str());
  }
}

}  // namespace

int main(int count, char** words) {
  Arguments defaults;
  defaults.options = {{"--model", "timm/resnet18.a1_in1k"}, {"--device", ""}};
  return run_program({words, words + count}, kUsage, defaults, classify);
}
