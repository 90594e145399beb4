#include "gpt2.h"

#include <rushlight/compile.h>
#include <rushlight/rushlight.h>

#include <algorithm>
#include <stdexcept>
#include <string>

namespace gpt2 {
namespace {

namespace nn = rl::nn;
using rl::Tensor;

struct AttentionImpl : nn::Module {
  explicit AttentionImpl(const Config& config)
      : heads(config.n_head),
        c_attn(register_module("c_attn", nn::Linear(config.n_embd, 3 * config.n_embd))),
        c_proj(register_module("c_proj", nn::Linear(config.n_embd, config.n_embd))) {}

  Tensor forward(const Tensor& x, const Tensor* seen, const Extension& added) {
    Tensor parts = c_attn(x).view({x.size(0), x.size(1), 3, heads, -1});
    Tensor mixed;
    if (seen == nullptr) {
      const auto each = parts.transpose(1, 3).unbind(2);
      mixed =
          rl::scaled_dot_product_attention(each[0], each[1], each[2], {}, 0, /*is_causal=*/true);
    } else {
      parts = parts.permute({2, 0, 3, 1, 4});
      const auto kept = seen->index_copy_(3, added.positions, parts.narrow(0, 1, 2)).unbind();
      mixed = rl::scaled_dot_product_attention(parts.select(0, 0), kept[0], kept[1], added.mask);
    }
    return c_proj(mixed.transpose(1, 2).reshape(x.sizes()));
  }

  std::int64_t heads;
  nn::Linear c_attn, c_proj;
};
RUSHLIGHT_MODULE(Attention);

nn::Sequential feed_forward(std::int64_t width) {
  nn::Sequential layers;
  layers->push_back("c_fc", nn::Linear(width, 4 * width));
  layers->push_back("gelu", nn::GELU(nn::GELUOptions().approximate("tanh")));
  layers->push_back("c_proj", nn::Linear(4 * width, width));
  return layers;
}

struct BlockImpl : nn::Module {
  explicit BlockImpl(const Config& config)
      : ln_1(register_module("ln_1", nn::LayerNorm(config.n_embd))),
        attn(register_module("attn", Attention(config))),
        ln_2(register_module("ln_2", nn::LayerNorm(config.n_embd))),
        mlp(register_module("mlp", feed_forward(config.n_embd))) {}

  Tensor forward(Tensor x, const Tensor* seen, const Extension& added) {
    x = x + attn(ln_1(x), seen, added);
    return x + mlp(ln_2(x));
  }

  nn::LayerNorm ln_1;
  Attention attn;
  nn::LayerNorm ln_2;
  nn::Sequential mlp;
};
RUSHLIGHT_MODULE(Block);

/// A model whose tensors have no memory, so that no time goes into values that will be replaced.
GPT2 on_meta(const Config& config) {
  struct Restore {
    rl::Device previous = rl::get_default_device();
    ~Restore() { rl::set_default_device(previous); }
  } const restore;
  rl::set_default_device(rl::kMeta);
  return GPT2(config);
}

}  // namespace

Cache::Cache(const Config& config, std::int64_t batch, const rl::TensorOptions& options)
    : slots(rl::arange(config.n_positions, options.dtype(rl::kLong))), length(slots.new_zeros({})) {
  const std::int64_t shape[] = {2, batch, config.n_head, config.n_positions,
                                config.n_embd / config.n_head};
  for (std::int64_t i = 0; i < config.n_layer; ++i) layers.push_back(rl::zeros(shape, options));
}

Extension Cache::extend(std::int64_t count) {
  const Tensor positions = length + slots.narrow(0, 0, count);
  length += count;
  return {positions, slots <= positions.unsqueeze(1)};
}

GPT2Impl::GPT2Impl(const Config& config) : config_(config) {
  wte_ = register_module("wte", nn::Embedding(config.vocab_size, config.n_embd));
  wpe_ = register_module("wpe", nn::Embedding(config.n_positions, config.n_embd));
  register_module("h", blocks_);
  for (std::int64_t i = 0; i < config.n_layer; ++i) blocks_->push_back(Block(config));
  ln_f_ = register_module("ln_f", nn::LayerNorm(config.n_embd));
  for (const Tensor& parameter : parameters()) {
    if (parameter.dim() == 2) nn::init::normal_(parameter, 0, 0.02);
  }
}

Tensor GPT2Impl::forward(const Tensor& tokens, Cache* cache) {
  const std::int64_t count = tokens.size(1);
  if (count > config_.n_positions) {
    throw std::invalid_argument("there are " + std::to_string(count) +
                                " tokens; expected at most " + std::to_string(config_.n_positions));
  }
  const Extension added = cache != nullptr ? cache->extend(count) : Extension();
  Tensor x =
      wte_(tokens) + (cache != nullptr ? wpe_(added.positions) : wpe_->weight.narrow(0, 0, count));
  for (std::size_t i = 0; i < blocks_->size(); ++i)
    x = blocks_->at<Block>(i).forward(x, cache != nullptr ? &cache->layers[i] : nullptr, added);
  if (cache != nullptr) x = x.narrow(1, count - 1, 1);
  return rl::linear(ln_f_(x), wte_->weight);
}

Tensor GPT2Impl::loss(const Tensor& tokens) {
  const std::int64_t length = tokens.size(1) - 1;
  return nn::functional::cross_entropy(forward(tokens.narrow(1, 0, length)).flatten(0, 1),
                                       tokens.narrow(1, 1, length).flatten());
}

void GPT2Impl::generate(const std::vector<std::int64_t>& prompt, std::int64_t count,
                        double temperature, const std::function<void(std::int64_t)>& take) {
  const rl::NoGradGuard no_grad;
  Cache cache(config_, 1, wte_->weight.options());
  const auto choose = [&](const Tensor& tokens) {
    const Tensor logits = forward(tokens, &cache).squeeze(1);
    return temperature > 0 ? (logits / temperature).softmax(-1).multinomial(1)
                           : logits.argmax(-1, /*keepdim=*/true);
  };
  const auto step = rl::compile(choose);
  Tensor tokens = rl::tensor(prompt, wte_->weight.device()).unsqueeze(0);
  count = std::min(count, config_.n_positions + 1 - tokens.size(1));
  for (std::int64_t i = 0; i < count; ++i) {
    // No later call has the prompt's shape, so a trace of it would never be replayed.
    tokens = i > 0 ? step(tokens) : choose(tokens);
    take(tokens.item<std::int64_t>());
  }
}

GPT2 from_published(const Config& config, const rl::TensorDict& weights) {
  GPT2 model = on_meta(config);
  const std::string prefix = weights.contains("wte.weight") ? "" : "transformer.";
  rl::TensorDict state;
  for (const std::string& name : model->state_dict().keys()) {
    const Tensor& weight = weights[prefix + name];
    state.insert(name, name.starts_with("h.") ? weight.t().contiguous() : weight);
  }
  model->load_state_dict(state);
  model->eval();
  return model;
}

}  // namespace gpt2
