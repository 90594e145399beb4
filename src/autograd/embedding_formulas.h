#pragma once

#include "rushlight/operators.h"

namespace rushlight::autograd {

inline Tensor embedding_backward(const Tensor& gradient, const Tensor& indices, IntArrayRef shape,
                                 std::int64_t padding_idx, bool scale_grad_by_freq, bool sparse) {
  Tensor named = indices.flatten().to(kLong);
  Tensor rows = gradient.reshape({named.numel(), shape[1]});
  if (scale_grad_by_freq) {
    const Tensor counts = zeros(shape[0], named.options()).index_add_(0, named, ones_like(named));
    rows = rows / counts.index_select(0, named).unsqueeze(1);
  }
  const bool pads = padding_idx >= 0 && padding_idx < shape[0];
  if (!sparse) {
    const Tensor table = zeros(shape, rows.options()).index_add_(0, named, rows);
    if (pads) table.select(0, padding_idx).zero_();
    return table;
  }
  if (pads) {
    const Tensor kept = (named != padding_idx).nonzero().flatten();
    named = named.index_select(0, kept);
    rows = rows.index_select(0, kept);
  }
  return sparse_coo_tensor(named.unsqueeze(0), rows, shape, rows.options(), /*is_coalesced=*/false,
                           /*check_invariants=*/false);
}

}  // namespace rushlight::autograd
