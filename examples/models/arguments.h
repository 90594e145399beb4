#pragma once

// The command line of an example: at most one plain word, and options that each take a value.

#include <rushlight/devices.h>

#include <charconv>
#include <cstdio>
#include <exception>
#include <map>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>

struct Arguments {
  std::optional<std::string> word;
  /// Holds the defaults at first. Only these options are accepted.
  std::map<std::string, std::string> options;

  template <class Number>
  Number number(const std::string& option) const {
    const std::string& text = options.at(option);
    Number value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || *end != '\0' || !(value >= 0))
      throw std::invalid_argument(option + " is '" + text + "'; expected a number from 0");
    return value;
  }

  /// That of `--device`, or else the first GPU, or else the CPU.
  rushlight::Device device() const {
    if (!options.at("--device").empty()) return options.at("--device");
    for (const auto type : {rushlight::kCUDA, rushlight::kVulkan}) {
      if (rushlight::device_count(type) > 0) return type;
    }
    return rushlight::kCPU;
  }
};

/// Parses the command line, runs the program and returns its exit status.
inline int run_program(std::span<char*> words, const char* usage, Arguments arguments,
                       void (*program)(const Arguments&)) {
  try {
    for (std::size_t i = 1; i < words.size(); ++i) {
      const std::string word = words[i];
      if (word == "--help" || word == "-h") return std::fputs(usage, stdout) < 0 ? 1 : 0;
      if (arguments.options.contains(word)) {
        if (++i == words.size()) throw std::invalid_argument(word + " needs a value");
        arguments.options[word] = words[i];
      } else if (word.starts_with("--") || arguments.word) {
        throw std::invalid_argument("'" + word + "' is unexpected; see --help");
      } else {
        arguments.word = word;
      }
    }
    program(arguments);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", words[0], error.what());
    return 1;
  }
}
