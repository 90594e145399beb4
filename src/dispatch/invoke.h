#pragma once

// How the generated `OperatorInfo::invoke` hands over results of any form.

#include <tuple>
#include <utility>
#include <vector>

#include "rushlight/tensor.h"

namespace rushlight {

void append_results(std::vector<Tensor>& results, Tensor&& tensor);
void append_results(std::vector<Tensor>& results, std::vector<Tensor>&& tensors);

template <class... Tensors>
void append_results(std::vector<Tensor>& results, std::tuple<Tensors...>&& tensors) {
  std::apply([&](Tensors&&... each) { (append_results(results, std::move(each)), ...); },
             std::move(tensors));
}

}  // namespace rushlight
