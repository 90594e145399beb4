// The operators that hand rules to the back end.

#include "ops/nn/resample.h"

#include <algorithm>
#include <cstring>

#include "core/backend.h"
#include "core/fail.h"
#include "core/workload.h"
#include "generated/pooling_parts.h"
#include "ops/checks.h"
#include "ops/conversions.h"
#include "ops/memory_format.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {
namespace {

MemoryFormat format_for(const Tensor& input, ArrayRef<AxisRule> rules) {
  return input.dim() == std::ssize(rules) + 2 ? input.suggest_memory_format()
                                              : MemoryFormat::Contiguous;
}

void run(TapOperation operation, const Tensor& out, const Tensor& self, IntArrayRef words,
         bool transposed, const Tensor& indices = {}) {
  check_workload(self);
  const Rules rules = unpack(words);
  const Tensor& model = operation == TapOperation::MaxGradient ? indices : self;
  const bool channels_last = format_for(model, rules) != MemoryFormat::Contiguous;
  backend_of(out).resample(
      {operation, rules, transposed, channels_last, out, without_lazy_flags(self), indices});
}

TensorSpec kernel_spec(const Tensor& input, IntArrayRef words, bool transposed) {
  const Rules rules = unpack(words);
  for (const AxisRule& rule : rules) {
    if (std::max(rule.inputs, rule.outputs) > kMostPositions) {
      fail<NotImplementedError>("an axis goes from {} to {} positions; expected fewer than 2^31",
                                rule.inputs, rule.outputs);
    }
  }
  return resampled_spec(input, rules, transposed);
}

}  // namespace

PackedRules pack(ArrayRef<AxisRule> rules) {
  PackedRules words;
  std::memcpy(words.overwrite(rules.size() * kWordsInRule), rules.data(),
              rules.size() * sizeof(AxisRule));
  return words;
}

Rules unpack(IntArrayRef words) {
  const std::size_t count = words.size() / kWordsInRule;
  Rules rules;
  std::memcpy(static_cast<void*>(rules.overwrite(count)), words.data(), count * sizeof(AxisRule));
  return rules;
}

void check_image(const Tensor& input, std::int64_t rank) {
  const bool has_rank = input.dim() == rank + 1 || input.dim() == rank + 2;
  if (!has_rank || std::ranges::count(input.sizes().slice(input.dim() - rank - 1), 0) > 0) {
    fail<ShapeError>("input has shape {}; expected {} or {} dimensions, with only a batch empty",
                     input.sizes(), rank + 1, rank + 2);
  }
}

std::int32_t setting(const char* name, IntArrayRef values, std::int64_t rank, std::int64_t axis,
                     std::int64_t least) {
  if (values.size() != 1 && std::ssize(values) != rank) {
    fail("{} is {}; expected one number{}", name, values,
         rank == 1 ? "" : text(", or {} of them", rank));
  }
  const std::int64_t value = values[values.size() == 1 ? 0 : axis];
  if (value < least || value > kMostPositions) {
    fail("{} is {}; expected numbers from {} to 2^31 - 1", name, values, least);
  }
  return static_cast<std::int32_t>(value);
}

DimVector with_axes(IntArrayRef shape, IntArrayRef sizes) {
  DimVector result = shape.slice(0, shape.size() - sizes.size());
  result.append(sizes);
  return result;
}

TensorSpec resampled_spec(const Tensor& input, ArrayRef<AxisRule> rules, bool transposed) {
  DimVector shape = input.sizes();
  for (std::size_t axis = 0; axis < rules.size(); ++axis) {
    const AxisRule& rule = rules[axis];
    std::int64_t& size =
        shape[wrap_dim(static_cast<std::int64_t>(axis) - std::ssize(rules), input.dim())];
    if (size != (transposed ? rule.outputs : rule.inputs)) {
      fail<ShapeError>("input has shape {}; expected the sizes of the rules", input.sizes());
    }
    size = transposed ? rule.inputs : rule.outputs;
  }
  return {shape, strides_in(format_for(input, rules), shape), input.dtype(), input.device()};
}

TensorSpec resample_meta(const Tensor& self, IntArrayRef rules, bool transposed) {
  return kernel_spec(self, rules, transposed);
}

void resample_kernel(const Tensor& out, const Tensor& self, IntArrayRef rules, bool transposed) {
  if (self.numel() == 0) return fill_elements(out, 0);
  if (!self.is_complex()) return run(TapOperation::Sum, out, self, rules, transposed);
  copy_elements(out, complex(_resample(real(self), rules, transposed),
                             _resample(imag(self), rules, transposed)));
}

TensorSpec window_max_meta(const Tensor& self, IntArrayRef rules) {
  return kernel_spec(self, rules, false);
}

void window_max_kernel(const Tensor& out, const Tensor& self, IntArrayRef rules) {
  run(TapOperation::Max, out, self, rules, false);
}

std::array<TensorSpec, 2> window_max_with_indices_meta(const Tensor& self, IntArrayRef rules) {
  const TensorSpec values = kernel_spec(self, rules, false);
  if (checked_numel(self.sizes().slice(self.dim() - rules.size() / kWordsInRule)) >
      kMostPositions) {
    fail<NotImplementedError>("input has shape {}; expected channels of fewer than 2^31 elements",
                              self.sizes());
  }
  return {values, {values.sizes, values.strides, kLong, values.device}};
}

void window_max_with_indices_kernel(const Tensor& values, const Tensor& indices, const Tensor& self,
                                    IntArrayRef rules) {
  run(TapOperation::MaxWithIndices, values, self, rules, false, indices);
}

TensorSpec window_max_backward_meta(const Tensor& gradient, const Tensor& indices,
                                    IntArrayRef rules) {
  TensorSpec spec = kernel_spec(indices, rules, true);
  spec.dtype = gradient.dtype();
  return spec;
}

void window_max_backward_kernel(const Tensor& out, const Tensor& gradient, const Tensor& indices,
                                IntArrayRef rules) {
  if (indices.numel() == 0) return fill_elements(out, 0);
  Tensor input = gradient;
  if (has_lazy_flag(input) ||
      !equivalent_strides(indices.sizes(), indices.strides(), input.strides())) {
    input = allocate_tensor(indices.sizes(), indices.strides(), out.dtype(), out.device());
    copy_elements(input, gradient);
  }
  run(TapOperation::MaxGradient, out, input, rules, true, indices);
}

Tensor take_from_planes_composite(const Tensor& self, const Tensor& indices, IntArrayRef rules) {
  const std::int64_t first = -static_cast<std::int64_t>(rules.size() / kWordsInRule);
  return self.flatten(first).gather(-1, indices.flatten(first)).reshape(indices.sizes());
}

}  // namespace rushlight::ops
