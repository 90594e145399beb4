#include "compile/boxed_call.h"

#include "generated/visit_argument.h"

namespace rushlight::tracing {

/// Gives each argument in a form that borrows only from the boxed call.
class BoxedCall::Copier {
 public:
  explicit Copier(BoxedCall& box) : box_(box) {}

  const void* operator()(const Tensor& /*tensor*/) { return next_tensors(1).data(); }

  template <class T>
  const void* operator()(const T& argument) {
    return &own(copy(argument));
  }

 private:
  template <class T>
  const T& own(T value) {
    auto owner = std::make_shared<const T>(std::move(value));
    box_.owned_.push_back(owner);
    return *owner;
  }

  TensorList next_tensors(std::size_t count) {
    box_.signature_.add(count);
    return TensorList(box_.tensors_).slice(std::exchange(taken_, taken_ + count), count);
  }

  template <class T>
  T copy(const T& plain) {
    box_.signature_.add(plain);
    return plain;
  }
  template <class T>
  ArrayRef<T> copy(ArrayRef<T> list) {
    box_.signature_.add(list);
    return own(list.vec());
  }
  std::string_view copy(std::string_view words) {
    box_.signature_.add(words);
    return own(std::string(words));
  }
  TensorList copy(TensorList tensors) { return next_tensors(tensors.size()); }
  Operand copy(const Operand& operand) {
    const TensorList tensor = next_tensors(operand.is_tensor() ? 1 : 0);
    return tensor.empty() ? Operand(copy(operand.scalar())) : Operand(tensor[0]);
  }

  template <class T>
  std::optional<T> copy(const std::optional<T>& value) {
    box_.signature_.add(value.has_value());
    return value ? std::optional<T>(copy(*value)) : std::nullopt;
  }
  OptionalIntArrayRef copy(const OptionalIntArrayRef& list) {
    const auto copied = copy(static_cast<const std::optional<IntArrayRef>&>(list));
    return copied ? OptionalIntArrayRef(*copied) : std::nullopt;
  }
  OptionalRef<Tensor> copy(OptionalRef<Tensor> given) {
    const TensorList tensor = next_tensors(given ? 1 : 0);
    return tensor.empty() ? std::nullopt : OptionalRef(tensor[0]);
  }
  /// It has no part in the signature, since no two draws are the same anyway.
  OptionalRef<Generator> copy(OptionalRef<Generator> generator) {
    return generator ? OptionalRef(own(*generator)) : std::nullopt;
  }

  BoxedCall& box_;
  std::size_t taken_ = 0;
};

BoxedCall::BoxedCall(const Call& call) : info_(&call.info) {
  const std::size_t count = call.info.parameters.size();
  for (std::size_t position = 0; position < count; ++position) {
    const TensorList tensors = call.tensors(position);
    tensors_.insert(tensors_.end(), tensors.begin(), tensors.end());
  }
  signature_.add(info_);
  Copier copier(*this);
  for (std::size_t position = 0; position < count; ++position) {
    arguments_.push_back(
        visit_argument(call, position, [&](const auto& argument) { return copier(argument); }));
  }
}

}  // namespace rushlight::tracing
