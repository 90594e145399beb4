#pragma once

#include "autograd/formulas.h"
#include "rushlight/operators.h"

namespace rushlight::autograd {

inline Tensor embedding_backward(const Tensor& gradient, const Tensor& indices,
                                 const Tensor& so_far, IntArrayRef shape, std::int64_t padding_idx,
                                 bool scale_grad_by_freq, bool sparse) {
  Tensor named = indices.flatten().to(kLong);
  Tensor rows = gradient.reshape({named.numel(), shape[1]});
  if (scale_grad_by_freq) {
    const Tensor counts = zeros(shape[0], named.options()).index_add_(0, named, ones_like(named));
    rows = rows / counts.index_select(0, named).unsqueeze(1);
  }
  const bool pads = padding_idx >= 0 && padding_idx < shape[0];
  if (!sparse || so_far.defined()) {
    Tensor table = or_zeros(so_far, shape, rows);
    const Tensor padding = pads ? table[padding_idx].clone() : Tensor();
    table.index_add_(0, named, rows);
    if (pads) table[padding_idx].copy_(padding);
    return table;
  }
  if (pads) {
    const Tensor kept = (named != padding_idx).nonzero().flatten();
    named = named.index_select(0, kept);
    rows = rows.index_select(0, kept);
  }
  return sparse_coo_tensor(named.unsqueeze(0), rows, shape, rows.options().layout(kSparse),
                           /*is_coalesced=*/false,
                           /*check_invariants=*/false);
}

}  // namespace rushlight::autograd
