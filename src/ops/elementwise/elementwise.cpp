// A call of a user's element-wise function: its checks, its routine, and its node in the graph.

#include "rushlight/elementwise.h"

#include <algorithm>
#include <atomic>

#include "core/call.h"
#include "core/fail.h"
#include "generated/map_function.h"
#include "ops/elementwise/routine.h"
#include "ops/elementwise/tangent.h"
#include "ops/map_spec.h"
#include "rushlight/function.h"
#include "rushlight/generated/functions.h"

namespace rushlight {
namespace {

using detail::ElementwiseDefinition;
using detail::Term;

/// The steps of a loop that are written out: at first, and at most.
constexpr int kFewestLoopSteps = 8;
constexpr int kMostLoopSteps = 1024;

/// Takes every dtype that computes in one of those listed.
ops::MapOperator rules_for(const std::vector<ScalarType>& computes) {
  ops::MapOperator rules = {.dtypes = {}, .int_to_float = true, .result = ops::MapResult::Same};
  for (int index = 0; index < kDTypeCount; ++index) {
    const auto dtype = static_cast<ScalarType>(index);
    if (std::ranges::find(computes, compute_dtype(dtype)) == computes.end()) continue;
    rules.dtypes.insert(dtype);
    if (kind_of(dtype) < NumberKind::Floating) rules.int_to_float = false;
  }
  return rules;
}

/// A function of a factor and then of the same arguments: the factor times one slope.
ElementwiseDefinition derivative_of(const ElementwiseDefinition& function, std::size_t along) {
  const auto value = [function, along](ArrayRef<Term> inputs) {
    const Term& factor = inputs[0];
    const ArrayRef<Term> arguments = inputs.slice(1);
    if (!function.slope) {
      return ops::record_tangent(function.value(arguments), arguments[along], factor);
    }
    const Term slope = function.slope(arguments, along);
    return ops::Recorder::current().apply(MapFunction::Mul, factor.dtype, {factor, slope});
  };
  return {function.name + "_backward", function.arguments + 1, function.dtypes, value, nullptr};
}

/// A number gets a tensor of its own, so that its value is no part of any kernel.
Tensor on_device(const Operand& argument, ScalarType compute, Device device) {
  if (argument.is_tensor() && argument.tensor().device() == device) return argument.tensor();
  const Scalar number = argument.is_tensor() ? argument.tensor().item() : argument.scalar();
  if (!argument.is_tensor()) number.check_fits(compute);
  Tensor holder = allocate_tensor({}, compute, device);
  fill_elements(holder, number);
  return holder;
}

bool needs_grad(const Operand& argument) {
  return argument.is_tensor() && argument.tensor().requires_grad();
}

}  // namespace

class Elementwise::State : public std::enable_shared_from_this<State> {
 public:
  explicit State(ElementwiseDefinition definition)
      : definition_(std::move(definition)), rules_(rules_for(definition_.dtypes)) {
    for (std::size_t i = 0; i < definition_.arguments; ++i) {
      labels_.push_back(text("argument {}", i + 1));
    }
    for (const std::string& label : labels_) {
      parameters_.push_back({label.c_str(), ParameterType::Operand});
    }
    // By this overload a profile tells it from the schema's operators.
    info_ = {
        definition_.name.c_str(), "elementwise", CallForm::Functional, parameters_, nullptr, true};
  }

  Tensor call(ArrayRef<Operand> arguments) {
    if (arguments.size() != definition_.arguments) {
      fail<TypeError>("{}: got {} arguments; expected {}", definition_.name, arguments.size(),
                      definition_.arguments);
    }
    SmallVector<const void*, 8> addresses;
    for (const Operand& argument : arguments) addresses.push_back(&argument);
    CallScope scope(info_, addresses.data());
    if (std::ranges::any_of(arguments, [](const Operand& each) { return has_sparse(each); })) {
      refuse_sparse(scope.get());
    }
    Tensor result = evaluate(arguments, checked_spec(arguments));
    if (GradMode::is_enabled() && std::ranges::any_of(arguments, needs_grad)) {
      result = with_history(result, arguments);
    }
    scope.finish({&result});
    return result;
  }

 private:
  /// Its dtype is that to which the arguments promote.
  ops::TensorSpec checked_spec(ArrayRef<Operand> arguments) const {
    if (std::ranges::none_of(arguments, &Operand::is_tensor)) {
      fail<TypeError>("all arguments are numbers; expected at least one tensor");
    }
    SmallVector<ops::MapInput, 8> inputs;
    for (const Operand& argument : arguments) {
      inputs.push_back({parameters_[inputs.size()].name, argument});
    }
    return ops::map_spec(rules_, inputs);
  }

  Tensor evaluate(ArrayRef<Operand> arguments, ops::TensorSpec spec) {
    const ScalarType compute = compute_dtype(spec.dtype);
    int steps = loop_steps_;
    std::shared_ptr<ops::Routine> routine = routine_for(compute, steps);
    if (routine->value_dtype() != compute) spec.dtype = routine->value_dtype();
    Tensor result = ops::allocate(spec);
    if (!ops::needs_kernel(result)) return result;

    std::vector<Tensor> tensors;
    for (const Operand& each : arguments) tensors.push_back(on_device(each, compute, spec.device));
    if (!routine->has_loops()) {
      routine->run(tensors, result);
      return result;
    }
    spec.dtype = kBool;
    const Tensor unfinished = ops::allocate(spec);
    for (;; routine = routine_for(compute, steps *= 2)) {
      routine->run(tensors, {result, unfinished});
      if (!unfinished.any().item<bool>()) break;
      if (steps == kMostLoopSteps) {
        fail<NotImplementedError>("a loop is unfinished after {} steps; expected it to end", steps);
      }
    }
    loop_steps_ = steps;
    return result;
  }

  std::shared_ptr<ops::Routine> routine_for(ScalarType compute, int loop_steps) {
    return routines_.get({compute, loop_steps}, [&] {
      ops::Recorder recorder(loop_steps);
      std::vector<Term> arguments(definition_.arguments);
      for (std::size_t i = 0; i < arguments.size(); ++i)
        arguments[i] = recorder.argument(i, compute);
      return std::make_shared<ops::Routine>(recorder.finish(definition_.value(arguments)));
    });
  }

  Tensor with_history(const Tensor& result, ArrayRef<Operand> arguments) {
    detail::CustomForward forward;
    std::vector<Scalar> numbers;
    std::vector<bool> wanted;
    for (const Operand& argument : arguments) {
      forward.inputs.push_back(argument.is_tensor() ? argument.tensor() : Tensor());
      numbers.push_back(argument.scalar());
      wanted.push_back(needs_grad(argument));
    }
    forward.outputs = {result};
    forward.saved = forward.inputs;
    const auto backward = [self = shared_from_this(), numbers, wanted](
                              const autograd::tensor_list& gradients,
                              const autograd::tensor_list& saved) {
      // The conjugate of the slope times the gradient, for a function that is holomorphic.
      const Tensor factor = gradients[0].conj();
      std::vector<Operand> inputs = {factor};
      for (std::size_t i = 0; i < saved.size(); ++i) {
        inputs.push_back(saved[i].defined() ? Operand(saved[i]) : Operand(numbers[i]));
      }
      autograd::tensor_list results(saved.size());
      for (std::size_t i = 0; i < saved.size(); ++i) {
        if (wanted[i]) results[i] = self->derivative(i)->call(inputs).conj().resolve_conj();
      }
      return results;
    };
    return detail::record_custom(definition_.name + "Backward", forward, backward)[0];
  }

  std::shared_ptr<State> derivative(std::size_t along) {
    return derivatives_.get(
        along, [&] { return std::make_shared<State>(derivative_of(definition_, along)); });
  }

  ElementwiseDefinition definition_;
  ops::MapOperator rules_;
  std::vector<std::string> labels_;
  std::vector<ParameterInfo> parameters_;
  OperatorInfo info_ = {};
  /// What the last call's loops needed.
  std::atomic<int> loop_steps_ = kFewestLoopSteps;
  ops::Memo<std::pair<ScalarType, int>, ops::Routine> routines_;
  ops::Memo<std::size_t, State> derivatives_;
};

Elementwise::Elementwise(ElementwiseDefinition definition)
    : state_(std::make_shared<State>(std::move(definition))) {}

Tensor Elementwise::call(ArrayRef<Operand> arguments) const { return state_->call(arguments); }

}  // namespace rushlight
