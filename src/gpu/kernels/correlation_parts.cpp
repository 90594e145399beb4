#include "gpu/kernels/correlation_parts.h"

#include <algorithm>
#include <cstdlib>

#include "core/divisions.h"
#include "core/fail.h"
#include "math/complex.h"

namespace rushlight::gpu {
namespace {

using enum Correlation::Box;
constexpr int kOuter = Correlation::kOuter;

std::uint32_t wrapped(std::int64_t number) { return static_cast<std::uint32_t>(number); }

bool is_outer_first(const Correlation& correlation, const Correlation::Operand& operand,
                    Correlation::Box box) {
  return operand.strides[box + kOuter] == 1 && correlation.sizes[box + kOuter] > 1;
}

void check_windows(const Correlation& correlation, const Correlation::Operand& operand,
                   Correlation::Box other) {
  for (int axis = 0; axis < correlation.axes; ++axis) {
    const auto& [origin, step, spacing, size] = operand.windows[axis];
    const std::int64_t length = std::abs(origin) + (correlation.sizes[axis] - 1) * step +
                                (correlation.sizes[other + axis] - 1) * std::abs(spacing);
    if (length >= kIndexLimit) {
      fail<NotImplementedError>("a padded dimension has size {}; a GPU takes less than 2^31",
                                length);
    }
  }
}

Number added(const Number& a, const Number& b) {
  return std::visit([&]<class V>(const V& x) -> Number { return x + std::get<V>(b); }, a);
}

}  // namespace

CorrelationForm::CorrelationForm(const Correlation& correlation)
    : input(correlation.source.dtype),
      output(correlation.out.dtype),
      axes(static_cast<std::uint8_t>(correlation.axes)),
      phased(correlation.count(kFilters) > correlation.sizes[kFilters + kOuter]),
      outer_first{is_outer_first(correlation, correlation.source, kPositions),
                  phased && is_outer_first(correlation, correlation.out, kFilters),
                  is_outer_first(correlation, correlation.source, kTerms)} {}

SmallVector<int, 4> CorrelationForm::dims(Correlation::Box box) const {
  SmallVector<int, 4> order;
  for (int axis = 0; axis < axes && (box != kFilters || phased); ++axis)
    order.push_back(box + axis);
  order.insert(outer_first[box / 4] ? 0 : order.size(), box + kOuter);
  return order;
}

CorrelationArguments::Operand::Operand(const Correlation::Operand& operand)
    : data(operand.data), offset(wrapped(operand.offset)) {
  std::ranges::transform(operand.strides, strides.begin(), wrapped);
  for (int axis = 0; axis < Correlation::kAxes; ++axis) {
    const auto& [origin, step, spacing, size] = operand.windows[axis];
    windows[axis] = {wrapped(origin), wrapped(step), wrapped(spacing), wrapped(size)};
  }
}

CorrelationArguments::CorrelationArguments(const Correlation& correlation, std::int64_t unit)
    : source(correlation.source),
      weights(correlation.weights),
      out(correlation.out),
      bias(correlation.bias),
      part_length(round_up(divide_up(correlation.count(kTerms), correlation.parts), unit)),
      part_stride(correlation.part_stride) {
  if (correlation.bias.data == nullptr) bias.data = correlation.weights.data;
  check_windows(correlation, correlation.source, kTerms);
  check_windows(correlation, correlation.out, kFilters);
  const std::int64_t outputs =
      correlation.sizes[kGroups] * correlation.count(kPositions) * correlation.count(kFilters);
  if (outputs >= kIndexLimit) {
    fail<NotImplementedError>("one launch has {} sums; a GPU takes less than 2^31", outputs);
  }
  std::ranges::transform(correlation.sizes, sizes.begin(), wrapped);
  for (const auto box : {kPositions, kFilters, kTerms}) counts[box / 4] = correlation.count(box);
}

CorrelationView::CorrelationView(const CorrelationForm& form, const CorrelationArguments& arguments,
                                 U32 group, U32 part)
    : form_(form), arguments_(arguments), group_(group), part_(part) {}

U32 CorrelationView::end_term() const {
  return smaller(first_term() + arguments_.part_length(), count(kTerms));
}

Share CorrelationView::share(const CorrelationArguments::Operand& operand, Correlation::Box box,
                             U32 number, bool has_windows) const {
  Share share{0, std::vector<U32>(has_windows ? form_.axes : 0)};
  const SmallVector<int, 4> dims = form_.dims(box);
  for (const int dim : dims) {
    const auto [rest, index] =
        dim == dims.back() ? Divisor::Result{0, number} : arguments_.sizes[dim].divide(number);
    number = rest;
    share.offset = share.offset + index * operand.strides[dim]();
    if (!has_windows || dim == box + kOuter) continue;
    const CorrelationArguments::Window& window = operand.windows[dim - box];
    share.coordinates[dim - box] =
        box == kPositions ? index * window.step() + window.origin() : index * window.spacing();
  }
  return share;
}

Share CorrelationView::leading_share(const CorrelationArguments::Operand& operand,
                                     Correlation::Box box, U32 number, bool has_windows) const {
  Share leading = share(operand, box, smaller(number, count(box) - 1), has_windows);
  leading.offset = leading.offset + (operand.offset() + group_ * operand.strides[kGroups]());
  return leading;
}

Share CorrelationView::source_position(U32 position) const {
  return leading_share(arguments_.source, kPositions, position, true);
}

Share CorrelationView::source_term(U32 term) const {
  return share(arguments_.source, kTerms, term, true);
}

U32 CorrelationView::weights_filter(U32 filter) const {
  return leading_share(arguments_.weights, kFilters, filter, false).offset;
}

U32 CorrelationView::weights_term(U32 term) const {
  return share(arguments_.weights, kTerms, term, false).offset;
}

// A negative coordinate has wrapped to beyond any size.
Condition CorrelationView::meets(const Share& position, const Share& other,
                                 const CorrelationArguments::Operand& operand) {
  Condition inside = true;
  for (std::size_t axis = 0; axis < position.coordinates.size(); ++axis) {
    const U32 coordinate = position.coordinates[axis] + other.coordinates[axis];
    inside = inside & (coordinate < operand.windows[axis].size());
  }
  return inside;
}

Words CorrelationView::load_source(U32 offset) const {
  return (ElementPointer(arguments_.source.data(), {form_.input}) + offset).load();
}

Words CorrelationView::load_weight(U32 offset) const {
  return (ElementPointer(arguments_.weights.data(), {form_.input}) + offset).load();
}

Number CorrelationView::value_of(const Words& bits) const {
  return convert(decode(form_.input, bits), correlation_dtype(form_.input));
}

// The address is valid even without a bias, since lavapipe may load in a branch that is not taken.
Number CorrelationView::bias_of(U32 filter) const {
  const CorrelationArguments::Operand& bias = arguments_.bias;
  const Condition is_there = bias.strides[kGroups]() != 0;
  std::vector<Variable<U32>> bits(words_in(form_.input));
  when(is_there & (part_ == 0), [&] {
    U32 outer = smaller(filter, count(kFilters) - 1);
    if (form_.phased) outer = share(bias, kFilters, outer, false).offset;
    const U32 offset = select(is_there, group_ * bias.strides[kGroups]() + outer, 0);
    std::ranges::copy((ElementPointer(bias.data(), {form_.input}) + offset).load(), bits.begin());
  });
  return value_of(Words(bits.begin(), bits.end()));
}

void CorrelationView::store(std::span<const U32> positions, std::span<const U32> filters,
                            std::span<const Number> sums) const {
  const ElementPointer out =
      ElementPointer(arguments_.out.data(), {form_.output}) +
      cast<std::uint64_t>(part_) * cast<std::uint64_t>(arguments_.part_stride());
  std::vector<Share> across;
  std::vector<Number> biases;
  for (const U32 filter : filters) {
    across.push_back(share(arguments_.out, kFilters, filter, form_.phased));
    biases.push_back(bias_of(filter));
  }
  for (std::size_t i = 0; i < positions.size(); ++i) {
    const Share down = leading_share(arguments_.out, kPositions, positions[i], form_.phased);
    for (std::size_t j = 0; j < filters.size(); ++j) {
      const Condition exists = (positions[i] < count(kPositions)) & (filters[j] < count(kFilters));
      const Words bits = encode(form_.output, added(sums[i * filters.size() + j], biases[j]));
      when(exists & meets(down, across[j], arguments_.out),
           [&] { (out + (down.offset + across[j].offset)).store(bits); });
    }
  }
}

bool runs_along_terms(const Correlation& correlation, const CorrelationForm& form,
                      const Correlation::Operand& operand, Correlation::Box lines) {
  // About how many sectors of memory eight neighbours touch.
  const auto sectors = [&](Correlation::Box box) -> std::int64_t {
    for (const int dim : form.dims(box)) {
      if (correlation.sizes[dim] == 1) continue;
      const std::int64_t stride = std::min<std::int64_t>(std::abs(operand.strides[dim]), 8);
      return std::max(stride, divide_up(8, correlation.sizes[dim]));
    }
    return 8;
  };
  return sectors(kTerms) < sectors(lines);
}

}  // namespace rushlight::gpu
