#pragma once

// GPT-2 (Radford et al., 2019), with the parameter names of its published weights.

#include <rushlight/nn.h>

#include <cstdint>
#include <functional>
#include <vector>

namespace gpt2 {

namespace rl = rushlight;

struct Config {
  std::int64_t vocab_size = 50257;
  std::int64_t n_positions = 1024;
  std::int64_t n_embd = 768;
  std::int64_t n_head = 12;
  std::int64_t n_layer = 12;
};

/// Where new tokens go in a cache, and which of its places each one sees.
struct Extension {
  rl::Tensor positions, mask;
};

/// The keys and values that each layer has seen, so that a new token costs one position. No shape
/// changes as it fills, and its length is a tensor: one trace serves every token.
struct Cache {
  Cache(const Config& config, std::int64_t batch, const rl::TensorOptions& options);

  Extension extend(std::int64_t count);

  std::vector<rl::Tensor> layers;
  rl::Tensor slots, length;
};

class GPT2Impl : public rl::nn::Module {
 public:
  explicit GPT2Impl(const Config& config);

  /// The logits of what follows each token, or with a cache only the last.
  rl::Tensor forward(const rl::Tensor& tokens, Cache* cache = nullptr);
  /// The mean cross-entropy of each token, given those before it.
  rl::Tensor loss(const rl::Tensor& tokens);
  /// Passes on the next tokens, as far as there are positions. Temperature 0 takes the likeliest.
  void generate(const std::vector<std::int64_t>& prompt, std::int64_t count, double temperature,
                const std::function<void(std::int64_t)>& take);

 private:
  Config config_;
  rl::nn::Embedding wte_ = nullptr, wpe_ = nullptr;
  rl::nn::ModuleList blocks_;
  rl::nn::LayerNorm ln_f_ = nullptr;
};
RUSHLIGHT_MODULE(GPT2);

/// The published files keep the blocks' matrices transposed, and masks that we do not need.
GPT2 from_published(const Config& config, const rl::TensorDict& weights);

}  // namespace gpt2
