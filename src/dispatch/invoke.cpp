#include "dispatch/invoke.h"

namespace rushlight {

void append_results(std::vector<Tensor>& results, Tensor&& tensor) {
  results.push_back(std::move(tensor));
}

void append_results(std::vector<Tensor>& results, std::vector<Tensor>&& tensors) {
  for (Tensor& tensor : std::move(tensors)) results.push_back(std::move(tensor));
}

}  // namespace rushlight
