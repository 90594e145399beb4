#include <rushlight/rushlight.h>

#include <chrono>
#include <cstdio>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "arguments.h"
#include "gpt2.h"
#include "published.h"
#include "tokenizer.h"

namespace {

namespace rl = rushlight;

constexpr const char* kUsage = R"(usage: generate [PROMPT] [options]

Continues a text with GPT-2.

  --model MODEL     a name on Hugging Face, or a folder (openai-community/gpt2)
  --device DEVICE   by default a GPU, if there is one
  --tokens COUNT    how many to add (40)
  --temperature T   0 takes the likeliest (0)
  --seed SEED       for a temperature above 0 (0)
)";

/// These compile kernels, and trace and record the step.
constexpr std::size_t kWarmUpTokens = 8;

void generate(const Arguments& arguments) {
  const std::string& name = arguments.options.at("--model");
  const std::string text = arguments.word.value_or("The lighthouse keeper");
  const auto count = arguments.number<std::int64_t>("--tokens");
  const auto temperature = arguments.number<double>("--temperature");
  const rl::Device device = arguments.device();
  rl::manual_seed(arguments.number<std::int64_t>("--seed"));

  const gpt2::Config config = published::read_config(name);
  const gpt2::Tokenizer tokenizer(published::read_vocabulary(name));
  const std::vector<std::int64_t> prompt = tokenizer.encode(text);
  if (prompt.empty() || std::ssize(prompt) > config.n_positions) {
    throw std::invalid_argument("the prompt has " + std::to_string(prompt.size()) +
                                " tokens; expected 1 to " + std::to_string(config.n_positions));
  }
  const gpt2::GPT2 model =
      gpt2::from_published(config, rl::load_dict(published::file_of(name, "model.safetensors")));
  model->to(device);

  std::cout << text << std::flush;
  std::vector<std::chrono::steady_clock::time_point> times;
  model->generate(prompt, count, temperature, [&](std::int64_t token) {
    std::cout << tokenizer.decode(token) << std::flush;
    times.push_back(std::chrono::steady_clock::now());
  });
  std::cout << '\n' << std::flush;
  if (times.size() > kWarmUpTokens) {
    const std::chrono::duration<double> seconds = times.back() - times[kWarmUpTokens - 1];
    std::fprintf(stderr, "%.0f tokens/s on %s\n",
                 double(times.size() - kWarmUpTokens) / seconds.count(), device.str().c_str());
  }
}

}  // namespace

int main(int count, char** words) {
  Arguments defaults;
  defaults.options = {{"--model", "openai-community/gpt2"},
                      {"--device", ""},
                      {"--tokens", "40"},
                      {"--temperature", "0"},
                      {"--seed", "0"}};
  return run_program({words, words + count}, kUsage, defaults, generate);
}
