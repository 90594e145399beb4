#pragma once

#include <bitset>
#include <cstdint>
#include <string_view>
#include <vector>

#include "core/small_vector.h"
#include "rushlight/tensor.h"

namespace rushlight::ops {

/// Letters are the labels 0 to 51, capitals first. The dimensions under an ellipsis follow, counted
/// from the last, since that is how they line up.
inline constexpr std::int64_t kLetterCount = 52;
inline constexpr std::int64_t kLabelCount = kLetterCount + kMaxRank;

using LabelSet = std::bitset<kLabelCount>;

/// A label for each dimension of each operand of `einsum`, and of its result.
struct Equation {
  /// Throws unless the text is well-formed and suits the tensors' ranks.
  Equation(std::string_view text, TensorList tensors);

  std::vector<DimVector> operands;
  DimVector result;
};

/// For instance "subscript i".
std::string describe_label(std::int64_t label);

}  // namespace rushlight::ops
