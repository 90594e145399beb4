#pragma once

#include <array>

#include "autograd/formulas.h"
#include "core/recurrence.h"

namespace rushlight::autograd {

/// The results of `_recurrent_sweep`.
struct Sweep {
  Tensor hidden;
  Tensor memory;
  Tensor gates;
};

/// One for each member of `RecurrentInputs`.
using SweepGradients = std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor>;
using SweepWishes = std::array<bool, std::tuple_size_v<SweepGradients>>;

/// `grad_memory` may be undefined.
SweepGradients recurrent_sweep_backward(const RecurrentInputs& in, const SweepWishes& wants,
                                        const Sweep& sweep, const Tensor& grad_hidden,
                                        const Tensor& grad_memory, std::int64_t cell,
                                        const Recurrence& order);

std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor> gru_hidden_backward(
    const Tensor& gradient, const Tensor& reset, const Tensor& update, const Tensor& recalled,
    const Tensor& offered, const Tensor& previous);

}  // namespace rushlight::autograd
