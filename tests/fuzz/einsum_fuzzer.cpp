// The first byte chooses the operands' sizes, and the rest is the equation. Where it has no
// ellipsis, the result is compared with the sum that it spells.

#include <cctype>
#include <map>
#include <string>
#include <vector>

#include "fuzzing.h"
#include "rushlight/rushlight.h"

namespace {

using Shape = std::vector<std::int64_t>;

constexpr std::int64_t kMostPoints = 256;

std::string letters_of(std::string_view term) {
  std::string letters;
  std::ranges::copy_if(term, std::back_inserter(letters),
                       [](unsigned char byte) { return std::isalpha(byte); });
  return letters;
}

class Problem {
 public:
  Problem(std::uint8_t choice, std::string_view equation) : choice_(choice) {
    const std::size_t arrow = equation.find("->");
    const std::string_view left = equation.substr(0, arrow);
    for (std::size_t start = 0; start <= left.size();) {
      const std::size_t end = std::min(left.find(',', start), left.size());
      add_operand(left.substr(start, end - start));
      start = end + 1;
    }
    if (arrow != std::string_view::npos) {
      result_ = letters_of(equation.substr(arrow));
      return;
    }
    for (const auto& [letter, size] : sizes_) {
      if (std::ranges::count(left, letter) == 1) result_ += letter;
    }
  }

  std::vector<rl::Tensor> operands;

  void check(const rl::Tensor& found) const {
    require(found.sizes() == rl::IntArrayRef(shape_of(result_)), "the result's shape");
    // Unsigned, so that long products wrap as the tensors' do.
    std::vector<std::uint64_t> sums(found.numel());
    std::int64_t points = 1;
    for (const auto& [letter, size] : sizes_) points *= size;
    for (std::int64_t point = 0; point < points; ++point) {
      std::map<char, std::int64_t> position;
      for (std::int64_t rest = point; const auto& [letter, size] : sizes_)
        position[letter] = std::exchange(rest, rest / size) % size;
      std::uint64_t product = 1;
      for (const std::string& term : terms_) product *= 1 + offset_of(term, position);
      sums[offset_of(result_, position)] += product;
    }
    const rl::Tensor dense = found.contiguous();
    require(
        std::equal(sums.begin(), sums.end(), static_cast<const std::uint64_t*>(dense.data_ptr())),
        "the sums of products");
  }

 private:
  /// Mostly 1 to 3, but only 1 once there are many points.
  std::int64_t choose_size(char letter) {
    const std::int64_t size = (choice_ + letter) % 29 == 0 ? 0 : 1 + (choice_ + letter) % 3;
    if (points_ * size > kMostPoints) return 1;
    points_ *= std::max<std::int64_t>(size, 1);
    return size;
  }

  void add_operand(std::string_view term) {
    const std::string& letters = terms_.emplace_back(letters_of(term));
    for (const char letter : letters) {
      if (!sizes_.contains(letter)) sizes_[letter] = choose_size(letter);
    }
    Shape shape = shape_of(letters);
    if (const std::size_t dots = term.find("..."); dots != std::string_view::npos) {
      const std::size_t hidden = choice_ >= 240 ? 60 : (choice_ + terms_.size()) % 3;
      const auto place = shape.begin() + std::ssize(letters_of(term.substr(0, dots)));
      const auto first = shape.insert(place, hidden, 1);
      if (hidden > 0) *first = 1 + choice_ % 2;
    }
    double count = 1;
    for (const std::int64_t size : shape)
      count *= static_cast<double>(std::max<std::int64_t>(size, 1));
    // Such an operand does not suit its term, which is to be refused.
    if (count > 16 * kMostPoints || shape.size() > rl::kMaxRank) shape.clear();
    const rl::Tensor operand = rl::empty(shape, rl::kLong);
    for (std::int64_t i = 0; i < operand.numel(); ++i) operand.data_ptr<std::int64_t>()[i] = 1 + i;
    operands.push_back(operand);
  }

  Shape shape_of(const std::string& letters) const {
    Shape shape;
    for (const char letter : letters) shape.push_back(sizes_.at(letter));
    return shape;
  }

  std::int64_t offset_of(const std::string& letters,
                         const std::map<char, std::int64_t>& position) const {
    std::int64_t offset = 0;
    for (const char letter : letters) offset = offset * sizes_.at(letter) + position.at(letter);
    return offset;
  }

  const int choice_;
  std::int64_t points_ = 1;
  std::map<char, std::int64_t> sizes_;
  std::vector<std::string> terms_;
  std::string result_;
};

}  // namespace

void fuzz(std::string_view input) {
  if (input.empty()) return;
  const std::string_view equation = input.substr(1);
  const Problem problem(input[0], equation);
  rl::Tensor result;
  if (!succeeds<rl::Error>([&] { result = rl::einsum(equation, problem.operands); })) return;
  if (equation.find('.') == std::string_view::npos) problem.check(result);
}
