#include "cpu/fused_steps.h"

#include <algorithm>

#include "core/divisions.h"
#include "cpu/convert.h"
#include "cpu/lazy_flags.h"
#include "cpu/map.h"
#include "cpu/strided_copy.h"

namespace rushlight::cpu {
namespace {

/// Calls `visit(destination offset, source offset)` for each combination of the axes.
template <class Visit>
void for_each_offset(ArrayRef<CopyAxis> axes, std::int64_t to, std::int64_t from,
                     const Visit& visit) {
  if (axes.empty()) return visit(to, from);
  const CopyAxis& axis = axes.back();
  for (std::int64_t i = 0; i < axis.count; ++i) {
    for_each_offset({axes.data(), axes.size() - 1}, to + i * axis.destination_stride,
                    from + i * axis.source_stride, visit);
  }
}

/// At least two axes. The first two suit a `StridedCopy`: the destination's innermost, and one to
/// transpose with or else the longest.
std::vector<CopyAxis> arrange_for_copy(std::vector<CopyAxis> axes) {
  std::ranges::sort(axes, {}, &CopyAxis::destination_stride);
  std::vector<CopyAxis> merged;
  for (const CopyAxis& axis : axes) {
    CopyAxis* last = merged.empty() ? nullptr : &merged.back();
    if (last != nullptr && axis.destination_stride == last->count * last->destination_stride &&
        axis.source_stride == last->count * last->source_stride) {
      last->count *= axis.count;
    } else {
      merged.push_back(axis);
    }
  }
  if (merged.size() < 2) merged.resize(2);
  const auto merit = [&inner = merged[0]](const CopyAxis& axis) {
    const bool transposes = axis.source_stride == 1 && inner.source_stride > 1;
    return std::pair(transposes && std::min(inner.count, axis.count) >= 8, axis.count);
  };
  std::swap(merged[1], *std::ranges::max_element(merged.begin() + 1, merged.end(), {}, merit));
  return merged;
}

}  // namespace

StepBuilder::StepBuilder(const FusedPlan& plan, const DimVector& extents,
                         std::optional<std::size_t> walked)
    : plan_(plan), extents_(extents), walked_(walked) {
  for (const FusedPlan::Operand& operand : plan.operands) {
    Value value{operand.dtype, operand.strides, !walked || operand.strides[*walked] != 0};
    for (std::size_t dim = 0; dim < extents.size(); ++dim) {
      if (extents[dim] == 1) value.strides[dim] = 0;
    }
    values_.push_back(std::move(value));
  }
}

ValueId StepBuilder::constant(const Scalar& number, ScalarType dtype) {
  AnyElement element{};
  number.store(element.bytes, dtype);
  return add_constant(element, dtype);
}

ValueId StepBuilder::positions(ValueId operand) {
  const Axes axes = axes_of(operand);
  const ValueId result = add_buffer(kLong, axes, values_[operand].moves);
  std::vector<CopyAxis> loops;
  for (const std::size_t dim : axes) {
    loops.push_back({extents_[dim], values_[result].strides[dim], values_[operand].strides[dim]});
  }
  if (loops.empty()) loops.emplace_back();
  const auto step = [result, loops, strides = plan_.operands[operand].strides](const Frame& frame) {
    std::int64_t first = 0;
    for (std::size_t dim = 0; dim < strides.size(); ++dim) first += frame.start[dim] * strides[dim];
    auto* numbers = reinterpret_cast<std::int64_t*>(frame.addresses[result]);
    for_each_offset({loops.data() + 1, loops.size() - 1}, 0, first,
                    [&](std::int64_t to, std::int64_t from) {
                      count_up(numbers + to, loops[0].count, from, loops[0].source_stride);
                    });
  };
  emitted_.push_back({step, values_[result].moves, {result}});
  return result;
}

ValueId StepBuilder::with_flags_applied(ValueId operand) {
  const FusedPlan::Operand& source = plan_.operands[operand];
  if (!source.conj && !source.neg) return operand;
  const Loop loop = plan_loop(operand, source.dtype, std::nullopt);
  emit(loop, [loop, flags = Elements{nullptr, source.dtype, source.conj, source.neg}](
                 const Frame& frame) {
    for (std::int64_t i = 0; i < loop.rows; ++i) {
      apply_flags(flags, loop.output.row(frame, i), loop.inputs[0].row(frame, i), loop.length);
    }
  });
  return loop.output.value;
}

ValueId StepBuilder::converted(ValueId source, ScalarType dtype, Target target) {
  if (values_[source].dtype == dtype) return source;
  for (const ValueId form : values_[source].forms) {
    if (values_[form].dtype == dtype) return form;
  }
  const Converter convert = find_converter(values_[source].dtype, dtype);
  if (const std::byte* number = find_constant(source)) {
    AnyElement element{};
    convert(element.bytes, number, 1);
    return add_constant(element, dtype);
  }
  const Loop loop = plan_loop(source, dtype, target);
  emit(loop, [loop, convert](const Frame& frame) {
    for (std::int64_t i = 0; i < loop.rows; ++i) {
      convert(loop.output.row(frame, i), loop.inputs[0].row(frame, i), loop.length);
    }
  });
  values_[source].forms.push_back(loop.output.value);
  return loop.output.value;
}

ValueId StepBuilder::applied(const MapKernel& kernel, ArrayRef<ValueId> inputs, Target target) {
  const Loop loop = plan_loop(inputs, kernel.result, target);
  const ScalarType dtype = values_[inputs[0]].dtype;
  const std::int64_t lanes = RUSHLIGHT_CHOSEN(map_lanes)(dtype);
  const auto has_vectors = [&](const Access& input) {
    return !input.repeated || find_constant(input.value) != nullptr;
  };
  if (loop.length % lanes == 0 && std::ranges::all_of(loop.inputs, has_vectors)) {
    emit(loop, [loop, run = kernel.loop, vectors = loop.length / lanes,
                step = lanes * element_size(dtype)](const Frame& frame) {
      for (std::int64_t row = 0; row < loop.rows; ++row) {
        MapCursor cursors[kMaxMapInputs];
        MapCursor* next = cursors;
        for (const Access& input : loop.inputs)
          *next++ = {input.row(frame, row), input.repeated ? 0 : step};
        run(loop.output.row(frame, row), cursors, vectors);
      }
    });
    return loop.output.value;
  }
  emit(loop, [loop, kernel](const Frame& frame) {
    for (std::int64_t row = 0; row < loop.rows; ++row) {
      MapInput arguments[kMaxMapInputs];
      MapInput* next = arguments;
      for (const Access& input : loop.inputs) *next++ = {input.row(frame, row), input.repeated};
      kernel.run(loop.output.row(frame, row), arguments, loop.length);
    }
  });
  return loop.output.value;
}

ValueId StepBuilder::snapshot(ValueId source) {
  const ValueId result = add_buffer(values_[source].dtype, axes_of(source), values_[source].moves);
  copy(result, source);
  return result;
}

void StepBuilder::copy(ValueId destination, ValueId source) {
  std::vector<CopyAxis> axes;
  for (const std::size_t dim : axes_of(destination)) {
    axes.push_back(
        {extents_[dim], values_[destination].strides[dim], values_[source].strides[dim]});
  }
  const std::int64_t size = element_size(values_[source].dtype);
  const auto step = [=, loops = arrange_for_copy(std::move(axes)),
                     strided_copy = find_strided_copy(size)](const Frame& frame) {
    for_each_offset({loops.data() + 2, loops.size() - 2}, 0, 0,
                    [&](std::int64_t to, std::int64_t from) {
                      strided_copy(frame.addresses[destination] + to * size,
                                   frame.addresses[source] + from * size, loops[0], loops[1]);
                    });
  };
  emitted_.push_back({step, values_[destination].moves, {destination, source}});
}

void StepBuilder::reduce(const RowReducer& reducer, ValueId terms) {
  const Axes reduced = axes_if_reduced_is(true);
  const Axes kept = axes_if_reduced_is(false);
  // The terms are in the cache already, so transposing them pays for longer rows than elsewhere.
  const bool is_sparse = ReduceKernel::is_short_row(volume(reduced) * 3 / 4, reducer.compute) &&
                         volume(kept) >= ReduceKernel::kBlock;
  const bool along = kept.empty() || (!reduced.empty() && reduced[0] < kept[0] && !is_sparse);
  const Axes& inner = along ? reduced : kept;
  const Axes& outer = along ? kept : reduced;

  terms = converted(terms, reducer.kernel->term_dtype);
  if (merged_stride(terms, inner) != 1 || !merged_stride(terms, outer)) {
    Axes order = inner;
    order.append(outer);
    terms = packed(terms, order);
  }
  const std::int64_t count = volume(outer);
  const std::int64_t length = volume(inner);
  const std::int64_t pitch = merged_stride(terms, outer).value_or(length);
  const std::int64_t span = ((count - 1) * pitch + length) * element_size(values_[terms].dtype);
  const auto fold = along ? reducer.kernel->along : reducer.kernel->across;
  const auto step = [=](const Frame& frame) {
    const std::byte* first = frame.addresses[terms];
    fold(frame.states + reducer.offset,
         {first, count, length, pitch, first + span, 0, reducer.parameter});
  };
  emitted_.push_back({step, true, {terms}});
}

ValueId StepBuilder::result_of(const RowReducer& reducer, std::size_t result) {
  const Axes kept = axes_if_reduced_is(false);
  const ValueId value = add_buffer(reducer.kernel->result_dtypes[result], kept, true);
  const auto step = [=, count = volume(kept)](const Frame& frame) {
    std::byte* results[ReducePlan::kMostResults] = {};
    results[result] = frame.addresses[value];
    reducer.kernel->finish(results, frame.states + reducer.offset, count, reducer.parameter);
  };
  emitted_.push_back({step, true, {value}});
  return value;
}

StepBuilder::Axes StepBuilder::axes_of(ArrayRef<ValueId> values) const {
  Axes axes;
  for (std::size_t dim = 0; dim < extents_.size(); ++dim) {
    const auto varies = [&](ValueId value) { return values_[value].strides[dim] != 0; };
    if (std::ranges::any_of(values, varies)) axes.push_back(dim);
  }
  return axes;
}

StepBuilder::Axes StepBuilder::axes_if_reduced_is(bool reduced) const {
  Axes axes;
  for (std::size_t dim = 0; dim < extents_.size(); ++dim) {
    if (extents_[dim] > 1 && plan_.dims[dim].reduced == reduced) axes.push_back(dim);
  }
  return axes;
}

std::int64_t StepBuilder::volume(ArrayRef<std::size_t> axes) const {
  std::int64_t points = 1;
  for (const std::size_t dim : axes) points *= extents_[dim];
  return points;
}

DimVector StepBuilder::packed_strides(ArrayRef<std::size_t> axes) const {
  DimVector strides(extents_.size(), 0);
  std::int64_t stride = 1;
  for (const std::size_t dim : axes) strides[dim] = std::exchange(stride, stride * extents_[dim]);
  return strides;
}

/// The value's stride along the axes taken as one, if it has one.
std::optional<std::int64_t> StepBuilder::merged_stride(ValueId value,
                                                       ArrayRef<std::size_t> axes) const {
  if (axes.empty()) return 1;
  const DimVector& strides = values_[value].strides;
  for (std::size_t i = 1; i < axes.size(); ++i) {
    if (strides[axes[i]] != strides[axes[i - 1]] * extents_[axes[i - 1]]) return std::nullopt;
  }
  return strides[axes[0]];
}

/// For a loop whose rows span the first `run_rank` axes.
std::optional<StepBuilder::Access> StepBuilder::access(ValueId value, const Axes& axes,
                                                       std::size_t run_rank) const {
  const auto stride = merged_stride(value, {axes.data(), run_rank});
  const auto pitch = merged_stride(value, {axes.data() + run_rank, axes.size() - run_rank});
  if (!stride || *stride > 1 || !pitch) return std::nullopt;
  return Access{value, *stride == 0, *pitch * element_size(values_[value].dtype)};
}

ValueId StepBuilder::add_constant(const AnyElement& element, ScalarType dtype) {
  const auto value = static_cast<ValueId>(values_.size());
  values_.push_back({dtype, packed_strides({}), false});
  BoxProgram::Constant& constant = program_.constants.emplace_back();
  constant.value = value;
  const std::int64_t size = element_size(dtype);
  find_strided_copy(size)(constant.bytes, element.bytes, {std::ssize(constant.bytes) / size, 1, 0},
                          {});
  return value;
}

const std::byte* StepBuilder::find_constant(ValueId value) const {
  const auto found = std::ranges::find(program_.constants, value, &BoxProgram::Constant::value);
  return found == program_.constants.end() ? nullptr : found->bytes;
}

ValueId StepBuilder::add_buffer(ScalarType dtype, ArrayRef<std::size_t> axes, bool moves) {
  const std::int64_t bytes = round_up(volume(axes), ReduceKernel::kBlock) * element_size(dtype);
  values_.push_back({dtype, packed_strides(axes), moves, round_up(bytes, kCacheLine)});
  return static_cast<ValueId>(values_.size() - 1);
}

/// The source, contiguous along the axes in their order, and spread where it does not vary.
ValueId StepBuilder::packed(ValueId source, ArrayRef<std::size_t> axes) {
  const ScalarType dtype = values_[source].dtype;
  const DimVector strides = packed_strides(axes);
  for (const ValueId form : values_[source].forms) {
    const Value& known = values_[form];
    if (known.dtype == dtype && std::ranges::equal(known.strides, strides)) return form;
  }
  const ValueId result = add_buffer(dtype, axes, values_[source].moves);
  copy(result, source);
  values_[source].forms.push_back(result);
  return result;
}

StepBuilder::Loop StepBuilder::plan_loop(ArrayRef<ValueId> inputs, ScalarType result,
                                         Target target) {
  const Axes axes = axes_of(inputs);
  if (target && (values_[*target].dtype != result || !std::ranges::equal(axes_of(*target), axes))) {
    target.reset();
  }
  std::size_t run_rank = axes.size();
  const auto fits = [&](ValueId value) { return access(value, axes, run_rank).has_value(); };
  if (!std::ranges::all_of(inputs, fits) || (target && !fits(*target))) {
    while (run_rank > 1 && volume({axes.data(), run_rank - 1}) >= kLongRow) --run_rank;
  }

  // NOLINTBEGIN(bugprone-unchecked-optional-access): what is packed fits every loop
  const std::int64_t length = volume({axes.data(), run_rank});
  Loop loop{length, volume(axes) / length, {}, {}};
  bool moves = false;
  for (const ValueId input : inputs) {
    loop.inputs.push_back(*access(fits(input) ? input : packed(input, axes), axes, run_rank));
    moves |= values_[input].moves;
  }
  const ValueId output = target && fits(*target) ? *target : add_buffer(result, axes, moves);
  loop.output = *access(output, axes, run_rank);
  // NOLINTEND(bugprone-unchecked-optional-access)
  return loop;
}

void StepBuilder::emit(const Loop& loop, Step step) {
  Emitted emitted{std::move(step), values_[loop.output.value].moves, {loop.output.value}};
  for (const Access& input : loop.inputs) emitted.touched.push_back(input.value);
  emitted_.push_back(std::move(emitted));
}

}  // namespace rushlight::cpu
