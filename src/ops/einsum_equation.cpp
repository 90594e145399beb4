#include "ops/einsum_equation.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "core/escaping.h"
#include "core/fail.h"

namespace rushlight::ops {
namespace {

constexpr std::string_view kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
constexpr std::string_view kSpaces = " \t\n\r";
constexpr std::string_view kEllipsis = "...";
constexpr std::string_view kArrow = "->";
/// Choosing the order of contraction takes time in the square of this.
constexpr std::size_t kMaxOperands = 4096;

std::string shown(std::string_view text) { return quote(text, '\''); }

/// The subscripts of one tensor.
struct Term {
  DimVector letters;
  /// How many letters come before the ellipsis, if there is one.
  std::optional<std::size_t> ellipsis;

  DimVector labels(std::int64_t hidden_dims) const {
    DimVector all = letters;
    for (std::int64_t i = 0; ellipsis && i < hidden_dims; ++i)
      all.insert(*ellipsis, kLetterCount + i);
    return all;
  }
};

/// The first character, with all of its bytes in UTF-8.
std::string_view first_character(std::string_view text) {
  std::size_t length = 1;
  while (length < text.size() && (text[length] & 0xC0) == 0x80) ++length;
  return text.substr(0, length);
}

Term parse_term(std::string_view text, std::string_view equation) {
  Term term;
  while (!text.empty()) {
    if (text.starts_with(kEllipsis)) {
      if (term.ellipsis)
        fail("the equation is {}; expected one '...' at most for each tensor", shown(equation));
      term.ellipsis = term.letters.size();
      text.remove_prefix(kEllipsis.size());
      continue;
    }
    if (const std::size_t letter = kLetters.find(text[0]); letter != std::string_view::npos) {
      if (term.letters.size() == kMaxRank) {
        fail("the equation is {}; expected at most {} subscripts for each tensor", shown(equation),
             kMaxRank);
      }
      term.letters.push_back(static_cast<std::int64_t>(letter));
    } else if (kSpaces.find(text[0]) == std::string_view::npos) {
      fail(
          "the equation {} has a stray {}; expected the letters a-z and A-Z, '...', commas "
          "between the operands and one '->' before the result",
          shown(equation), shown(first_character(text)));
    }
    text.remove_prefix(1);
  }
  return term;
}

std::vector<Term> parse_operands(std::string_view text, std::string_view equation) {
  std::vector<Term> terms;
  while (true) {
    if (terms.size() == kMaxOperands)
      fail("the equation is {}; expected at most {} operands", shown(equation), kMaxOperands);
    const std::size_t comma = text.find(',');
    terms.push_back(parse_term(text.substr(0, comma), equation));
    if (comma == std::string_view::npos) return terms;
    text.remove_prefix(comma + 1);
  }
}

using LetterCounts = std::array<int, kLetterCount>;

/// Without an arrow, the result has the ellipsis and then the letters that appear once, in order.
Term implied_result(const LetterCounts& counts) {
  Term term{.letters = {}, .ellipsis = 0};
  for (std::int64_t letter = 0; letter < kLetterCount; ++letter) {
    if (counts[letter] == 1) term.letters.push_back(letter);
  }
  return term;
}

void check_result(const Term& term, LetterCounts counts, std::string_view equation) {
  for (const std::int64_t letter : term.letters) {
    if (std::exchange(counts[letter], 0) > 0) continue;
    fail("the equation is {}; expected {} to be among the operands', and in the result only once",
         shown(equation), describe_label(letter));
  }
}

}  // namespace

Equation::Equation(std::string_view text, TensorList tensors) {
  const std::size_t arrow = text.find(kArrow);
  const std::vector<Term> terms = parse_operands(text.substr(0, arrow), text);
  if (terms.size() != tensors.size()) {
    fail("the equation {} has {} operands; expected {}, one for each tensor", shown(text),
         terms.size(), tensors.size());
  }
  LetterCounts counts = {};
  std::int64_t most_hidden = 0;
  operands.reserve(terms.size());
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const std::int64_t hidden = tensors[i].dim() - std::ssize(terms[i].letters);
    if (hidden < 0 || (hidden > 0 && !terms[i].ellipsis)) {
      fail<ShapeError>(
          "the equation {} has {} subscripts for operand {}; expected one for each dimension of "
          "its shape {}",
          shown(text), terms[i].letters.size(), i, tensors[i].sizes());
    }
    for (const std::int64_t letter : terms[i].letters) ++counts[letter];
    most_hidden = std::max(most_hidden, hidden);
    operands.push_back(terms[i].labels(hidden));
  }
  const Term term = arrow == std::string_view::npos
                        ? implied_result(counts)
                        : parse_term(text.substr(arrow + kArrow.size()), text);
  check_result(term, counts, text);
  result = term.labels(most_hidden);
}

std::string describe_label(std::int64_t label) {
  return label < kLetterCount ? text("subscript {}", kLetters[label])
                              : text("dimension {} of '...'", kLetterCount - 1 - label);
}

}  // namespace rushlight::ops
