#include "distributed/plan.h"

#include <algorithm>

#include "core/overlap.h"
#include "core/tensors.h"

namespace rushlight::distributed {

void Round::send(int member, Tensor data) {
  if (data.numel() != 0) sends.push_back({member, std::move(data)});
}

void Round::receive(int member, Tensor data) {
  if (data.numel() != 0) receives.push_back({member, std::move(data)});
}

Plan::Plan(const Operation& operation, int partner, Communicator* communicator)
    : operation_(&operation), partner_(partner), communicator_(communicator) {
  if (operation.request.algorithm) operation.request.algorithm(*this);
  add_round().then = [stand_ins = std::move(stand_ins_)] {
    for (const auto& [output, vector] : stand_ins) output.copy_(vector.view(output.sizes()));
  };
}

bool Plan::is_usable(const Tensor& tensor) const {
  return tensor.device() == place() && tensor.is_contiguous() && !has_lazy_flag(tensor);
}

Tensor Plan::vector_like(const Tensor& tensor, bool with_values) const {
  Tensor vector = allocate_tensor({tensor.numel()}, tensor.dtype(), place());
  if (with_values) vector.view(tensor.sizes()).copy_(tensor);
  return vector;
}

Tensor Plan::input(std::size_t position) {
  const Tensor& tensor = operation_->inputs[position];
  const auto is_apart = [&](const Tensor& output) {
    return overlap(tensor, output) == Overlap::None;
  };
  if (is_usable(tensor) && std::ranges::all_of(operation_->outputs, is_apart))
    return tensor.view({tensor.numel()});
  return vector_like(tensor, /*with_values=*/true);
}

Tensor Plan::stand_in(std::size_t position, bool is_read) {
  const Tensor& tensor = operation_->outputs[position];
  if (is_usable(tensor)) return tensor.view({tensor.numel()});
  return stand_ins_.emplace_back(tensor, vector_like(tensor, is_read)).second;
}

}  // namespace rushlight::distributed
