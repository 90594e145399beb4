#include "c_api/arguments.h"
#include "c_api/status.h"
#include "rushlight/autograd.h"
#include "rushlight/c_api.h"

using namespace rushlight;
using namespace rushlight::c_api;

RushlightStatus rushlight_tensor_set_requires_grad(RushlightTensor* self, bool requires_grad) {
  const Arguments in(__func__);
  return guarded([&] { in["self"].tensor(self).requires_grad_(requires_grad); });
}

RushlightStatus rushlight_tensor_grad(RushlightTensor** result, RushlightTensor* self) {
  const Arguments in(__func__);
  return guarded([&] { Result(in["result"].target(result)) = in["self"].tensor(self).grad(); });
}

RushlightStatus rushlight_tensor_set_grad(RushlightTensor* self, RushlightTensor* gradient) {
  const Arguments in(__func__);
  return guarded(
      [&] { in["self"].tensor(self).set_grad(in["gradient"].tensor_or_undefined(gradient)); });
}

RushlightStatus rushlight_tensor_backward(RushlightTensor* self, RushlightTensor* gradient,
                                          bool retain_graph, bool create_graph) {
  const Arguments in(__func__);
  return guarded([&] {
    in["self"].tensor(self).backward(in["gradient"].tensor_or_undefined(gradient), retain_graph,
                                     create_graph);
  });
}

RushlightStatus rushlight_autograd_grad(RushlightTensorList** result,
                                        RushlightTensor* const* outputs, size_t outputs_count,
                                        RushlightTensor* const* inputs, size_t inputs_count,
                                        RushlightTensor* const* grad_outputs, bool retain_graph,
                                        bool create_graph, bool allow_unused) {
  const Arguments in(__func__);
  return guarded([&] {
    Result gradients(in["result"].target(result));
    const std::vector<Tensor> roots = in["outputs"].tensors(outputs, outputs_count);
    std::vector<Tensor> seeds(roots.size());
    for (std::size_t i = 0; grad_outputs != nullptr && i < seeds.size(); ++i) {
      seeds[i] = in["grad_outputs"].tensor_or_undefined(grad_outputs[i]);
    }
    gradients = autograd::grad(roots, in["inputs"].tensors(inputs, inputs_count), seeds,
                               retain_graph, create_graph, allow_unused);
  });
}

bool rushlight_is_grad_enabled() { return GradMode::is_enabled(); }

void rushlight_set_grad_enabled(bool enabled) { GradMode::set_enabled(enabled); }
