#include "ops/several_outputs.h"

#include <vector>

#include "ops/output.h"

namespace rushlight::ops {

void write_results(TensorList outputs, TensorList results) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& result = results[i];
    TensorSpec spec(result.sizes(), strides_like(result), result.dtype(), result.device());
    spec.converts = true;
    spec.takes_any_strides = true;
    const Neighbour earlier{"another out", outputs.slice(0, i), /*may_be_output=*/false};
    const Output checked(outputs[i], CallForm::Out, spec, {earlier});
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) write_result(outputs[i], results[i]);
}

}  // namespace rushlight::ops
