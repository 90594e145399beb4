#include "core/call.h"

namespace rushlight {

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

std::vector<const Tensor*> addresses_of(const std::vector<Tensor>& tensors) {
  std::vector<const Tensor*> addresses;
  addresses.reserve(tensors.size());
  for (const Tensor& tensor : tensors) addresses.push_back(&tensor);
  return addresses;
}

}  // namespace rushlight
