#pragma once

// GPT-2's byte-pair encoding (Sennrich et al., 2016, on bytes).

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace gpt2 {

/// As published: in `tokens` and `merges`, each byte is spelled as a printable character.
struct Vocabulary {
  std::unordered_map<std::string, std::int64_t> tokens;
  /// Pairs of tokens with a space between, the first to be joined first.
  std::vector<std::string> merges;
  /// Texts such as "<|endoftext|>", which are one token wherever they stand.
  std::unordered_map<std::string, std::int64_t> special_tokens;
};

class Tokenizer {
 public:
  explicit Tokenizer(Vocabulary vocabulary);

  /// Throws unless the text is UTF-8.
  std::vector<std::int64_t> encode(std::string_view text) const;
  /// The token's bytes, which may be a part of a character. Empty for an unknown token.
  std::string decode(std::int64_t token) const;

 private:
  void encode_plain(std::string_view text, std::vector<std::int64_t>& tokens) const;
  void encode_word(std::string_view word, std::vector<std::int64_t>& tokens) const;

  Vocabulary vocabulary_;
  std::array<std::string, 256> spellings_;
  std::unordered_map<std::string, std::size_t> merge_ranks_;
  std::unordered_map<std::int64_t, std::string> texts_;
};

}  // namespace gpt2
