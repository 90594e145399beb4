#pragma once

// Reduces tensors' shapes and strides to the fewest loops, for the map family.

#include "core/plans/map.h"
#include "core/shapes.h"
#include "core/tensor_impl.h"

namespace rushlight {

/// Collects the operands of an element-wise loop, which it borrows until the plan has been run.
class MapPlanner {
 public:
  MapPlanner(const Tensor& output, ScalarType compute, std::size_t input_count)
      : operands_(plan_.operands.overwrite(1 + input_count)),
        flat_strides_(plan_.strides.overwrite(1 + input_count)) {
    plan_.numel = output.numel();
    plan_.compute = compute;
    add(output);
  }

  /// An input that broadcasts to the output.
  void add(const Tensor& tensor) {
    const TensorImpl& impl = TensorImpl::of(tensor);
    is_flat_ &= impl.contiguous && impl.numel == plan_.numel;
    push({{impl.data(), impl.dtype, impl.conj, impl.neg}}, &tensor);
  }
  void add(const Scalar& constant) {
    push({{.dtype = plan_.compute}, MapOperand::Source::Constant, &constant}, nullptr);
  }
  /// The offset of each element of the output from its first.
  void add_position() { push({{.dtype = kLong}, MapOperand::Source::Position}, layouts_[0]); }

  /// To be called once all inputs have been added.
  MapPlan& finish() {
    if (is_flat_) {
      *plan_.sizes.overwrite(1) = plan_.numel;
    } else {
      make_nested_loops();
    }
    return plan_;
  }

 private:
  void push(const MapOperand& operand, const Tensor* layout) {
    const unsigned index = added_++;
    new (operands_ + index) MapOperand(operand);
    layouts_[index] = layout;
    flat_strides_[index] = layout != nullptr ? 1 : 0;
  }

  void make_nested_loops();

  MapPlan plan_;
  MapOperand* operands_;
  /// The plan's strides if all operands turn out to be single runs, as they mostly do.
  std::int64_t* flat_strides_;
  unsigned added_ = 0;
  /// The tensor whose strides each operand has, or null for a constant.
  const Tensor* layouts_[1 + kMaxMapInputs];
  bool is_flat_ = true;
};

}  // namespace rushlight
