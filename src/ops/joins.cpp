// One tensor from several.

#include <algorithm>

#include "core/fail.h"
#include "generated/joins_parts.h"
#include "ops/assembler.h"
#include "ops/checks.h"
#include "ops/huge_sizes.h"
#include "ops/memory_format.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {
namespace {

void check_not_empty(TensorList tensors) {
  if (tensors.empty()) fail("tensors is empty; expected at least one tensor");
}

/// The result's properties, given its shape. There is at least one tensor.
TensorSpec joined_spec(TensorList tensors, IntArrayRef shape,
                       MemoryFormat format = MemoryFormat::Contiguous) {
  ScalarType dtype = tensors[0].dtype();
  for (const Tensor& tensor : tensors) {
    check_same_device({"one of the tensors", tensor}, {"the first", tensors[0]});
    if (tensor.dtype() != dtype) dtype = promote_types(dtype, tensor.dtype());
  }
  TensorSpec spec(shape, strides_in(format, shape), dtype, tensors[0].device());
  spec.converts = true;
  return spec;
}

/// In PyTorch the joins, unlike other operators, make this a `TypeError`.
void check_casts_to(const Tensor& out, TensorList tensors) {
  for (const Tensor& tensor : tensors) {
    if (!can_cast(tensor.dtype(), out.dtype())) {
      fail<TypeError>("out has dtype {}; expected one that the {} of tensors[{}] can be cast to",
                      out.dtype(), tensor.dtype(), &tensor - tensors.begin());
    }
  }
}

/// The memory format that all have, or else the contiguous one.
MemoryFormat common_format(TensorList tensors) {
  const MemoryFormat format = tensors[0].suggest_memory_format();
  const auto has_it = [&](const Tensor& each) { return each.suggest_memory_format() == format; };
  return format == MemoryFormat::Contiguous || std::ranges::all_of(tensors, has_it)
             ? format
             : MemoryFormat::Contiguous;
}

/// As in PyTorch, an empty vector can be joined to anything.
bool is_empty_vector(const Tensor& tensor) { return tensor.dim() == 1 && tensor.numel() == 0; }

bool agree_but_along(IntArrayRef first, IntArrayRef second, std::size_t dim) {
  return first.size() == second.size() && first.slice(0, dim) == second.slice(0, dim) &&
         first.slice(dim + 1) == second.slice(dim + 1);
}

/// At most two sizes or strides, with `missing` put in front until they are two.
DimVector as_matrix(IntArrayRef values, std::int64_t missing) {
  DimVector padded(2 - values.size(), missing);
  padded.append(values);
  return padded;
}

}  // namespace

TensorSpec cat_meta(TensorList tensors, std::int64_t dim) {
  if (tensors.empty()) fail<ValueError>("tensors is empty; expected at least one tensor");
  const Tensor* model = std::ranges::find_if_not(tensors, is_empty_vector);
  if (model == tensors.end()) return joined_spec(tensors, 0);
  check_min_rank({"one of the tensors", *model}, 1);
  dim = wrap_dim(dim, model->dim());

  DimVector shape = model->sizes();
  MemoryFormat format = model->suggest_memory_format();
  for (const Tensor* tensor = model + 1; tensor != tensors.end(); ++tensor) {
    if (is_empty_vector(*tensor)) continue;
    if (!agree_but_along(model->sizes(), tensor->sizes(), dim)) {
      fail<ShapeError>(
          "tensors[{}] has shape {}; expected that of tensors[{}], {}, in all dimensions but {}",
          tensor - tensors.begin(), tensor->sizes(), model - tensors.begin(), model->sizes(), dim);
    }
    shape[dim] = add_sizes(shape[dim], tensor->sizes()[dim]);
    if (tensor->suggest_memory_format() != format) format = MemoryFormat::Contiguous;
  }
  return joined_spec(tensors, shape, format);
}

void cat_kernel(const Tensor& out, TensorList tensors, std::int64_t dim) {
  Assembler assembler(out);
  std::int64_t start = 0;
  for (const Tensor& tensor : tensors) {
    if (tensor.numel() == 0) continue;
    Box box(tensor.sizes(), out.strides(), tensor.strides());
    box.output_offset = start * out.stride(dim);
    assembler.copy(box, tensor);
    start += tensor.size(dim);
  }
  assembler.finish();
}

TensorSpec stack_meta(TensorList tensors, std::int64_t dim) {
  check_not_empty(tensors);
  DimVector shape = tensors[0].sizes();
  for (const Tensor& tensor : tensors) {
    if (tensor.sizes() != shape) {
      fail<ShapeError>("tensors[{}] has shape {}; expected that of tensors[0], {}",
                       &tensor - tensors.begin(), tensor.sizes(), shape);
    }
  }
  dim = wrap_dim(dim, std::ssize(shape) + 1);
  shape.insert(dim, std::ssize(tensors));
  TensorSpec spec = joined_spec(tensors, shape);
  const MemoryFormat format = common_format(tensors);
  if (format != MemoryFormat::Contiguous && dim < tensors[0].dim()) {
    // As in PyTorch, it is laid out like a `cat` along `dim`.
    shape.erase(dim);
    shape[dim] *= std::ssize(tensors);
    spec.strides = strides_in(format, shape);
    spec.strides.insert(dim, spec.strides[dim] * tensors[0].size(dim));
  }
  return spec;
}

void stack_kernel(const Tensor& out, TensorList tensors, std::int64_t dim) {
  DimVector strides = out.strides();
  strides.erase(wrap_dim(dim, out.dim()));
  Assembler assembler(out);
  for (const Tensor& tensor : tensors) {
    Box box(tensor.sizes(), strides, tensor.strides());
    box.output_offset = (&tensor - tensors.begin()) * out.stride(dim);
    assembler.copy(box, tensor);
  }
  assembler.finish();
}

Tensor hstack_composite(TensorList tensors) {
  check_not_empty(tensors);
  return cat(atleast_1d(tensors), tensors[0].dim() <= 1 ? 0 : 1);
}

Tensor vstack_composite(TensorList tensors) {
  check_not_empty(tensors);
  return cat(atleast_2d(tensors), 0);
}

Tensor dstack_composite(TensorList tensors) {
  check_not_empty(tensors);
  return cat(atleast_3d(tensors), 2);
}

Tensor column_stack_composite(TensorList tensors) {
  check_not_empty(tensors);
  std::vector<Tensor> columns;
  columns.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    columns.push_back(tensor.dim() > 1 ? tensor : tensor.view({tensor.numel(), 1}));
  }
  return cat(columns, 1);
}

void cat_check_out(const Tensor& out, TensorList tensors, std::int64_t /*dim*/) {
  check_casts_to(out, tensors);
}
void stack_check_out(const Tensor& out, TensorList tensors, std::int64_t /*dim*/) {
  check_casts_to(out, tensors);
}
void hstack_check_out(const Tensor& out, TensorList tensors) { check_casts_to(out, tensors); }
void vstack_check_out(const Tensor& out, TensorList tensors) { check_casts_to(out, tensors); }
void dstack_check_out(const Tensor& out, TensorList tensors) { check_casts_to(out, tensors); }
void column_stack_check_out(const Tensor& out, TensorList tensors) { check_casts_to(out, tensors); }

TensorSpec block_diag_meta(TensorList tensors) {
  if (tensors.empty()) return {{1, 0}, get_default_dtype(), get_default_device()};
  DimVector shape{0, 0};
  for (const Tensor& tensor : tensors) {
    if (tensor.dim() > 2) {
      fail<ShapeError>("tensors[{}] has shape {}; expected at most 2 dimensions",
                       &tensor - tensors.begin(), tensor.sizes());
    }
    const DimVector sizes = as_matrix(tensor.sizes(), 1);
    shape = {add_sizes(shape[0], sizes[0]), add_sizes(shape[1], sizes[1])};
  }
  return joined_spec(tensors, shape);
}

void block_diag_kernel(const Tensor& out, TensorList tensors) {
  Assembler assembler(out);
  std::int64_t row = 0;
  std::int64_t column = 0;
  for (const Tensor& tensor : tensors) {
    const DimVector sizes = as_matrix(tensor.sizes(), 1);
    const auto columns = [&](std::int64_t begin, std::int64_t end) {
      Box box({sizes[0], end - begin}, out.strides(), as_matrix(tensor.strides(), 0));
      box.output_offset = row * out.stride(0) + begin * out.stride(1);
      return box;
    };
    assembler.fill(columns(0, column));
    assembler.copy(columns(column, column + sizes[1]), tensor);
    assembler.fill(columns(column + sizes[1], out.size(1)));
    row += sizes[0];
    column += sizes[1];
  }
  assembler.finish();
}

Tensor cartesian_prod_composite(TensorList tensors) {
  for (const Tensor& tensor : tensors) check_rank({"one of the tensors", tensor}, 1);
  if (tensors.size() == 1) return tensors[0];
  return stack(meshgrid(tensors), -1).flatten(0, -2);
}

}  // namespace rushlight::ops
