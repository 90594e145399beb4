#pragma once

#include <string_view>

#include "autograd/formulas.h"

namespace rushlight::autograd {

/// Either gradient may be undefined. The leading square of R must be invertible.
Tensor qr_backward(const Tensor& grad_Q, const Tensor& grad_R, const Tensor& Q, const Tensor& R,
                   std::string_view mode);

[[noreturn]] Tensor refuse_gradient_of_geqrf();

/// The gradients of the reflectors and of tau, also where a reflector is singular.
std::tuple<Tensor, Tensor> ormqr_backward(const Tensor& gradient, const Tensor& reflectors,
                                          const Tensor& tau, const Tensor& other, bool left,
                                          bool adjoint);
std::tuple<Tensor, Tensor> householder_product_backward(const Tensor& gradient,
                                                        const Tensor& reflectors,
                                                        const Tensor& tau);

}  // namespace rushlight::autograd
