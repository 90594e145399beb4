"""Adadelta."""

from rushlight._C import Tensor
from rushlight._C.functions import _adadelta_step
from rushlight.optim._builtin import BuiltinOptimizer, Group, Rate, check_option
from rushlight.optim.optimizer import ParamsT

__all__ = ["Adadelta"]


class Adadelta(BuiltinOptimizer):
    """Scales each gradient by the size of recent steps over that of recent gradients."""

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        check_option("rho", rho, 0 <= rho <= 1, "a number from 0 to 1")
        super().__init__(
            params,
            lr=lr,
            rho=rho,
            eps=eps,
            weight_decay=weight_decay,
            foreach=foreach,
            capturable=capturable,
            maximize=maximize,
            differentiable=differentiable,
        )

    def _update(self, group: Group, params: list[Tensor], grads: list[Tensor]) -> None:
        steps, squares, deltas = self._gather(params, "step", "square_avg", "acc_delta")
        _adadelta_step(
            params,
            grads,
            steps,
            squares,
            deltas,
            group["lr"],
            group["rho"],
            group["eps"],
            group["weight_decay"],
            bool(group["maximize"]),
        )
