#include "autograd/derivative.h"

#include <bit>
#include <cmath>
#include <string>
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
  std::variant<std::monostate, SavedTensor, std::vector<std::optional<SavedTensor>>, Scalar,
               DimVector, std::string>
      value;
  /// One for a tensor, and a vector for a list.
  std::variant<std::monostate, MemoryLayout, std::vector<MemoryLayout>> layout;
};

/// A call of an operator of the schema. It has an edge for each parameter that a formula gives.
/// The last of them may be a list, with an edge for each element.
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

  tensor_list apply(tensor_list& gradients, const std::vector<bool>& wanted,
                    TakeSoFar take_so_far) override {
    const std::shared_ptr<Saved> saved = saved_.get();
    if (saved == nullptr) throw_already_released(*this);

    std::uint32_t wanted_positions = 0;
    std::uint32_t rest = inputs_;
    for (const bool is_wanted : wanted) {
      if (is_wanted) wanted_positions |= 1U << std::countr_zero(rest);
      if (!std::has_single_bit(rest)) rest &= rest - 1;
    }
    tensor_list results(wanted.size());
    const Backward backward(*this, saved->data(), gradients.data(), wanted_positions,
                            results.data(), take_so_far);
    for (const Formula& formula : derivative_.formulas) {
      if ((formula.gives & wanted_positions) == 0) continue;
      if (formula.compute != nullptr) {
        formula.compute(backward);
      } else {
        const int edge = edge_index(std::countr_zero(formula.gives));
        const Output& input = output_of(next_edges()[edge]);
        // All the zeros of a sparse tensor might not fit in memory.
        if (input.layout == kStrided) results[edge] = input.zeros();
      }
    }
    return results;
  }

  std::shared_ptr<GraphNode> copy(std::vector<Edge> next_edges, Resave resave) const override {
    std::shared_ptr<Saved> saved = saved_.get();
    if (saved != nullptr) saved = std::make_shared<Saved>(*saved);
    for (SavedArgument& argument :
         saved != nullptr ? std::span(*saved) : std::span<SavedArgument>()) {
      if (auto* tensor = std::get_if<SavedTensor>(&argument.value)) *tensor = resave(*tensor);
      auto* list = std::get_if<std::vector<std::optional<SavedTensor>>>(&argument.value);
      for (std::size_t i = 0; list != nullptr && i < list->size(); ++i) {
        if (std::optional<SavedTensor>& tensor = (*list)[i]) tensor = resave(*tensor);
      }
    }
    return make_node<OperatorNode>(derivative_, inputs_, std::move(next_edges), std::move(saved),
                                   holds_tensors_);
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

TensorList Backward::gradients() const {
  const auto count = static_cast<int>(node_.outputs().size());
  for (int result = 0; result < count; ++result) gradient(result);
  return {incoming_, static_cast<std::size_t>(count)};
}

void Backward::set_gradients_of(int position, std::vector<Tensor> gradients) const {
  std::ranges::move(gradients, &gradient_of(position));
}

Tensor& Backward::gradient_of(int position) const { return outgoing_[node_.edge_index(position)]; }

Tensor Backward::gradient_so_far(int position) const {
  return take_so_far_(node_.edge_index(position));
}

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

std::optional<Tensor> Backward::optional_tensor(int position) const {
  if (std::holds_alternative<std::monostate>(saved_[position].value)) return std::nullopt;
  return tensor(position);
}

std::optional<Tensor> Backward::tensor_if_intact(int position) const {
  if (!std::get<SavedTensor>(saved_[position].value).is_intact()) return std::nullopt;
  return tensor(position);
}

std::vector<Tensor> Backward::tensors(int position) const {
  std::vector<Tensor> list;
  for (const auto& saved :
       std::get<std::vector<std::optional<SavedTensor>>>(saved_[position].value))
    list.push_back(saved ? saved->unpack(node_, GradMode::is_enabled()) : Tensor());
  return list;
}

const MemoryLayout& Backward::layout(int position) const {
  return std::get<MemoryLayout>(saved_[position].layout);
}

std::span<const MemoryLayout> Backward::layouts(int position) const {
  return std::get<std::vector<MemoryLayout>>(saved_[position].layout);
}

IntArrayRef Backward::shape(int position) const { return layout(position).sizes; }

std::optional<Scalar> Backward::optional_scalar(int position) const {
  const auto* number = std::get_if<Scalar>(&saved_[position].value);
  return number != nullptr ? std::optional(*number) : std::nullopt;
}

std::optional<std::int64_t> Backward::optional_integer(int position) const {
  const std::optional<Scalar> number = optional_scalar(position);
  return number ? std::optional(number->toLong()) : std::nullopt;
}

std::optional<double> Backward::optional_real(int position) const {
  const std::optional<Scalar> number = optional_scalar(position);
  return number ? std::optional(number->toDouble()) : std::nullopt;
}

std::optional<bool> Backward::optional_flag(int position) const {
  const std::optional<Scalar> number = optional_scalar(position);
  return number ? std::optional(number->toBool()) : std::nullopt;
}

std::optional<std::string_view> Backward::optional_text(int position) const {
  const auto* text = std::get_if<std::string>(&saved_[position].value);
  return text != nullptr ? std::optional<std::string_view>(*text) : std::nullopt;
}

OptionalIntArrayRef Backward::optional_list(int position) const {
  const auto* list = std::get_if<DimVector>(&saved_[position].value);
  return list != nullptr ? OptionalIntArrayRef(*list) : std::nullopt;
}

namespace {

bool has_bit(std::uint32_t mask, std::size_t position) {
  return position < 32 && (mask >> position & 1) != 0;
}

void keep(SavedArgument& saved, const Scalar& number) { saved.value = number; }
void keep(SavedArgument& saved, IntArrayRef list) { saved.value.emplace<DimVector>(list); }
void keep(SavedArgument& saved, std::string_view text) { saved.value.emplace<std::string>(text); }

template <class T>
void keep_plain(SavedArgument& saved, const T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    keep(saved, Scalar(value));
  } else if constexpr (std::is_same_v<T, Operand>) {
    keep(saved, value.scalar());
  } else if constexpr (requires { value.has_value(); }) {
    if (value.has_value()) keep_plain(saved, *value);
  } else {
    keep(saved, value);
  }
}

/// For an argument that holds no tensor.
void save_plain(const Call& call, std::size_t position, SavedArgument& saved) {
  using Type = ParameterType;
  const auto save = [&]<class T>() { keep_plain(saved, call.argument<T>(position)); };
  switch (call.info.parameters[position].type) {
    case Type::Operand: return save.operator()<Operand>();
    case Type::Scalar: return save.operator()<Scalar>();
    case Type::Bool: return save.operator()<bool>();
    case Type::Int: return save.operator()<std::int64_t>();
    case Type::Float: return save.operator()<double>();
    case Type::String: return save.operator()<std::string_view>();
    case Type::IntList: return save.operator()<IntArrayRef>();
    case Type::OptionalOperand: return save.operator()<std::optional<Operand>>();
    case Type::OptionalScalar: return save.operator()<std::optional<Scalar>>();
    case Type::OptionalBool: return save.operator()<std::optional<bool>>();
    case Type::OptionalInt: return save.operator()<std::optional<std::int64_t>>();
    case Type::OptionalFloat: return save.operator()<std::optional<double>>();
    case Type::OptionalString: return save.operator()<std::optional<std::string_view>>();
    case Type::OptionalIntList: return save.operator()<OptionalIntArrayRef>();
    default: return;  // The generator lets no formula read the other types.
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
  const Tensor& self() const { return call.argument<Tensor>(0); }
  std::size_t parameter_count() const { return call.info.parameters.size(); }
  bool is_list(std::size_t position) const {
    return call.info.parameters[position].type == ParameterType::Tensors;
  }

  void find_edges() {
    std::uint32_t live = 0;
    edges.reserve(std::popcount(inputs));
    for (std::size_t i = 0; i < parameter_count(); ++i) {
      if (!has_bit(inputs, i)) continue;
      const TensorList tensors = call.tensors(i);
      if (tensors.empty() && !is_list(i)) edges.emplace_back();
      for (const Tensor& tensor : tensors) {
        edges.push_back(edge_of(tensor));
        if (edges.back().function != nullptr) live |= 1U << i;
      }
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
      const TensorList tensors = call.tensors(i);
      if (is_list(i)) {
        save_list(i, tensors, slot);
      } else if (tensors.empty()) {
        if (has_bit(reads, i)) save_plain(call, i, slot);
      } else {
        if (has_bit(reads_layout, i)) slot.layout.emplace<MemoryLayout>(tensors[0]);
        if (has_bit(reads, i)) slot.value = save_input(tensors[0]);
      }
    }
  }

  void save_list(std::size_t position, TensorList tensors, SavedArgument& slot) {
    if (has_bit(reads_layout, position)) {
      slot.layout.emplace<std::vector<MemoryLayout>>(tensors.begin(), tensors.end());
    }
    if (!has_bit(reads, position)) return;
    auto& list = slot.value.emplace<std::vector<std::optional<SavedTensor>>>();
    for (const Tensor& tensor : tensors) {
      list.push_back(tensor.defined() ? std::optional(save_input(tensor)) : std::nullopt);
    }
  }

  SavedTensor save_input(const Tensor& tensor) {
    holds_tensors = true;
    const bool is_overwritten = is_inplace() && shares_storage(tensor, self());
    return {is_overwritten ? alias(tensor).clone() : tensor, edge_of(tensor)};
  }

  void save_results(ArrayRef<const Tensor*> results) {
    for (std::uint32_t i = 0; i < results.size(); ++i) {
      const std::size_t position = parameter_count() + i;
      if (has_bit(reads_layout, position))
        (*saved)[position].layout.emplace<MemoryLayout>(*results[i]);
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
      for (const Tensor& tensor : call.tensors(i)) {
        if (tensor.is_same(result)) return true;
      }
    }
    return false;
  }

  /// Whether the result is the values of a sparse input, whose history no write to it would reach.
  bool exposes_values(const Tensor& result) const {
    const TensorList first = call.tensors(0);
    return has_sparse(first) && !has_sparse(result) && shares_storage(first[0], result);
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
      call.info.form == CallForm::Inplace && !is_differentiable(call.argument<Tensor>(0).dtype());
  if (writes_integers) return;
  pending_ = new Pending(call, derivative);
  thread_modes.is_recording = true;
}

void Recording::enter(ArrayRef<const Tensor*> results) {
  Pending& pending = *pending_;
  if (results.empty() || pending.passed_through(*results[0])) return;
  pending.save_results(results);
  const auto node =
      make_node<OperatorNode>(pending.derivative, pending.inputs, std::move(pending.edges),
                              std::move(pending.saved), pending.holds_tensors);
  for (const Tensor* result : results) {
    Edge edge = node->add_output(*result);
    if (!is_differentiable(result->dtype())) continue;
    (pending.is_inplace() ? rewrite_history : set_history)(*result, std::move(edge));
    if (pending.exposes_values(*result)) state_of(*result)->frozen_version = result->_version();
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

Tensor spared_from_write(const Tensor& tensor, bool any_needs_grad) {
  const bool is_recorded =
      any_needs_grad && thread_modes.grad_enabled && !thread_modes.is_recording;
  return is_recorded ? tensor.clone() : tensor;
}

}  // namespace rushlight::autograd
