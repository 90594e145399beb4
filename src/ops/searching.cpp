#include <limits>

#include "core/backend.h"
#include "core/fail.h"
#include "core/plans/sort.h"
#include "generated/searching_parts.h"
#include "ops/checks.h"
#include "ops/conversions.h"
#include "ops/promotion.h"
#include "ops/sorting.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {
namespace {

using Answer = SearchPlan::Answer;

/// As in arithmetic, except that a 0-d integer is not wrapped to a narrower dtype.
ScalarType comparison_dtype(const Tensor& first, const Tensor& second) {
  if (first.dtype() == second.dtype()) return first.dtype();
  if (!first.is_floating_point() && !second.is_floating_point()) {
    return promote_types(first.dtype(), second.dtype());
  }
  Promotion promotion;
  promotion.add(first);
  promotion.add(second);
  return promotion.result();
}

/// A 0-d tensor to compare with `other`.
Tensor number_beside(const Scalar& number, const Tensor& other) {
  check_has_order("the number", number.type());
  Promotion promotion;
  promotion.add(other);
  promotion.add(number);
  const ScalarType dtype = promotion.result();
  const bool holds = is_floating_point(dtype) || number.fits(dtype);
  Tensor tensor = allocate_tensor({}, holds ? dtype : number.type(), other.device());
  fill_elements(tensor, number);
  return tensor;
}

/// `sorted` is one row, or has one for each row of `values`.
void search(const Tensor& out, Answer answer, const Tensor& sorted, const Tensor& values,
            ScalarType dtype) {
  if (sorted.numel() == 0) {
    fill_elements(out, answer == Answer::Absent);
    return;
  }
  const Tensor sorted_rows = laid_out(sorted, dtype);
  const Tensor value_rows = laid_out(values, dtype);
  const std::int64_t rows = sorted.numel() / sorted.size(-1);
  backend_of(out).search({.answer = answer,
                          .output = elements_of(out),
                          .sorted = elements_of(sorted_rows),
                          .values = elements_of(value_rows),
                          .rows = rows,
                          .length = sorted.size(-1),
                          .count = values.numel() / rows});
}

void check_side(bool right, std::optional<std::string_view> side) {
  if (side && *side != "right" && (right || *side != "left")) {
    fail("side is '{}'; expected 'right'{}", *side, right ? ", as right is true" : " or 'left'");
  }
}

void check_sorter(const Tensor& sorter, Named sequence) {
  check_same_device({"sorter", sorter}, sequence);
  if (sorter.dtype() != kLong) {
    fail<DTypeError>("sorter has dtype {}; expected int64", sorter.dtype());
  }
  if (sorter.sizes() != sequence.tensor.sizes()) {
    fail<ShapeError>("sorter has shape {}; expected that of {}, {}", sorter.sizes(), sequence.name,
                     sequence.tensor.sizes());
  }
}

void check_positions_fit_int32(Named sorted) {
  if (sorted.tensor.size(-1) > std::numeric_limits<std::int32_t>::max()) {
    fail<ShapeError>("{} has shape {}; expected rows whose positions fit int32", sorted.name,
                     sorted.tensor.sizes());
  }
}

}  // namespace

TensorSpec searchsorted_meta(const Tensor& sorted_sequence, const Tensor& self, bool out_int32,
                             bool right, std::optional<std::string_view> side,
                             OptionalRef<Tensor> sorter) {
  const Named sequence{"sorted_sequence", sorted_sequence};
  check_side(right, side);
  check_has_order("input", self.dtype());
  check_same_device({"input", self}, sequence);
  check_min_rank(sequence, 1);
  const std::int64_t batch = sorted_sequence.dim() - 1;
  if (batch > 0 && (self.dim() != batch + 1 ||
                    self.sizes().slice(0, batch) != sorted_sequence.sizes().slice(0, batch))) {
    fail<ShapeError>(
        "input has shape {}; expected that of sorted_sequence, {}, but for the last dimension",
        self.sizes(), sorted_sequence.sizes());
  }
  if (sorter.has_value()) check_sorter(*sorter, sequence);
  if (out_int32) check_positions_fit_int32(sequence);
  return {self.sizes(), out_int32 ? kInt : kLong, self.device()};
}

void searchsorted_kernel(const Tensor& out, const Tensor& sorted_sequence, const Tensor& self,
                         bool /*out_int32*/, bool right, std::optional<std::string_view> side,
                         OptionalRef<Tensor> sorter) {
  search(out, right || side == "right" ? Answer::Right : Answer::Left,
         sorter.has_value() ? alias(sorted_sequence).gather(-1, *sorter) : sorted_sequence, self,
         comparison_dtype(sorted_sequence, self));
}

Tensor searchsorted_scalar_composite(const Tensor& sorted_sequence, const Scalar& self,
                                     bool out_int32, bool right,
                                     std::optional<std::string_view> side,
                                     OptionalRef<Tensor> sorter) {
  return searchsorted(sorted_sequence, number_beside(self, sorted_sequence), out_int32, right, side,
                      sorter);
}

Tensor bucketize_composite(const Tensor& self, const Tensor& boundaries, bool out_int32,
                           bool right) {
  check_rank({"boundaries", boundaries}, 1);
  return searchsorted(boundaries, self, out_int32, right);
}

Tensor bucketize_scalar_composite(const Scalar& self, const Tensor& boundaries, bool out_int32,
                                  bool right) {
  return bucketize(number_beside(self, boundaries), boundaries, out_int32, right);
}

TensorSpec isin_meta(const Tensor& elements, const Tensor& test_elements, bool /*assume_unique*/,
                     bool /*invert*/) {
  check_has_order("test_elements", test_elements.dtype());
  check_same_device({"test_elements", test_elements}, {"elements", elements});
  return {elements.sizes(), kBool, elements.device()};
}

void isin_kernel(const Tensor& out, const Tensor& elements, const Tensor& test_elements,
                 bool /*assume_unique*/, bool invert) {
  search(out, invert ? Answer::Absent : Answer::Present,
         _sort_values(test_elements.reshape({-1}), 0), elements,
         comparison_dtype(elements, test_elements));
}

Tensor isin_scalar_element_composite(const Scalar& element, const Tensor& test_elements,
                                     bool /*assume_unique*/, bool invert) {
  check_has_order("element", element.type());
  check_has_order("test_elements", test_elements.dtype());
  return invert ? test_elements.ne(element).all() : test_elements.eq(element).any();
}

Tensor isin_scalar_test_composite(const Tensor& elements, const Scalar& test_element,
                                  bool /*assume_unique*/, bool invert) {
  check_has_order("elements", elements.dtype());
  check_has_order("test_element", test_element.type());
  return invert ? elements.ne(test_element) : elements.eq(test_element);
}

TensorSpec find_bins_meta(const Tensor& self, const Tensor& edges) {
  check_same_dtype_and_device({"bins", edges}, {"input", self});
  check_has_order("input", self.dtype());
  if (edges.dim() != 1 || edges.numel() < 2) {
    fail<ShapeError>("bins has shape {}; expected one dimension with at least two edges",
                     edges.sizes());
  }
  check_positions_fit_int32({"bins", edges});
  return {self.sizes(), kInt, self.device()};
}

void find_bins_kernel(const Tensor& out, const Tensor& self, const Tensor& edges) {
  search(out, Answer::Bin, edges, self, self.dtype());
}

}  // namespace rushlight::ops
