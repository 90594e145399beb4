#include "core/turn_into_view.h"

#include "autograd/history.h"
#include "core/changing.h"

namespace rushlight {

void turn_into_view(const Tensor& tensor, FunctionRef<Tensor()> make_view) {
  const Changing changing(tensor, detail::Change::Form);
  const bool has_history = !tensor.is_leaf();
  if (tensor.requires_grad() && GradMode::is_enabled()) autograd::check_overwritable(tensor);
  // A history must go on to fit the tensor's shape, whatever the mode.
  const AutoGradMode mode(has_history);
  const Tensor view = make_view();
  autograd::Edge edge = has_history ? autograd::edge_of(view) : autograd::Edge();

  TensorImpl& impl = TensorImpl::of(tensor);
  impl.set_geometry(view.sizes(), view.strides());
  impl.storage_offset = view.storage_offset();
  if (has_history) {
    autograd::set_history(tensor, std::move(edge));
  } else if (tensor.requires_grad()) {
    autograd::make_leaf(tensor);
  }
}

}  // namespace rushlight
