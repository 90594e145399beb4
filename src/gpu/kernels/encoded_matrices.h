#pragma once

#include <cstddef>
#include <cstdint>

#include "core/matrices.h"
#include "gpu/builder.h"

namespace rushlight::gpu {

/// A tensor of shape [batch, rows, columns] whose dtype is known only while tracing, or an
/// undefined one that the kernel leaves alone.
class EncodedMatrices {
 public:
  EncodedMatrices() = default;
  EncodedMatrices(const Tensor& matrices) {
    if (!matrices.defined()) return;
    data_ = matrices.data_ptr();
    batch_stride_ = matrices.stride(kBatchDim);
    row_stride_ = matrices.stride(kRowDim);
    column_stride_ = matrices.stride(kColumnDim);
    conj_ = matrices.is_conj();
  }

  U64 address(ScalarType dtype, U32 member, U32 row, U32 column = 0) const {
    const U64 offset = cast<std::uint64_t>(member) * batch_stride_() +
                       cast<std::uint64_t>(row) * row_stride_() +
                       cast<std::uint64_t>(column) * column_stride_();
    return data_().address() + offset * element_size(dtype);
  }
  U64 row_stride() const { return row_stride_(); }
  U64 column_stride() const { return column_stride_(); }

  /// Makes the conjugate flag part of an element's bits.
  Words resolved(ScalarType dtype, Words bits) const {
    if (is_complex(dtype)) bits.back() = bits.back() ^ conj_() << 31;
    return bits;
  }

 private:
  Argument<const std::byte*> data_;
  Argument<std::uint64_t> batch_stride_;
  Argument<std::uint64_t> row_stride_;
  Argument<std::uint64_t> column_stride_;
  Argument<std::uint32_t> conj_;
};

}  // namespace rushlight::gpu
