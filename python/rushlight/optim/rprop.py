"""Resilient backpropagation (Riedmiller and Braun, 1993)."""

from rushlight._C import Tensor
from rushlight._C.functions import full_like, where
from rushlight.optim._builtin import (
    BuiltinOptimizer,
    Group,
    Rate,
    as_real,
    check_option,
    require_dense,
)
from rushlight.optim.optimizer import ParamsT

__all__ = ["Rprop"]


class Rprop(BuiltinOptimizer):
    """Gives each element a step size, which grows while its gradient keeps its sign."""

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        check_option("etas", etas, 0 < etas[0] < 1 < etas[1], "one between 0 and 1, and one above")
        super().__init__(
            params,
            lr=lr,
            etas=etas,
            step_sizes=step_sizes,
            foreach=foreach,
            maximize=maximize,
            differentiable=differentiable,
            capturable=capturable,
        )

    def _update(self, group: Group, params: list[Tensor], grads: list[Tensor]) -> None:
        require_dense("Rprop", grads)
        rate, (shrink, grow) = float(group["lr"]), group["etas"]
        for param, grad, step, prev in zip(
            params, grads, *self._gather(params, "step", "prev"), strict=True
        ):
            state = self.state[param]
            if "step_size" not in state:
                state["step_size"] = full_like(param, rate * (1 + 1j if param.is_complex() else 1))
            step.add_(1)
            slope = as_real((-grad if group["maximize"] else grad).resolve_conj())
            size, before = as_real(state["step_size"]), as_real(prev)
            agreement = slope.sign() * before.sign()
            resized = where(agreement > 0, size * grow, where(agreement < 0, size * shrink, size))
            size.copy_(resized.clamp(*group["step_sizes"]))
            slope = slope.masked_fill(agreement < 0, 0)
            as_real(param).addcmul_(slope.sign(), size, value=-1)
            before.copy_(slope)
