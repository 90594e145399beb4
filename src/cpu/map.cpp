// Plans that are a single run of memory go straight to a loop, or through map_pieces.cpp if they
// convert; the rest go through map_blocks.cpp.

#include "cpu/map.h"

#include "core/fail.h"
#include "core/fork_delay.h"
#include "cpu/convert.h"
#include "cpu/map_blocks.h"
#include "cpu/map_kernel.h"
#include "cpu/map_pieces.h"
#include "cpu/strided_copy.h"
#include "cpu/threads.h"
#include "generated/map_function.h"

namespace rushlight::cpu {
namespace {

using Source = MapOperand::Source;

struct MapKernels {
  MapKernels() {
    for_each_map_family([this]<class Family>(MapFunction first, std::size_t /*count*/) {
      RUSHLIGHT_CHOSEN(add_map_kernels<Family>)(rows + static_cast<int>(first));
    });
  }

  MapKernelRow rows[kMapFunctionCount];
};

const MapKernel& kernel_or_none(MapFunction function, ScalarType compute) {
  const MapKernels& kernels = made_once([] { return MapKernels(); });
  return kernels.rows[static_cast<int>(function)][static_cast<int>(compute)];
}

/// Spares a small call the cost of asking for threads.
template <class Body>
void in_parallel(const MapPlan& plan, const Body& body) {
  const std::int64_t grain = map_grain(plan.compute);
  if (plan.numel < 2 * grain) {
    body(0, plan.numel);
  } else {
    parallel_for(plan.numel, grain, body);
  }
}

bool try_contiguous(const MapKernel& kernel, const MapPlan& plan) {
  const MapOperand& output = plan.operands[0];
  if (output.dtype != kernel.result || (plan.strides[0] != 1 && plan.numel > 1)) return false;

  const std::size_t count = plan.operands.size() - 1;
  MapInput inputs[kMaxMapInputs];
  AnyElement constants[kMaxMapInputs];
  for (std::size_t i = 0; i < count; ++i) {
    const MapOperand& input = plan.operands[i + 1];
    const std::int64_t stride = plan.strides[i + 1];
    if (input.source == Source::Constant) {
      input.constant->store(constants[i].bytes, plan.compute);
      inputs[i] = {constants[i].bytes, true};
    } else if (is_plain(input, plan.compute) && stride <= 1) {
      inputs[i] = {input.data, stride == 0};
    } else {
      return false;
    }
  }

  in_parallel(plan, [&](std::int64_t begin, std::int64_t end) {
    if (begin == 0) {
      kernel.run(output.data, inputs, end);
      return;
    }
    MapInput moved[kMaxMapInputs];
    for (std::size_t i = 0; i < count; ++i) {
      moved[i] = inputs[i];
      if (!moved[i].repeated) moved[i].data += begin * element_size(plan.compute);
    }
    kernel.run(output.data + begin * element_size(output.dtype), moved, end - begin);
  });
  return true;
}

bool try_direct_copy(const MapPlan& plan) {
  const MapOperand& output = plan.operands[0];
  MapOperand input = plan.operands[1];
  AnyElement element;
  if (input.source == Source::Constant) {
    AnyElement computed;
    input.constant->store(computed.bytes, plan.compute);
    find_converter(plan.compute, output.dtype)(element.bytes, computed.bytes, 1);
    input = {{.data = element.bytes, .dtype = output.dtype}};
  }
  const std::int64_t to_stride = plan.strides[0];
  const std::int64_t from_stride = plan.strides[1];
  const bool converts = input.dtype != output.dtype;
  if (!is_plain(input, input.dtype) || input.data == output.data) return false;
  if (converts && (to_stride != 1 || from_stride != 1)) return false;

  in_parallel(plan, [&](std::int64_t begin, std::int64_t end) {
    std::byte* to = output.data + begin * to_stride * element_size(output.dtype);
    const std::byte* from = input.data + begin * from_stride * element_size(input.dtype);
    if (converts) {
      find_converter(input.dtype, output.dtype)(to, from, end - begin);
    } else {
      find_strided_copy(element_size(input.dtype))(to, from, {end - begin, to_stride, from_stride},
                                                   {});
    }
  });
  return true;
}

void run(const MapKernel& kernel, const MapPlan& plan) {
  if (plan.sizes.size() == 1 && try_contiguous(kernel, plan)) return;
  if (is_convertible_run(plan)) {
    in_parallel(plan, [&](std::int64_t begin, std::int64_t end) {
      map_in_pieces(kernel, plan, begin, end);
    });
  } else {
    map_in_blocks(&kernel, plan);
  }
}

/// Whether lanes of the `narrow` dtype hold all of the operand's values.
bool fits_lanes(const MapOperand& operand, ScalarType narrow) {
  if (operand.source != Source::Constant) return operand.dtype == narrow || operand.dtype == kBool;
  return narrow == kBool ? *operand.constant == 0 || *operand.constant == 1
                         : operand.constant->fits(narrow);
}

bool try_narrow(MapFunction function, const MapPlan& plan) {
  const ScalarType lanes = narrowest_lanes(function, plan.compute, plan.operands);
  if (lanes == plan.compute) return false;
  MapPlan narrowed = plan;
  narrowed.compute = lanes;
  for (MapOperand& operand : narrowed.operands) {
    if (operand.source == Source::Constant) operand.dtype = lanes;
  }
  run(find_map_kernel(function, lanes), narrowed);
  return true;
}

}  // namespace

const MapKernel& find_map_kernel(MapFunction function, ScalarType lanes) {
  const MapKernel& kernel = kernel_or_none(function, lanes);
  if (kernel.driver == nullptr) fail<NotImplementedError>("there is no CPU kernel for {}", lanes);
  return kernel;
}

ScalarType narrowest_lanes(MapFunction function, ScalarType compute,
                           ArrayRef<MapOperand> operands) {
  if (compute != kInt) return compute;
  ScalarType narrow = kBool;
  for (const MapOperand& operand : operands) {
    if (operand.source != Source::Constant && operand.dtype != kBool) narrow = operand.dtype;
  }
  if (narrow == compute || compute_dtype(narrow) != compute) return compute;
  const MapKernel& kernel = kernel_or_none(function, narrow);
  if (kernel.driver == nullptr || kernel.result != operands[0].dtype) return compute;
  for (const MapOperand& operand : operands) {
    if (!fits_lanes(operand, narrow)) return compute;
  }
  return narrow;
}

void map(MapFunction function, const MapPlan& plan) {
  if (function == MapFunction::Copy) {
    if (plan.sizes.size() > 1 || !try_direct_copy(plan)) map_in_blocks(nullptr, plan);
    return;
  }
  if (plan.compute == kInt && try_narrow(function, plan)) return;
  run(find_map_kernel(function, plan.compute), plan);
}

}  // namespace rushlight::cpu
