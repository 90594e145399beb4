#include "ops/matrix_checks.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "core/fail.h"
#include "core/shapes.h"

namespace rushlight::ops {
namespace {

std::string describe_place(std::int64_t position, IntArrayRef batch) {
  if (batch.empty()) return "";
  if (batch.size() == 1) return text(" at batch element {}", position);
  DimVector index = batch;
  std::int64_t rest = position;
  for (std::size_t dim = batch.size(); dim-- > 0; rest /= batch[dim])
    index[dim] = rest % batch[dim];
  return text(" at batch element {} (index {})", position, index);
}

}  // namespace

void check_matrices(Named argument) {
  check_min_rank(argument, 2);
  check_dtype(argument.name, argument.tensor.dtype(),
              {kFloat, kDouble, kComplexFloat, kComplexDouble});
}

void check_square(Named argument) {
  check_matrices(argument);
  const auto& [name, tensor] = argument;
  if (tensor.size(-1) != tensor.size(-2))
    fail<ShapeError>("{} has shape {}; expected square matrices", name, tensor.sizes());
}

double epsilon_of(ScalarType dtype) {
  return to_real(dtype) == kFloat ? std::numeric_limits<float>::epsilon()
                                  : std::numeric_limits<double>::epsilon();
}

std::optional<Failure> first_failure(const Tensor& info) {
  const std::vector<int> codes = info.to_vector<int>();
  const auto found = std::find_if(codes.begin(), codes.end(), [](int code) { return code != 0; });
  if (found == codes.end()) return std::nullopt;
  return Failure{.info = *found, .place = describe_place(found - codes.begin(), info.sizes())};
}

}  // namespace rushlight::ops
