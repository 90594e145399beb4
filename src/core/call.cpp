#include "core/call.h"

#include <algorithm>
#include <string_view>

#include "core/fail.h"

namespace rushlight {

bool has_sparse(TensorList tensors) {
  return std::ranges::any_of(tensors, [](const Tensor& tensor) { return has_sparse(tensor); });
}

TensorList Call::tensors(std::size_t position) const {
  using Type = ParameterType;
  switch (info.parameters[position].type) {
    case Type::Tensor: return tensors_in(argument<Tensor>(position));
    case Type::OptionalTensor: return tensors_in(argument<OptionalRef<Tensor>>(position));
    case Type::Tensors: return argument<TensorList>(position);
    case Type::Operand: return tensors_in(argument<Operand>(position));
    case Type::OptionalOperand: return tensors_in(argument<std::optional<Operand>>(position));
    default: return {};
  }
}

void refuse_sparse(const Call& call) {
  Layout asked_for = kStrided;
  for (std::size_t position = 0; position < call.info.parameters.size(); ++position) {
    const auto [name, type] = call.info.parameters[position];
    if (type == ParameterType::Options) asked_for = call.argument<TensorOptions>(position).layout();
    for (const Tensor& tensor : call.tensors(position)) {
      if (!has_sparse(tensor)) continue;
      fail<NotImplementedError>("{} has layout {}; expected strided, as to_dense() gives",
                                name == std::string_view("self") ? "input" : name, tensor.layout());
    }
  }
  fail<NotImplementedError>("layout is {}; expected strided, and then to_sparse()", asked_for);
}

std::vector<const Tensor*> addresses_of(const std::vector<Tensor>& tensors) {
  std::vector<const Tensor*> addresses;
  addresses.reserve(tensors.size());
  for (const Tensor& tensor : tensors) addresses.push_back(&tensor);
  return addresses;
}

}  // namespace rushlight
