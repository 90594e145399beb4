#pragma once

#include <cstdint>
#include <utility>

#include "core/shapes.h"
#include "rushlight/tensor.h"

namespace rushlight::ops {

/// A sparse tensor taken apart, for operators that make another of new coordinates and values.
/// Autograd follows the values, so only the stored entries get a gradient.
struct Entries {
  /// They are sorted and distinct, and may share memory with `sparse`.
  explicit Entries(const Tensor& sparse);
  Entries(IntArrayRef shape, Tensor places, Tensor stored)
      : sizes(shape), coordinates(std::move(places)), values(std::move(stored)) {}

  bool is_dense(std::int64_t dim) const { return dim >= coordinates.size(0); }
  /// The dimension of the values for a dense one of the tensor.
  std::int64_t value_dim(std::int64_t dim) const { return dim - coordinates.size(0) + 1; }

  /// The caller vouches that the coordinates are in range.
  Tensor coo() const;
  /// In the layout of `model` if that is one matrix, and otherwise COO.
  Tensor like(const Tensor& model) const;

  DimVector sizes;
  Tensor coordinates;
  Tensor values;
  bool is_in_order = false;
};

}  // namespace rushlight::ops
