#include "autograd/accumulate.h"

#include <algorithm>

#include "core/fail.h"
#include "core/shapes.h"
#include "core/tensor_impl.h"
#include "core/tensors.h"
#include "rushlight/operators.h"

namespace rushlight::autograd {
namespace {

/// Whether writing the tensor could be noticed by no one, and it wastes no memory.
bool is_exclusive(const Tensor& tensor) {
  if (tensor.layout() != kStrided) return false;
  const TensorImpl& impl = TensorImpl::of(tensor);
  const bool has_own_base = tensor.is_view() && TensorImpl::of(tensor._base()).use_count() == 1;
  return !GradMode::is_enabled() && impl.use_count() == 1 && !impl.storage()->is_pinned() &&
         impl.storage()->use_count() == (has_own_base ? 2 : 1) && is_dense(tensor) &&
         impl.storage()->bytes() == tensor.nbytes() && !has_lazy_flag(tensor);
}

Tensor densified(const Tensor& gradient) {
  return gradient.layout() == kStrided ? gradient : gradient.to_dense(std::nullopt, false);
}

Tensor sum_to_shape(const Tensor& gradient, IntArrayRef shape) {
  const std::int64_t added = gradient.dim() - std::ssize(shape);
  DimVector dims;
  for (std::int64_t dim = 0; dim < gradient.dim(); ++dim) {
    if (gradient.size(dim) != (dim < added ? 1 : shape[dim - added])) dims.push_back(dim);
  }
  return densified(dims.empty() ? gradient : gradient.sum(dims, true)).reshape(shape);
}

/// The gradient in memory that nothing else uses, with the `preferred` strides if they suit it.
Tensor own_copy(const Tensor& gradient, const DimVector& preferred) {
  if (gradient.layout() != kStrided) return gradient.clone();
  const DimVector strides =
      std::ssize(preferred) == gradient.dim() ? preferred : strides_like(gradient);
  if (is_exclusive(gradient) && equivalent_strides(gradient.sizes(), gradient.strides(), strides)) {
    return restride(gradient, gradient.sizes(), strides, 0);
  }
  return empty_strided(gradient.sizes(), strides, gradient.options()).copy_(gradient);
}

/// An operator with strided results makes a sparse gradient only if it was asked to, for a leaf.
bool stays_sparse(const Edge& edge, GraphNode& producer) {
  return node_of(edge).next_edges().empty() &&
         std::ranges::all_of(producer.outputs(), [](const GraphNode::Output& output) {
           return output.layout == kStrided;
         });
}

}  // namespace

Tensor conform(Tensor gradient, const Edge& edge, GraphNode& producer) {
  const GraphNode::Output& output = output_of(edge);
  if (gradient.is_complex() && !is_complex(output.dtype)) gradient = gradient.real();
  if (gradient.sizes() != output.sizes) {
    if (!broadcasts_to(output.sizes, gradient.sizes())) {
      fail<ShapeError>(
          "{} returned an invalid gradient of shape {}; expected a shape compatible with {}",
          producer.name(), gradient.sizes(), output.sizes);
    }
    // A wider input's gradient is summed in its own precision.
    gradient =
        sum_to_shape(gradient.to(promote_types(gradient.dtype(), output.dtype)), output.sizes);
  }
  if (gradient.layout() != kStrided && gradient.layout() != output.layout) {
    if (output.layout != kStrided) {
      gradient = gradient.to_sparse(output.layout);
    } else if (!stays_sparse(edge, producer)) {
      gradient = densified(gradient);
    }
  }
  if (gradient.dtype() == output.dtype && gradient.device() == output.device) return gradient;
  return gradient.to(output.device, output.dtype);
}

Tensor take_if_exclusive(Tensor& total) {
  return total.defined() && is_exclusive(total) ? std::exchange(total, Tensor()) : Tensor();
}

void add_to(Tensor& total, Tensor gradient) {
  if (!total.defined()) {
    total = std::move(gradient);
  } else if (is_exclusive(total)) {
    total.add_(gradient);
  } else if (is_exclusive(gradient)) {
    total = gradient.add_(total);
  } else {
    total = total + gradient;
  }
}

void collect(TensorState& state, Tensor&& gradient) {
  const std::lock_guard lock(state.accumulation);
  const std::shared_ptr<Tensor> total = state.grad.get();
  if (total == nullptr) {
    state.grad.set(std::make_shared<Tensor>(own_copy(gradient, state.grad_strides.get())));
  } else if (GradMode::is_enabled() || total->layout() != kStrided) {
    state.grad.set(std::make_shared<Tensor>(*total + gradient));
  } else {
    total->add_(gradient);
  }
}

}  // namespace rushlight::autograd
