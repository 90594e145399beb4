#pragma once

// What the schema's `grad` formulas use beside the operators. All of it is made of operators, so it
// can be differentiated again.

#include <tuple>

#include "autograd/memory_layout.h"
#include "core/function_ref.h"
#include "rushlight/operators.h"

namespace rushlight::autograd {

/// The gradient of `base`, given that of `view`, in any two layouts on one storage.
Tensor gradient_of_base(const Tensor& gradient, const MemoryLayout& view, const MemoryLayout& base);

/// The gradient of `x`, given that of `factor * x`.
Tensor scaled(const Tensor& gradient, const Scalar& factor);

/// The gradient of a tensor laid out as `whole`, given that of `view(tensor)`, which has each of
/// its elements at most once.
Tensor embed(const Tensor& gradient, const MemoryLayout& whole,
             FunctionRef<Tensor(const Tensor&)> view);

/// The same, added to `so_far` if that is defined.
Tensor embed(const Tensor& gradient, const Tensor& so_far, const MemoryLayout& whole,
             FunctionRef<Tensor(const Tensor&)> view);

/// What the parts of `gradient` are to be added to: `so_far` if that is defined, or else zeros.
Tensor or_zeros(const Tensor& so_far, IntArrayRef shape, const Tensor& gradient);

/// Spreads the gradient of a reduction over the dimensions that it removed.
Tensor unreduce(const Tensor& gradient, IntArrayRef shape, OptionalIntArrayRef dims);

/// `a @ b` for matrices or batches of them, by columns if `layout` is. A gradient that lies as its
/// tensor does needs no copy on the way to `grad()`.
Tensor product_like(const MemoryLayout& layout, const Tensor& a, const Tensor& b);

Tensor unpermute(const Tensor& gradient, IntArrayRef dims);

Tensor sgn_backward(const Tensor& gradient, const Tensor& x, const Tensor& sign);

}  // namespace rushlight::autograd
