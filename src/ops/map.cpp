#include "ops/map.h"

#include <cmath>
#include <limits>

#include "core/backend.h"
#include "core/fail.h"
#include "core/iteration.h"
#include "core/trace_hook.h"
#include "ops/map_spec.h"
#include "ops/operands.h"
#include "ops/output.h"
#include "ops/promotion.h"

namespace rushlight::ops {
namespace {

bool underflows_float(double value) {
  return value != 0 && std::abs(value) < std::numeric_limits<float>::min();
}

/// One call of an element-wise operator: its checked arguments, and what follows from them.
class MapCall {
 public:
  MapCall(const MapOperator& op, ArrayRef<MapInput> inputs)
      : op_(op), inputs_(inputs), promoted_(promoted_dtype(inputs)) {
    if (op.int_to_float && kind_of(promoted_) < NumberKind::Floating)
      promoted_ = get_default_dtype();
    if (!op.dtypes.contains(promoted_)) check_dtype(name_of_promoter(), promoted_, op.dtypes);
    for (const MapInput& input : inputs) {
      if (input.tensor != nullptr) {
        add_tensor(input);
      } else if (input.is_parameter) {
        check_parameter(input);
      }
    }
  }

  TensorSpec spec() const {
    DimVector shape;
    SmallVector<const Tensor*, kMaxMapInputs> tensors;
    for (const MapInput& input : inputs_) {
      if (input.tensor == nullptr) continue;
      const DimVector so_far = shape;
      if (!broadcast_into(shape, input.tensor->sizes())) {
        fail<ShapeError>("{} has shape {}; expected one that broadcasts with {}", input.name,
                         input.tensor->sizes(), so_far);
      }
      tensors.push_back(input.tensor);
    }
    const Device device = leader_ != nullptr ? leader_->tensor->device() : kCPU;
    const bool row_major = all_in_order_ || op_.row_major;
    TensorSpec result(shape,
                      row_major ? contiguous_strides(shape) : strides_following(shape, tensors),
                      result_dtype(), device);
    result.converts = op_.result != MapResult::Complex;
    return result;
  }

  void run(const Tensor& out) const {
    if (!needs_kernel(out)) return;
    const Backend& backend = *TensorImpl::of(out).storage()->backend();

    // For each input that the kernel gets as a constant, its value.
    const Scalar* numbers[kMaxMapInputs];
    SmallVector<Scalar, kMaxMapInputs> kept;
    ScalarType compute = compute_dtype(promoted_);
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      numbers[i] = number_of(inputs_[i], out.device(), kept);
      if (numbers[i] != nullptr) {
        compute = widened_for(*numbers[i], compute, backend);
      } else if (is_host_number(*inputs_[i].tensor)) {
        compute = widened_for(inputs_[i].tensor->dtype(), compute);
      }
    }

    MapPlanner planner(out, compute, inputs_.size());
    Tensor rounded[kMaxMapInputs];
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (numbers[i] != nullptr) {
        planner.add(*numbers[i]);
      } else if (needs_rounding(*inputs_[i].tensor) ||
                 inputs_[i].tensor->device() != out.device()) {
        rounded[i] = converted(*inputs_[i].tensor, out.device(), compute);
        planner.add(rounded[i]);
      } else {
        planner.add(*inputs_[i].tensor);
      }
    }
    run_map(out, op_.function, planner.finish());
  }

 private:
  void add_tensor(const MapInput& input) {
    const Tensor& tensor = *input.tensor;
    all_in_order_ &= tensor.is_contiguous();
    if (leader_ == nullptr) {
      leader_ = &input;
      return;
    }
    const Tensor& leader = *leader_->tensor;
    all_in_order_ &= tensor.sizes() == leader.sizes();
    if (tensor.device() == leader.device() || is_host_number(tensor)) return;
    if (!is_host_number(leader)) check_same_device({input.name, tensor}, {leader_->name, leader});
    leader_ = &input;
  }

  /// The input to blame for the promoted dtype.
  const char* name_of_promoter() const {
    for (const MapInput& input : inputs_) {
      if (!input.is_parameter && promoted_dtype(input) == promoted_) return input.name;
    }
    return "the promoted input";
  }

  ScalarType result_dtype() const {
    if (op_.result == MapResult::Bool) return kBool;
    if (op_.result == MapResult::Complex) return to_complex(promoted_);
    return op_.result == MapResult::Real ? to_real(promoted_) : promoted_;
  }

  void check_parameter(const MapInput& input) const {
    if (input.number->kind() > std::max(kind_of(promoted_), NumberKind::Integer)) {
      fail<DTypeError>("{} is {}; expected {} number for {} tensors", input.name, *input.number,
                       is_floating_point(promoted_) ? "a real" : "an integral", promoted_);
    }
  }

  /// A comparison of half-precision numbers runs in float32, which would keep digits of a wider
  /// 0-d tensor that promotion drops.
  bool needs_rounding(const Tensor& input) const {
    return op_.result == MapResult::Bool && input.is_floating_point() &&
           input.dtype() != promoted_ &&
           (compute_dtype(promoted_) != promoted_ || is_host_number(input));
  }

  Tensor converted(const Tensor& input, Device device, ScalarType compute) const {
    return alias(input).to(device, needs_rounding(input) ? promoted_ : compute);
  }

  /// For a number whose value a trace must not know. As the number itself would, it keeps its
  /// range.
  ScalarType widened_for(ScalarType number, ScalarType compute) const {
    if (compute == kInt && number == kLong) return kLong;
    if (to_real(number) != kDouble || to_real(compute) != kFloat || !leader_->tensor->is_cpu())
      return compute;
    return is_complex(compute) ? kComplexDouble : kDouble;
  }

  /// Null if the kernel reads the input from memory. A value made here is put in `kept`.
  const Scalar* number_of(const MapInput& input, Device device,
                          SmallVector<Scalar, kMaxMapInputs>& kept) const {
    const Scalar* number = input.number;
    if (input.tensor != nullptr) {
      const bool is_converted = is_host_number(*input.tensor) && input.tensor->dtype() != promoted_;
      if (input.tensor->device() == device && !is_converted) return nullptr;
      if (is_traced_variable(*input.tensor)) return nullptr;
      kept.push_back(input.tensor->item());
      number = &kept.back();
    }
    // A half tensor made from 0.1 must equal 0.1, as a float32 one does.
    const bool is_compared = op_.result == MapResult::Bool && !input.is_parameter;
    if (is_compared && is_floating_point(promoted_) && number->fits(promoted_)) {
      double element = 0;
      number->store(&element, promoted_);
      if (input.tensor != nullptr) kept.pop_back();
      kept.push_back(Scalar::load(&element, promoted_));
      number = &kept.back();
    }
    return number;
  }

  /// A compute dtype that holds the number, so that 1e-30f * 1e60 is not infinite and a uint8 is
  /// less than 2^40.
  ScalarType widened_for(const Scalar& number, ScalarType compute, const Backend& backend) const {
    if (kind_of(compute) == NumberKind::Integer) {
      if (number.fits(compute)) return compute;
      if (compute == kInt && number.fits(kLong)) return kLong;
      // Arithmetic wraps anyway, but a comparison would be wrong.
      if (op_.result == MapResult::Bool) number.check_fits(promoted_);
      return compute;
    }
    if (number.kind() < NumberKind::Floating || to_real(compute) == kDouble) return compute;
    const std::complex<double> value = number.toComplexDouble();
    const bool underflows = op_.result != MapResult::Bool &&
                            (underflows_float(value.real()) || underflows_float(value.imag()));
    if ((number.fits(compute) && !underflows) || !backend.holds(kDouble)) return compute;
    return is_complex(compute) ? kComplexDouble : kDouble;
  }

  const MapOperator& op_;
  ArrayRef<MapInput> inputs_;
  ScalarType promoted_;
  /// The tensor whose device the result has; null if all inputs are numbers.
  const MapInput* leader_ = nullptr;
  /// Whether all tensors are contiguous and of one shape.
  bool all_in_order_ = true;
};

/// Whether a number neither promotes tensors of `dtype` nor needs a wider compute dtype.
bool is_ordinary(const Scalar& number, ScalarType dtype) {
  if (number.kind() > kind_of(dtype)) return false;
  if (kind_of(dtype) == NumberKind::Integer) return number.fits(compute_dtype(dtype));
  if (number.kind() <= NumberKind::Integer) return true;
  return number.kind() == NumberKind::Floating && number.fits(kFloat) &&
         !underflows_float(number.toDouble());
}

/// Whether a result rule asks for nothing more than the fast path does. A number that is compared
/// with a half type has to be rounded to it.
bool follows_model(MapResult result, ScalarType dtype) {
  if (result == MapResult::Real) return !is_complex(dtype);
  return result == MapResult::Bool && dtype != kHalf && dtype != kBFloat16;
}

/// In most calls nothing is promoted, broadcast or strided: every tensor among the inputs is like
/// the result, or differs only from a comparison's dtype. Then this returns one, and otherwise
/// null.
const Tensor* model_of_result(const MapOperator& op, ArrayRef<MapInput> inputs) {
  const MapInput& candidate = inputs[0].tensor != nullptr ? inputs[0] : inputs.back();
  const Tensor* model = candidate.tensor;
  if (model == nullptr || candidate.is_parameter) return nullptr;
  const TensorImpl& first = TensorImpl::of(*model);
  if (!op.dtypes.contains(first.dtype) || !first.contiguous) return nullptr;
  if (op.result != MapResult::Same && !follows_model(op.result, first.dtype)) return nullptr;
  for (const MapInput& input : inputs) {
    if (input.tensor == model) continue;
    if (input.tensor == nullptr) {
      if (!is_ordinary(*input.number, first.dtype)) return nullptr;
      continue;
    }
    const TensorImpl& other = TensorImpl::of(*input.tensor);
    if (other.dtype != first.dtype || other.device != first.device || !other.contiguous ||
        input.tensor->sizes() != model->sizes()) {
      return nullptr;
    }
  }
  return model;
}

/// For a call that has a `model_of_result`.
void run_as_given(const Tensor& out, const Tensor& model, MapFunction function,
                  ArrayRef<MapInput> inputs) {
  if (!needs_kernel(out)) return;
  MapPlanner planner(out, compute_dtype(model.dtype()), inputs.size());
  for (const MapInput& input : inputs) {
    if (input.tensor != nullptr) {
      planner.add(*input.tensor);
    } else {
      planner.add(*input.number);
    }
  }
  run_map(out, function, planner.finish());
}

Tensor allocate_mask_like(const Tensor& dense) {
  return TensorImpl::make(Storage::allocate(dense.device(), dense.numel()), dense.device(), kBool,
                          dense.sizes(), dense.strides(), 0);
}

[[gnu::noinline]] Tensor map_in_general(const MapOperator& op, ArrayRef<MapInput> inputs) {
  const MapCall call(op, inputs);
  Tensor out = allocate(call.spec());
  call.run(out);
  return out;
}

}  // namespace

ScalarType promoted_dtype(ArrayRef<MapInput> inputs) {
  Promotion promotion;
  for (const MapInput& input : inputs) {
    if (input.is_parameter) continue;
    if (input.tensor != nullptr) {
      promotion.add(*input.tensor);
    } else {
      promotion.add(*input.number);
    }
  }
  return promotion.result();
}

TensorSpec map_spec(const MapOperator& op, ArrayRef<MapInput> inputs) {
  return MapCall(op, inputs).spec();
}

Tensor map(const MapOperator& op, ArrayRef<MapInput> inputs) {
  const Tensor* model = model_of_result(op, inputs);
  if (model == nullptr) return map_in_general(op, inputs);
  Tensor out = op.result == MapResult::Bool ? allocate_mask_like(*model) : allocate_twin(*model);
  run_as_given(out, *model, op.function, inputs);
  return out;
}

void map_into(const Tensor& out, CallForm form, const MapOperator& op, ArrayRef<MapInput> inputs) {
  const MapCall call(op, inputs);
  SmallVector<Neighbour, kMaxMapInputs> neighbours;
  for (const MapInput& input : inputs) {
    if (input.tensor != nullptr) neighbours.push_back({input.name, *input.tensor, true});
  }
  TensorSpec spec = call.spec();
  spec.takes_any_strides = true;
  const Output output(out, form, spec, neighbours);
  call.run(output.target());
  output.commit();
}

Tensor MapRequest::run(MapFunction function, ArrayRef<MapInput> inputs) const {
  MapOperator op = rules;
  op.function = function;
  if (out == nullptr) return map(op, inputs);
  map_into(*out, form, op, inputs);
  return {};
}

Tensor MapRequest::deliver(Tensor result) const {
  if (out == nullptr) return result;
  if (!out->is_same(result)) write_result(*out, result);
  return {};
}

}  // namespace rushlight::ops
