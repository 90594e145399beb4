#include "ops/map.h"

#include <cmath>
#include <limits>

#include "core/backend.h"
#include "core/fail.h"
#include "core/iteration.h"
#include "ops/output.h"
#include "ops/promotion.h"

namespace rushlight::ops {
namespace {

/// A 0-d tensor on the CPU goes with tensors on any device, as a number does.
bool is_host_number(const Tensor& tensor) { return tensor.dim() == 0 && tensor.is_cpu(); }

bool underflows_float(double value) {
  return value != 0 && std::abs(value) < std::numeric_limits<float>::min();
}

/// One call of an element-wise operator: its checked arguments, and what follows from them.
class MapCall {
 public:
  MapCall(const MapOperator& op, ArrayRef<MapInput> inputs) : op_(op), inputs_(inputs) {
    Promotion promotion;
    for (const MapInput& input : inputs) {
      if (input.tensor != nullptr) {
        promotion.add(*input.tensor);
        add_tensor(input);
      } else if (!input.is_parameter) {
        promotion.add(*input.number);
      }
    }
    promoted_ = promotion.result();
    if (op.int_to_float && kind_of(promoted_) < NumberKind::Floating)
      promoted_ = get_default_dtype();
    if (!op.dtypes.contains(promoted_)) check_dtype(inputs[0].name, promoted_, op.dtypes);
    for (const MapInput& input : inputs) {
      if (input.is_parameter) check_parameter(input);
    }
  }

  /// Cheaper than going through `spec`, which matters for the smallest tensors.
  Tensor allocate_result() const {
    if (!is_uniform()) return allocate(spec());
    return allocate_tensor(leader_->tensor->sizes(), result_dtype(), leader_->tensor->device());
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
    TensorSpec result(shape, strides_following(shape, tensors), result_dtype(), device);
    result.converts = true;
    return result;
  }

  void run(const Tensor& out) const {
    if (!needs_kernel(out)) return;
    Backend& backend = backend_of(out);

    // For each input that the kernel gets as a constant, its value.
    const Scalar* numbers[kMaxMapInputs];
    SmallVector<Scalar, kMaxMapInputs> kept;
    ScalarType compute = compute_dtype(promoted_);
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      numbers[i] = number_of(inputs_[i], out.device(), kept);
      if (numbers[i] != nullptr) compute = widened_for(*numbers[i], compute, backend);
    }

    MapPlanner planner(out, compute);
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (numbers[i] != nullptr) {
        planner.add(*numbers[i]);
      } else {
        planner.add(*inputs_[i].tensor);
      }
    }
    backend.map(op_.function, planner.finish());
  }

 private:
  void add_tensor(const MapInput& input) {
    const Tensor& tensor = *input.tensor;
    all_contiguous_ &= tensor.is_contiguous();
    if (leader_ == nullptr) {
      leader_ = &input;
      return;
    }
    const Tensor& leader = *leader_->tensor;
    same_sizes_ &= tensor.sizes() == leader.sizes();
    if (tensor.device() == leader.device() || is_host_number(tensor)) return;
    if (!is_host_number(leader)) check_same_device({input.name, tensor}, {leader_->name, leader});
    leader_ = &input;
  }

  bool is_uniform() const { return leader_ != nullptr && all_contiguous_ && same_sizes_; }

  ScalarType result_dtype() const {
    if (op_.result == MapResult::Bool) return kBool;
    return op_.result == MapResult::Real ? to_real(promoted_) : promoted_;
  }

  void check_parameter(const MapInput& input) const {
    if (input.number->kind() > std::max(kind_of(promoted_), NumberKind::Integer)) {
      fail<DTypeError>("{} is {}; expected {} number for {} tensors", input.name, *input.number,
                       is_floating_point(promoted_) ? "a real" : "an integral", promoted_);
    }
  }

  /// Null if the kernel reads the input from memory. A value made here is put in `kept`.
  const Scalar* number_of(const MapInput& input, Device device,
                          SmallVector<Scalar, kMaxMapInputs>& kept) const {
    const Scalar* number = input.number;
    if (input.tensor != nullptr) {
      if (input.tensor->device() == device) return nullptr;
      kept.push_back(input.tensor->item());
      number = &kept.back();
    }
    // A half tensor made from 0.1 must equal 0.1, as a float32 one does.
    if (op_.result == MapResult::Bool && is_floating_point(promoted_) && number->fits(promoted_)) {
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
  ScalarType promoted_ = kFloat;
  /// The tensor whose device the result has; null if all inputs are numbers.
  const MapInput* leader_ = nullptr;
  bool all_contiguous_ = true;
  bool same_sizes_ = true;
};

}  // namespace

Tensor map(const MapOperator& op, ArrayRef<MapInput> inputs) {
  const MapCall call(op, inputs);
  Tensor out = call.allocate_result();
  call.run(out);
  return out;
}

void map_into(const Tensor& out, CallForm form, const MapOperator& op, ArrayRef<MapInput> inputs) {
  const MapCall call(op, inputs);
  SmallVector<Neighbour, kMaxMapInputs> neighbours;
  for (const MapInput& input : inputs) {
    if (input.tensor != nullptr) neighbours.push_back({input.name, input.tensor, true});
  }
  const Output output(out, form, call.spec(), neighbours, Output::Strides::Any);
  call.run(output.target());
  output.commit();
}

}  // namespace rushlight::ops
