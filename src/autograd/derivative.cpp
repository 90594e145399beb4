#include "autograd/derivative.h"

#include <bit>
#include <cmath>
#include <variant>

#include "autograd/history.h"
#include "autograd/relayout.h"
#include "core/dtypes.h"
#include "core/fail.h"
#include "core/overlap.h"
#include "core/tensors.h"

namespace rushlight::autograd {

struct SavedArgument {
  /// Empty if the argument is none, or if no formula reads it.
  std::variant<std::monostate, SavedTensor, Scalar, std::int64_t, DimVector> value;
  std::optional<MemoryLayout> layout;
};

/// A call of an operator of the schema. It has an edge for each parameter that a formula gives.
class OperatorNode : public GraphNode {
 public:
  using Saved = std::vector<SavedArgument>;

  OperatorNode(const Derivative& derivative, std::uint32_t inputs, std::vector<Edge> next_edges,
               std::shared_ptr<Saved> saved, bool holds_tensors)
      : GraphNode(std::move(next_edges)),
        derivative_(derivative),
        inputs_(inputs),
        holds_tensors_(holds_tensors),
        saved_(std::move(saved)) {}

  std::string name() const override { return derivative_.name; }

  int edge_index(int position) const { return std::popcount(inputs_ & ((1U << position) - 1)); }

  tensor_list apply(tensor_list& gradients, const std::vector<bool>& wanted) override {
    const std::shared_ptr<Saved> saved = saved_.get();
    if (saved == nullptr) throw_already_released(*this);

    std::uint32_t wanted_positions = 0;
    for (std::uint32_t rest = inputs_, edge = 0; rest != 0; rest &= rest - 1, ++edge) {
      if (wanted[edge]) wanted_positions |= 1U << std::countr_zero(rest);
    }
    tensor_list results(wanted.size());
    const Backward backward(*this, saved->data(), gradients.data(), wanted_positions,
                            results.data());
    for (const Formula& formula : derivative_.formulas) {
      if ((formula.gives & wanted_positions) == 0) continue;
      if (formula.compute != nullptr) {
        formula.compute(backward);
      } else {
        const int edge = edge_index(std::countr_zero(formula.gives));
        results[edge] = output_of(next_edges()[edge]).zeros();
      }
    }
    return results;
  }

  /// As in PyTorch, a node that keeps no tensor can be passed again.
  void release_saved() override {
    if (holds_tensors_) saved_.set(nullptr);
  }

 private:
  const Derivative& derivative_;
  std::uint32_t inputs_;
  bool holds_tensors_;
  SharedSlot<Saved> saved_;
};

const Tensor& Backward::gradient(int result) const {
  if (!incoming_[result].defined()) incoming_[result] = node_.outputs()[result].zeros();
  return incoming_[result];
}

Tensor& Backward::gradient_of(int position) const { return outgoing_[node_.edge_index(position)]; }

Tensor Backward::tensor(int position) const {
  if (const auto* saved = std::get_if<SavedTensor>(&saved_[position].value)) {
    return saved->unpack(node_, GradMode::is_enabled());
  }
  // It has the result's precision, so that it promotes nothing, unless it needs float64's range.
  const Scalar value = scalar(position);
  const double size = std::abs(value.toComplexDouble());
  const bool is_extreme = std::isnormal(size) && !std::isnormal(static_cast<float>(size));
  Tensor number = allocate_tensor(
      {}, is_extreme ? value.type() : compute_dtype(node_.outputs()[0].dtype), kCPU);
  value.store(number.data_ptr(), number.dtype());
  return number;
}

const MemoryLayout& Backward::layout(int position) const { return saved_[position].layout.value(); }

IntArrayRef Backward::shape(int position) const { return layout(position).sizes; }

Scalar Backward::scalar(int position) const { return std::get<Scalar>(saved_[position].value); }

std::optional<std::int64_t> Backward::optional_integer(int position) const {
  const auto* integer = std::get_if<std::int64_t>(&saved_[position].value);
  return integer != nullptr ? std::optional(*integer) : std::nullopt;
}

OptionalIntArrayRef Backward::optional_list(int position) const {
  const auto* list = std::get_if<DimVector>(&saved_[position].value);
  return list != nullptr ? OptionalIntArrayRef(*list) : std::nullopt;
}

namespace {

bool has_bit(std::uint32_t mask, std::size_t position) { return (mask >> position & 1) != 0; }

template <class T>
const T& argument(const Call& call, std::size_t position) {
  return *static_cast<const T*>(call.arguments[position]);
}

/// Null if the argument is not a tensor.
const Tensor* tensor_argument(const Call& call, std::size_t position) {
  const ParameterType type = call.info.parameters[position].type;
  if (type == ParameterType::Tensor) return &argument<Tensor>(call, position);
  if (type != ParameterType::Operand || !argument<Operand>(call, position).is_tensor())
    return nullptr;
  return &argument<Operand>(call, position).tensor();
}

/// For an argument that is not a tensor.
void save_plain(const Call& call, std::size_t position, SavedArgument& saved) {
  switch (call.info.parameters[position].type) {
    case ParameterType::Operand: saved.value = argument<Operand>(call, position).scalar(); break;
    case ParameterType::Scalar: saved.value = argument<Scalar>(call, position); break;
    case ParameterType::Bool: saved.value = std::int64_t{argument<bool>(call, position)}; break;
    case ParameterType::Int: saved.value = argument<std::int64_t>(call, position); break;
    case ParameterType::IntList:
      saved.value.emplace<DimVector>(argument<IntArrayRef>(call, position));
      break;
    case ParameterType::OptionalInt:
      if (const auto& given = argument<std::optional<std::int64_t>>(call, position))
        saved.value = *given;
      break;
    case ParameterType::OptionalIntList:
      if (const auto& given = argument<OptionalIntArrayRef>(call, position))
        saved.value.emplace<DimVector>(*given);
      break;
    default: break;  // The generator lets no formula read the other types.
  }
}

}  // namespace

/// A call that is under way, with all that had to be taken from its inputs before it began.
struct Recording::Pending {
  Pending(const Call& running, const Derivative& rules) : call(running), derivative(rules) {
    for (const Formula& formula : derivative.formulas) inputs |= formula.gives;
    if (is_inplace()) check_overwritable(self());
    find_edges();
    save_arguments();
  }

  bool is_inplace() const { return call.info.form == CallForm::Inplace; }
  const Tensor& self() const { return argument<Tensor>(call, 0); }
  std::size_t parameter_count() const { return call.info.parameters.size(); }

  void find_edges() {
    std::uint32_t live = 0;
    edges.reserve(std::popcount(inputs));
    for (std::size_t i = 0; i < parameter_count(); ++i) {
      if (!has_bit(inputs, i)) continue;
      const Tensor* tensor = tensor_argument(call, i);
      edges.push_back(tensor != nullptr ? edge_of(*tensor) : Edge());
      if (edges.back().function != nullptr) live |= 1U << i;
    }
    for (const Formula& formula : derivative.formulas) {
      if ((formula.gives & live) == 0) continue;
      reads |= formula.reads;
      reads_layout |= formula.reads_layout;
      // The base of an overwritten view gets zeros there anyway, so `x[i] = y` need not send any.
      if (formula.compute == nullptr && formula.gives == 1 && is_inplace() && self().is_view())
        edges[0] = {};
    }
  }

  void save_arguments() {
    saved->resize(std::bit_width(reads | reads_layout));
    for (std::size_t i = 0; i < std::min(saved->size(), parameter_count()); ++i) {
      SavedArgument& slot = (*saved)[i];
      const Tensor* tensor = tensor_argument(call, i);
      if (tensor != nullptr && has_bit(reads_layout, i)) slot.layout.emplace(*tensor);
      if (!has_bit(reads, i)) continue;
      if (tensor == nullptr) {
        save_plain(call, i, slot);
        continue;
      }
      const bool is_overwritten = is_inplace() && shares_storage(*tensor, self());
      slot.value = SavedTensor(is_overwritten ? alias(*tensor).clone() : *tensor, edge_of(*tensor));
      holds_tensors = true;
    }
  }

  void save_results(ArrayRef<const Tensor*> results) {
    for (std::uint32_t i = 0; i < results.size(); ++i) {
      const std::size_t position = parameter_count() + i;
      if (has_bit(reads_layout, position)) (*saved)[position].layout.emplace(*results[i]);
      if (!has_bit(reads, position)) continue;
      (*saved)[position].value = is_differentiable(results[i]->dtype())
                                     ? SavedTensor(*results[i], i)
                                     : SavedTensor(*results[i], Edge());
      holds_tensors = true;
    }
  }

  /// Whether the operator returned one of its inputs because there was nothing to do.
  bool passed_through(const Tensor& result) const {
    for (std::size_t i = 0; i < parameter_count() && !is_inplace(); ++i) {
      const Tensor* tensor = tensor_argument(call, i);
      if (tensor != nullptr && tensor->is_same(result)) return true;
    }
    return false;
  }

  const Call& call;
  const Derivative& derivative;
  std::uint32_t inputs = 0;
  std::uint32_t reads = 0;
  std::uint32_t reads_layout = 0;
  bool holds_tensors = false;
  std::vector<Edge> edges;
  std::shared_ptr<OperatorNode::Saved> saved = std::make_shared<OperatorNode::Saved>();
};

void Recording::start(const Call& call, const Derivative& derivative) {
  if (!thread_modes.grad_enabled || thread_modes.is_recording) return;
  const bool writes_integers =
      call.info.form == CallForm::Inplace && !is_differentiable(argument<Tensor>(call, 0).dtype());
  if (writes_integers) return;
  pending_ = new Pending(call, derivative);
  thread_modes.is_recording = true;
}

void Recording::enter(ArrayRef<const Tensor*> results) {
  Pending& pending = *pending_;
  if (pending.passed_through(*results[0])) return;
  pending.save_results(results);
  const auto node =
      make_node<OperatorNode>(pending.derivative, pending.inputs, std::move(pending.edges),
                              std::move(pending.saved), pending.holds_tensors);
  for (const Tensor* result : results) {
    Edge edge = node->add_output(*result);
    if (!is_differentiable(result->dtype())) continue;
    (pending.is_inplace() ? rewrite_history : set_history)(*result, std::move(edge));
  }
}

void Recording::stop() noexcept {
  thread_modes.is_recording = false;
  delete pending_;
}

void check_out_needs_no_grad(bool any_needs_grad) {
  if (any_needs_grad && thread_modes.grad_enabled && !thread_modes.is_recording) {
    fail(
        "an argument requires grad, but calls with out= do not support automatic differentiation; "
        "expected no_grad mode, or the call without out");
  }
}

}  // namespace rushlight::autograd
