#include "tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <memory>
#include <stdexcept>
#include <utility>

namespace gpt2 {
namespace {

/// Tokens never span two matches of this pattern, which is part of the published model.
constexpr std::string_view kWord =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

/// A byte that is a visible character of Latin-1 stands for itself, and the others in turn for the
/// characters from U+0100 on. The result is in UTF-8.
std::array<std::string, 256> spell_bytes() {
  std::array<std::string, 256> spellings;
  int spare = 0x100;
  for (int byte = 0; byte < 256; ++byte) {
    const bool is_visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    const int code = is_visible ? byte : spare++;
    spellings[byte] = code < 0x80 ? std::string{char(code)}
                                  : std::string{char(0xC0 | code >> 6), char(0x80 | (code & 0x3F))};
  }
  return spellings;
}

std::vector<std::string_view> split_words(std::string_view text) {
  const auto bytes = [](std::string_view view) {
    return reinterpret_cast<PCRE2_SPTR>(view.data());
  };
  int error = 0;
  PCRE2_SIZE position = 0;
  const std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> pattern(
      pcre2_compile(bytes(kWord), kWord.size(), PCRE2_UTF | PCRE2_UCP, &error, &position, nullptr),
      pcre2_code_free);
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  if (pattern == nullptr) throw std::runtime_error("PCRE2 was built without Unicode");

  std::vector<std::string_view> words;
  for (std::size_t start = 0; start < text.size(); start += words.back().size()) {
    const std::uint32_t options = PCRE2_ANCHORED | (start > 0 ? PCRE2_NO_UTF_CHECK : 0);
    if (pcre2_match(pattern.get(), bytes(text), text.size(), start, options, match.get(), nullptr) <
        0)
      throw std::invalid_argument("the text is not UTF-8");
    words.push_back(text.substr(start, pcre2_get_ovector_pointer(match.get())[1] - start));
  }
  return words;
}

}  // namespace

Tokenizer::Tokenizer(Vocabulary vocabulary)
    : vocabulary_(std::move(vocabulary)), spellings_(spell_bytes()) {
  for (std::size_t rank = 0; rank < vocabulary_.merges.size(); ++rank)
    merge_ranks_.emplace(vocabulary_.merges[rank], rank);

  std::unordered_map<std::string, char> bytes;
  for (int byte = 0; byte < 256; ++byte) bytes.emplace(spellings_[byte], char(byte));
  for (const auto& [text, token] : vocabulary_.special_tokens) texts_.emplace(token, text);
  for (const auto& [spelled, token] : vocabulary_.tokens) {
    std::string text, character;
    for (const char unit : spelled) {
      if (const auto found = bytes.find(character += unit); found != bytes.end()) {
        text += found->second;
        character.clear();
      }
    }
    texts_.emplace(token, text);
  }
}

std::vector<std::int64_t> Tokenizer::encode(std::string_view text) const {
  std::vector<std::int64_t> tokens;
  std::size_t start = 0;
  for (std::size_t end = 0; end < text.size(); ++end) {
    for (const auto& [special, token] : vocabulary_.special_tokens) {
      if (end < start || special.empty() || !text.substr(end).starts_with(special)) continue;
      encode_plain(text.substr(start, end - start), tokens);
      tokens.push_back(token);
      start = end + special.size();
    }
  }
  encode_plain(text.substr(start), tokens);
  return tokens;
}

void Tokenizer::encode_plain(std::string_view text, std::vector<std::int64_t>& tokens) const {
  for (const std::string_view word : split_words(text)) encode_word(word, tokens);
}

void Tokenizer::encode_word(std::string_view word, std::vector<std::int64_t>& tokens) const {
  std::vector<std::string> parts;
  for (const unsigned char byte : word) parts.push_back(spellings_[byte]);
  while (true) {
    std::size_t best = 0, best_rank = vocabulary_.merges.size();
    for (std::size_t i = 1; i < parts.size(); ++i) {
      const auto found = merge_ranks_.find(parts[i - 1] + ' ' + parts[i]);
      if (found == merge_ranks_.end() || found->second >= best_rank) continue;
      best = i;
      best_rank = found->second;
    }
    if (best == 0) break;
    parts[best - 1] += parts[best];
    parts.erase(parts.begin() + std::ptrdiff_t(best));
  }
  for (const std::string& part : parts) {
    const auto found = vocabulary_.tokens.find(part);
    if (found == vocabulary_.tokens.end()) throw std::runtime_error("the vocabulary lacks " + part);
    tokens.push_back(found->second);
  }
}

std::string Tokenizer::decode(std::int64_t token) const {
  const auto found = texts_.find(token);
  return found == texts_.end() ? "" : found->second;
}

}  // namespace gpt2
