#pragma once

// How the linear algebra kernels reach batches of matrices.

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "core/matrices.h"
#include "core/matrix_geometry.h"
#include "gpu/builder.h"
#include "math/pivot.h"

namespace rushlight::gpu {

/// The elements of type `T` in the widest access.
template <class T>
inline constexpr int kVectorLength = kVectorBytes / sizeof(T);

/// A tensor with a shape that `geometry_of` reads, or an undefined one that the kernel leaves
/// alone. `T` is const for an input.
template <class T>
class MatricesArgument {
 public:
  MatricesArgument() = default;
  MatricesArgument(const Tensor& matrices) {
    if (!matrices.defined()) return;
    const MatrixGeometry geometry = geometry_of(matrices);
    data_ = matrices.data_ptr();
    batch_stride_ = geometry.batch_stride;
    row_stride_ = geometry.row_stride;
    column_stride_ = geometry.column_stride;
    conj_ = matrices.is_conj();
  }

  Pointer<T> at(U32 member, U32 row, U32 column) const {
    return data_() + (cast<std::uint64_t>(member) * batch_stride_() +
                      cast<std::uint64_t>(row) * row_stride_() +
                      cast<std::uint64_t>(column) * column_stride_());
  }

  /// The value that an element in memory stands for.
  Traced<T> value_of(Traced<T> stored) const {
    if constexpr (!math::Lanes<Traced<T>>) stored.im = select(conj_() != 0, -stored.im, stored.im);
    return stored;
  }

  Traced<T> load(U32 member, U32 row, U32 column) const {
    return value_of(at(member, row, column).load());
  }

 private:
  Argument<T*> data_;
  Argument<std::uint64_t> batch_stride_;
  Argument<std::uint64_t> row_stride_;
  Argument<std::uint64_t> column_stride_;
  Argument<std::uint32_t> conj_;
};

/// sum + x * y, also for integers.
template <class V>
V add_product(const V& sum, const V& x, const V& y) {
  if constexpr (math::IntegerLanes<V>) {
    return sum + x * y;
  } else {
    return math::multiply_add(x, y, sum);
  }
}

inline bool is_aligned(const Tensor& tensor, int run) {
  return reinterpret_cast<std::uintptr_t>(tensor.data_ptr()) % (run * tensor.element_size()) == 0;
}

/// Reads `count` numbers, a multiple of `run`, in accesses of that many.
template <class V>
std::vector<V> load_runs(const Shared<V>& memory, U32 first, int count, int run) {
  std::vector<V> values;
  for (int i = 0; i < count; i += run) {
    for (const V& value : memory.load_run(first + i, run)) values.push_back(value);
  }
  return values;
}

/// Writes numbers, a multiple of `run`, in accesses of that many.
template <class V>
void store_runs(const Shared<V>& memory, U32 first, std::type_identity_t<std::span<const V>> values,
                int run) {
  for (std::size_t i = 0; i < values.size(); i += run) {
    memory.store_run(first + i, values.subspan(i, run));
  }
}

/// The present values of variables.
template <class V>
std::vector<V> values_of(const std::vector<Variable<V>>& variables) {
  return std::vector<V>(variables.begin(), variables.end());
}

}  // namespace rushlight::gpu
